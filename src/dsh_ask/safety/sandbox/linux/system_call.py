"""A system call that waits for the listener's answer, and the process that made it."""

import errno
import os
import sys

assert sys.platform == "linux"

from dsh_ask.safety.sandbox.linux.command import WatchedCommand
from dsh_ask.safety.sandbox.linux.kernel import real_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable  # noqa: F401
    from typing import TypeAlias

    from dsh_ask.safety.sandbox.policy import Action, Need

# By the call's name. Each takes the call and its registers, and returns its result, or `None` to let it run.
Handlers: "TypeAlias" = "dict[str, Callable[[SystemCall, tuple[int, ...]], int | None]]"

CWD = -100
_USUAL_PATH, _PATH_MAX = 256, 4096
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
# These mean something else to each process.
_OWN_FOLDERS = {"/dev/fd/": "fd/", "/proc/self/": "", "/proc/thread-self/": ""}


class Blocked(Exception):
    """Raised by a handler to refuse or hold the call, and report a denial. `why` is for "unrecorded"."""

    def __init__(self, need: "Need", action: "Action", target: str = "", why: str = "") -> None:
        self.need, self.action, self.target, self.why = need, action, target, why


class NotYet(Exception):
    """The call would block, and the listener must not. It is tried again in a moment."""


class NewDescriptor(int):
    """A handler's result that is to become a descriptor of the caller's."""

    flags = 0

    @classmethod
    def of(cls, descriptor: int, flags: int) -> "NewDescriptor":
        new = cls(descriptor)
        new.flags = flags & os.O_CLOEXEC
        return new


class FolderEntry:
    """A name in a pinned folder. `path` is its real path, and `status` is `None` if nothing is there."""

    __slots__ = ("folder", "name", "path", "status")

    def __init__(self, folder: int, name: str) -> None:
        self.folder, self.name = folder, name
        bare = name.rstrip("/")
        self.path = f"{real_path(folder).rstrip('/')}/{bare}"
        if bare in ("", ".", ".."):
            self.path = os.path.normpath(self.path)
        try:
            self.status: os.stat_result | None = os.lstat(bare or ".", dir_fd=folder)
        except FileNotFoundError:
            self.status = None


def failure(code: int) -> OSError:
    """An error that fails the call with `code`, and is not reported as a denial."""
    return OSError(code, os.strerror(code))


def signed(register: int) -> int:
    """The C `int` in a register."""
    return (register + 2**31) % 2**32 - 2**31


class SystemCall:
    """One system call that seccomp has paused, with ways to read its arguments from the process `pid`."""

    def __init__(self, key: int, pid: int, name: str, command: WatchedCommand) -> None:
        self.key = key
        self.pid = pid
        self.name = name
        self.command = command
        self.policy = command.policy
        self._opened: list[int] = []

    def close(self) -> None:
        for descriptor in self._opened:
            os.close(descriptor)

    def keep(self, descriptor: int) -> int:
        """Close `descriptor` once the call has been answered."""
        self._opened.append(descriptor)
        return descriptor

    def read(self, address: int, size: int) -> bytes:
        """Fewer than `size` bytes if the memory ends sooner."""
        try:
            # arm64 keeps tags in the top byte.
            return self.command.read_memory(self.pid, address % 2**56, size)
        except PermissionError:
            raise Blocked("unconfined", "call", self.name) from None
        except OSError:
            raise failure(errno.EFAULT) from None

    def text(self, address: int) -> str:
        content = self.read(address, _USUAL_PATH)
        if b"\0" not in content:
            content = self.read(address, _PATH_MAX)
        return os.fsdecode(content.partition(b"\0")[0])

    def path(self, folder: int, address: int) -> str:
        """The caller's path as this process must spell it. With no address, it is `folder` itself."""
        text = self.text(address) if address else ""
        if address and not text:
            raise failure(errno.ENOENT)
        return self.locate(folder, text)

    def locate(self, folder: int, path: str) -> str:
        """Spell `path`, relative to the caller's descriptor `folder`, so that this process can open it."""
        if path.startswith("/"):
            path = _STREAMS.get(path, path)
            for prefix, replacement in _OWN_FOLDERS.items():
                if path.startswith(prefix):
                    return f"/proc/{self.pid}/{replacement}{path.removeprefix(prefix)}"
            return path
        start = f"/proc/{self.pid}/cwd" if signed(folder) == CWD else f"/proc/{self.pid}/fd/{signed(folder)}"
        return f"{start}/{path}" if path else start

    def pin(self, path: str, *, follow: bool = True) -> int:
        """A descriptor for the file at `path`, which no rename or link can redirect. Raises `OSError`."""
        return self.keep(os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW)))

    def entry(self, path: str) -> FolderEntry:
        """A name that need not exist, in a folder that must. Raises `OSError`."""
        start = path.rstrip("/").rfind("/") + 1 or 1
        return FolderEntry(self.pin(path[:start]), path[start:])

    def argv(self) -> list[str]:
        try:
            with open(f"/proc/{self.pid}/cmdline", "rb") as file:
                return os.fsdecode(file.read()).split("\0")
        except OSError:
            return [""]
