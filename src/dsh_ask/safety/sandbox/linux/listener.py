"""The listener, which answers each system call that seccomp pauses in one command."""

import errno
import fcntl
import os
import struct
import sys
import time

assert sys.platform == "linux"

from dsh_ask.safety.sandbox.known_programs import is_housekeeping, program_name
from dsh_ask.safety.sandbox.linux import processes
from dsh_ask.safety.sandbox.linux.command import WatchedCommand
from dsh_ask.safety.sandbox.linux.kernel import CALLS, MACHINE, add_descriptor, syscall
from dsh_ask.safety.sandbox.linux.numbers import ARCHITECTURES
from dsh_ask.safety.sandbox.linux.seccomp import ABI_WITH_KILLABLE_WAITS, HANDLERS
from dsh_ask.safety.sandbox.linux.system_call import Blocked, NewDescriptor, NotYet, SystemCall

_NAMES = {number: name for name, number in CALLS.items()}
_RECEIVE, _SEND, _IS_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_PROCEED = _WAKE_ON_SAME_CORE = 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_MOST_REPORTS_OF_A_KIND = 20
_RETRY_MS = 5
# After this long without touching a new path, the files that a command has closed count as finished.
_IDLE_MS = 300

# The call's key, the caller's pid, the call's name and its arguments.
Notification = tuple[int, int, str, tuple[int, ...]]


class SeccompListener:
    """While `is_held`, the supervisor asks it for no answers, and the call that was blocked waits."""

    def __init__(self, command: WatchedCommand, abi: int, shell: int) -> None:
        """Raises `OSError` if the system will not let us read the arguments of the process `shell`."""
        os.close(os.open(f"/proc/{shell}/mem", os.O_RDONLY))
        self.descriptor = command.notifications
        self.is_held = False
        self._command = command
        self._is_recent_kernel = abi >= ABI_WITH_KILLABLE_WAITS
        self._waiting: list[Notification] = []
        self._next_retry = 0.0
        # Before Linux 5.19 a signal can take a caller out of a call that we have made, and it calls again.
        self._undelivered: dict[object, int] = {}
        self._reported: dict[str, set[str]] = {}
        self._next_look = 0.0
        self._unsettled_then = 0
        try:
            syscall("ioctl", self.descriptor, _SET_FLAGS, _WAKE_ON_SAME_CORE)
        except OSError:  # Before Linux 6.6 each answer is a little slower.
            pass

    @property
    def patience_ms(self) -> int | None:
        """How soon `catch_up` has work to do."""
        if self._waiting and not self.is_held:
            return _RETRY_MS
        return _IDLE_MS if self._command.recorders else None

    def answer_one(self) -> None:
        if self.is_held:
            return
        buffer = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
        except (FileNotFoundError, InterruptedError):  # A signal took the caller out of its call.
            return
        fields = _NOTIFICATION.unpack(buffer)
        key, pid, _, number, architecture = fields[:5]
        name = _NAMES[number] if architecture == ARCHITECTURES[MACHINE] else "32-bit"
        self._answer((key, pid, name, fields[6:]))

    def resume(self, policy: dict[str, object]) -> None:
        vars(self._command.policy).update(policy)
        self.is_held, self._next_retry = False, 0.0

    def catch_up(self) -> None:
        if self._waiting and time.monotonic() >= self._next_retry:
            self._next_retry = time.monotonic() + _RETRY_MS / 1000
            waiting, self._waiting = self._waiting, []
            for notification in filter(self._is_valid, waiting):
                if self.is_held:
                    self._waiting.append(notification)
                else:
                    self._answer(notification)
        if self._command.recorders and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _IDLE_MS / 1000
            unsettled = sum(len(recorder.unsettled) for recorder in self._command.recorders.values())
            if unsettled and unsettled == self._unsettled_then:
                self.settle(everything=False)
            self._unsettled_then = unsettled

    def settle(self, *, everything: bool) -> None:
        for recorder in self._command.recorders.values():
            recorder.settle(everything=everything)

    def close(self) -> None:
        for result in self._undelivered.values():
            if isinstance(result, NewDescriptor):
                os.close(result)
        self._command.close()

    def _answer(self, notification: Notification) -> None:
        key, pid, name, arguments = notification
        call = SystemCall(key, pid, name, self._command)
        try:
            if self._undelivered and notification[1:] in self._undelivered:
                result: int | None = self._undelivered.pop(notification[1:])
                if isinstance(result, NewDescriptor):
                    call.keep(result)
            else:
                result = HANDLERS.get(name, _refuse)(call, arguments)
            self._deliver(notification, result)
        except NotYet:
            self._waiting.append(notification)
        except Blocked as blocked:
            if self._report(call, blocked):
                self.is_held = True
                self._waiting.append(notification)
            else:
                self._respond(key, error=errno.EACCES)
        except OSError as problem:
            self._respond(key, error=problem.errno or errno.EINVAL)
        except (ValueError, OverflowError, IndexError, RecursionError):
            self._respond(key, error=errno.EINVAL)
        finally:
            call.close()

    def _deliver(self, notification: Notification, result: int | None) -> None:
        key = notification[0]
        if result is None:
            self._respond(key, flags=_PROCEED)
        elif not isinstance(result, NewDescriptor):
            if not self._respond(key, value=result):
                self._undelivered[notification[1:]] = result
        else:
            try:
                number = add_descriptor(
                    self.descriptor, key, result, result.flags, is_result=self._is_recent_kernel
                )
                is_delivered = self._is_recent_kernel or self._respond(key, value=number)
            except (FileNotFoundError, ProcessLookupError):
                is_delivered = False
            if not is_delivered and os.path.exists(f"/proc/{notification[1]}/cwd"):
                self._undelivered[notification[1:]] = NewDescriptor.of(os.dup(result), result.flags)

    def _respond(self, key: int, *, value: int = 0, error: int = 0, flags: int = 0) -> bool:
        """False if the caller is no longer in the call."""
        while True:
            try:
                fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(key, value, -error, flags))
            except InterruptedError:
                continue
            except OSError:
                return False
            return True

    def _is_valid(self, notification: Notification) -> bool:
        try:
            fcntl.ioctl(self.descriptor, _IS_VALID, struct.pack("Q", notification[0]))
        except FileNotFoundError:
            return False
        except OSError:
            pass
        return True

    def _report(self, call: SystemCall, blocked: Blocked) -> bool:
        """Tell `ask`, unless the program does as well without. Return whether the call is to wait."""
        argv, holds = call.argv(), call.policy.holds
        if is_housekeeping(blocked.target, argv):
            return False
        targets = self._reported.setdefault(blocked.need, set())
        if holds or (blocked.target not in targets and len(targets) < _MOST_REPORTS_OF_A_KIND):
            targets.add(blocked.target)
            fields = blocked.need, blocked.action, blocked.target, program_name(argv), blocked.why
            self._command.channel.send(("denied", *fields))
        return holds


def _refuse(call: SystemCall, arguments: tuple[int, ...]) -> None:
    processes.refuse(call)
