"""Keeping our own processes out of the way of a command's `pgrep -f` and `pkill -f`."""

import sys

_TITLE = b"ask"
# Where `arg_start` and `arg_end` are, among the fields after the name in /proc/PID/stat.
_ARGUMENTS = slice(45, 47)


def hide_arguments() -> None:
    """Show this process as just `ask`. On macOS `pgrep` leaves out its own ancestors anyway."""
    if sys.platform != "linux":
        return
    try:
        with open("/proc/self/stat", "rb") as status:
            start, end = map(int, status.read().rpartition(b")")[2].split()[_ARGUMENTS])
        with open("/proc/self/mem", "r+b", buffering=0) as memory, open("/proc/self/comm", "wb") as name:
            memory.seek(start)
            memory.write(_TITLE.ljust(end - start, b"\0"))
            name.write(_TITLE)
    except OSError:
        pass
