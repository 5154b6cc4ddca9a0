"""The process that a supervisor forks to become a command."""

import _signal as signal  # type: ignore[import-not-found]
import os
import sys

assert sys.platform != "win32"

from dsh_ask.safety.sandbox.protocol import CommandRequest, MessageSocket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn


class Child:
    """It confines itself at once, and then waits to be told its command.

    `confine` runs in the child, and returns the descriptors that the supervisor is to have.
    """

    def __init__(self, confine: "Callable[[], list[int]]" = list) -> None:
        self._socket, theirs = MessageSocket.pair()
        self.pid = os.fork()
        if self.pid == 0:
            self._socket.close()
            _live(theirs, confine)
        theirs.close()

    def become(self, request: CommandRequest, streams: list[int]) -> list[int]:
        """Return the descriptors from `confine`. Raises `OSError` if that failed."""
        self._socket.send((request.argv, request.env, request.directory), streams)
        problem = self._socket.receive()
        self._socket.close()
        if problem != "":
            raise OSError(problem)
        return self._socket.descriptors

    def dismiss(self) -> None:
        self._socket.close()
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


def _live(supervisor: MessageSocket, confine: "Callable[[], list[int]]") -> "NoReturn":
    try:
        os.setsid()  # Away from the user's terminal.
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        try:
            supervisor.send("", confine())
        except OSError as problem:
            supervisor.send(str(problem))
            raise
        if command := supervisor.receive():
            argv, env, directory = command
            os.dup2(supervisor.descriptors[0], 1)
            os.dup2(supervisor.descriptors[1], 2)
            os.chdir(directory)
            os.execve(argv[0], argv, env)
    except (OSError, ValueError) as problem:
        os.write(2, os.fsencode(f"{problem}\n"))
    finally:
        os._exit(126)
