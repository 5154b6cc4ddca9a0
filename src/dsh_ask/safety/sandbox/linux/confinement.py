"""Confined children. The next is made while the supervisor is idle, so that a command starts sooner."""

import os
import sys

assert sys.platform == "linux"

from dsh_ask.safety.sandbox.child import Child
from dsh_ask.safety.sandbox.linux import seccomp
from dsh_ask.safety.sandbox.linux.landlock import Ruleset

# A supervisor is a process of its own, with one command at a time.
_last: tuple[Ruleset, bool, int] | None = None
_next: Child | None = None


def child_under(rules: Ruleset, network: bool, abi: int) -> Child:
    """Its one descriptor is the seccomp listener."""
    global _last, _next
    if _last != (rules, network, abi) or not (_next and _is_waiting(_next)):
        dismiss_next()
    child = _next or _confined(rules, network, abi)
    _last, _next = (rules, network, abi), None
    return child


def prepare_next() -> None:
    """The next command is likely to have the rules of the last."""
    global _next
    if _last:
        _next = _confined(*_last)


def dismiss_next() -> None:
    global _next
    if _next:
        _next.dismiss()
        _next = None


def _is_waiting(child: Child) -> bool:
    """False if something has killed or stopped it."""
    return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is None


def _confined(rules: Ruleset, network: bool, abi: int) -> Child:
    program = seccomp.build(network, abi)

    def confine() -> list[int]:
        rules.enforce()
        return [seccomp.enforce(program, abi)]

    return Child(confine)
