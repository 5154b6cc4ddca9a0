"""The keeper: a process with no threads that forks a supervisor whenever `ask` needs one.

A process with threads, such as `ask`, cannot safely run Python between `fork` and `exec`, which is when a
command is confined. The keeper runs no command itself. When `ask` is gone, it removes the scratch folder.

Its start delays the first command. So the keeper and all that it imports avoid `re`, `enum`, `typing`,
`contextlib` and msgspec, and use `_socket` and `_signal`, whose public wrappers import `enum`.
"""

import _signal as signal  # type: ignore[import-not-found]
import os
import sys

assert sys.platform != "win32"

from dsh_ask.safety.sandbox.protocol import MessageSocket
from dsh_ask.safety.sandbox.supervisor import supervise
from dsh_ask.safety.sandbox.title import hide_arguments

# Only folders are unlocked: a file here may be a hard link to one of the user's.
_REMOVE = r'rm -rf "$0" || { find "$0" -type d ! -perm -700 -exec chmod u+rwx {} \; ; rm -rf "$0"; }'


def serve(scratch: str) -> None:
    """Fork a supervisor for each channel that arrives on stdin. At its end, remove the folder `scratch`."""
    # An inherited file or socket would be a way out. The limit on descriptors may be too large to count to.
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
    hide_arguments()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = MessageSocket(0)
    while requests.receive():
        (descriptor,) = requests.descriptors
        if os.fork() == 0:
            try:
                os.dup2(1, 0)  # So that `ask` can tell if the keeper dies.
                supervise(MessageSocket(descriptor))
            finally:
                os._exit(0)
        os.close(descriptor)
    try:
        os.wait()  # With SIGCHLD ignored, this fails when the last child has ended.
    except ChildProcessError:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.execv("/bin/sh", ["sh", "-c", _REMOVE, scratch])
