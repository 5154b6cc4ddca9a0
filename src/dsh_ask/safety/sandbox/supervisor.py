"""The supervisor: a process that runs one command at a time, until the last of its processes has ended.

There are three kinds of process. `ask` spawns a keeper. The keeper forks a supervisor for each command that
runs at the same time. The supervisor forks a child, which confines itself and then becomes the command.
Only `ask` has threads: one for each command, which reads the output and the supervisor's messages.

Once the command has started, the supervisor polls three descriptors: the seccomp listener, whose calls it
answers and whose denials it reports; a pipe of signals, to reap children and report the shell's exit; and its
socket to `ask`. While a denial waits for an answer it leaves the listener alone, so that no process of the
command can change anything more. Only `ask` holds the other end of the socket, so it closes even on `kill
-9`. The supervisor then sends every process of the command SIGTERM, and soon after SIGKILL. If the command
ends by itself and leaves no process behind, the supervisor waits for the next request.
"""

import _signal as signal  # type: ignore[import-not-found]
import os
import select
import sys
import time

assert sys.platform != "win32"

from dsh_ask.safety.sandbox import process_tree
from dsh_ask.safety.sandbox.child import Child
from dsh_ask.safety.sandbox.policy import Policy
from dsh_ask.safety.sandbox.protocol import CommandRequest, MessageSocket

if sys.platform == "linux":
    from dsh_ask.safety.sandbox.linux import confinement, kernel, landlock
    from dsh_ask.safety.sandbox.linux.command import WatchedCommand
    from dsh_ask.safety.sandbox.linux.listener import SeccompListener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    if sys.platform != "linux":
        SeccompListener = Any

# SIGTERM comes first, so that git can remove its locks.
_GRACE_SECONDS = 0.25
_GIVE_UP_SECONDS = 2
# Only Linux tells us of orphans that end.
_POLL_MS = None if sys.platform == "linux" else 200


def supervise(channel: MessageSocket) -> None:
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if sys.platform == "linux":
        kernel.adopt_orphans()
    while message := channel.receive():
        # Any other message was for the last command, and crossed its end.
        if message[0] != "run":
            continue
        if not _Supervision(channel, signals).run(CommandRequest.from_message(message)):
            break
        if sys.platform == "linux":
            confinement.prepare_next()
    if sys.platform == "linux":
        confinement.dismiss_next()


class _Supervision:
    """The life of one command. `signals` is a pipe that receives the number of each signal."""

    def __init__(self, channel: MessageSocket, signals: int) -> None:
        self._channel = channel
        self._shell = 0
        self._has_exited = self._left_nothing = self._stopping = False
        self._listener: SeccompListener | None = None
        self._sources: dict[int, Callable[[int], object]] = {}
        self._poll = select.poll()
        self._watch(signals, self._take_signals)
        self._watch(channel.fileno(), self._take_message)

    def run(self, request: CommandRequest) -> bool:
        """Whether `ask` was told that the supervisor is free again."""
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            if sys.platform == "linux" and request.policy:
                self._start_confined(request, request.policy)
            else:
                self._start(Child(), request)
            self._channel.send(("started",))
        except OSError as problem:
            self._channel.send(("unavailable", str(problem)))
            self._stopping = True
        try:
            while not self._stopping and self._is_running():
                self._handle_events(_POLL_MS)
        finally:
            self._stop()
            if self._listener:
                self._listener.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return self._left_nothing

    def _watch(self, descriptor: int, on_input: "Callable[[int], object]") -> None:
        self._sources[descriptor] = on_input
        self._poll.register(descriptor, select.POLLIN)

    if sys.platform == "linux":

        def _start_confined(self, request: CommandRequest, policy: Policy) -> None:
            abi = min(landlock.version(), request.abi)
            kernel.drop_privileges()
            rules = landlock.ruleset_for(policy, abi)
            (notifications,) = self._start(confinement.child_under(rules, policy.network, abi), request)
            command = WatchedCommand(notifications, policy, request.env, rules, self._channel)
            self._listener = SeccompListener(command, abi, self._shell)
            self._follow_listener()

    def _start(self, child: Child, request: CommandRequest) -> list[int]:
        self._shell, streams = child.pid, self._channel.descriptors
        try:
            return child.become(request, streams)
        finally:
            for descriptor in streams:
                os.close(descriptor)

    def _is_running(self) -> bool:
        if not self._shell or self._left_nothing:
            return False
        return not self._has_exited or process_tree.has_members(self._shell)

    def _handle_events(self, timeout_ms: int | None) -> None:
        listener = self._listener
        if listener and timeout_ms is None:
            timeout_ms = listener.patience_ms
        for descriptor, events in self._poll.poll(timeout_ms):
            # Once the end has been reported, the next message is another command's.
            if descriptor not in self._sources or self._left_nothing:
                continue
            if events & select.POLLIN or descriptor == self._channel.fileno():
                self._sources[descriptor](descriptor)
            else:
                self._forget(descriptor)
        if listener and not self._left_nothing:
            listener.catch_up()
            if listener.is_held and listener.descriptor in self._sources:
                self._forget(listener.descriptor)

    def _forget(self, descriptor: int) -> None:
        del self._sources[descriptor]
        self._poll.unregister(descriptor)

    def _follow_listener(self) -> None:
        if listener := self._listener:
            self._watch(listener.descriptor, lambda _: listener.answer_one())

    def _take_message(self, descriptor: int) -> None:
        match self._channel.receive():
            case ("resume", policy) if self._listener:
                self._listener.resume(policy)
                self._follow_listener()
            case ("pause",) if self._listener:
                self._listener.is_held = True
            case None:
                self._forget(descriptor)
                self._stopping = True

    def _take_signals(self, descriptor: int) -> None:
        if signal.SIGTERM in os.read(descriptor, 4096):
            self._stopping = True
        statuses = _reap_children()
        if self._shell in statuses and not self._has_exited:
            self._has_exited = True
            code = os.waitstatus_to_exitcode(statuses[self._shell])
            self._left_nothing = not process_tree.has_members(self._shell)
            if self._listener:
                self._listener.settle(everything=self._left_nothing)
            self._channel.send(("exited", code if code >= 0 else 128 - code, not self._left_nothing))

    def _stop(self) -> None:
        # A held command must not run on, not even to clean up.
        grace = 0 if self._listener and self._listener.is_held else _GRACE_SECONDS
        for number, seconds in ((signal.SIGTERM, grace), (signal.SIGKILL, _GIVE_UP_SECONDS)):
            deadline = time.monotonic() + seconds
            told: set[int] = set()
            while self._is_running() and time.monotonic() < deadline:
                for pid in set(process_tree.members(self._shell)) - told:
                    told.add(pid)
                    try:
                        os.kill(pid, number)
                    except OSError:
                        pass
                self._handle_events(timeout_ms=10)


def _reap_children() -> dict[int, int]:
    """The wait status of each child that has ended, by pid."""
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return statuses
        if pid == 0:
            return statuses
        statuses[pid] = status
