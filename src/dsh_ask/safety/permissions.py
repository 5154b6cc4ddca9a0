"""Permission modes, and the one gate through which every approval passes."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct

from dsh_ask.core.errors import NotAllowed
from dsh_ask.core.home import Home
from dsh_ask.core.paths import repository_root

if TYPE_CHECKING:
    from dsh_ask.safety.grants import Granted, Grants

Mode = Literal["read-only", "guarded", "workspace-write", "danger-full-access"]
MODES: tuple[Mode, ...] = get_args(Mode)

Grant = Literal[
    "workspace",
    "links",
    "network",
    "unconfined",
    "unrecorded",
    "credentials",
    "keep",
    "write",
    "tool",
    "host",
]
Verdict = Literal["once", "question", "always", "no", "unavailable"]
READ_ONLY = "Refused: the permission mode is read-only. Do not retry."


def at_most(mode: Mode, ceiling: Mode) -> Mode:
    return min(mode, ceiling, key=MODES.index)


class Approval(Struct):
    """A request to go beyond the mode.

    `subject` is the whole command, the path, the tool's name or the host. "Always" is remembered for exactly
    that, or for all commands that start with `prefix`. `targets` are the hosts or the credential stores that
    a command wants; a network grant with none is for the whole network.
    `detail` is a diff, the arguments or the URL. `reason` says what was blocked, or why the model asks.
    """

    grant: Grant
    subject: str
    detail: str = ""
    reason: str = ""
    session: str = ""
    agent: str = ""
    call_id: str = ""
    prefix: str = ""
    targets: list[str] = []

    @property
    def lapses(self) -> bool:
        """Whether a lasting yes ends when the agent changes the workspace."""
        return self.grant == "unconfined"

    def scope(self, verdict: Verdict) -> str:
        """What a yes for the question, or for always, covers."""
        if verdict == "question" and self.grant == "network":
            return "any"
        if self.prefix:
            return "prefix"
        return self.grant if self.grant in ("write", "tool", "host") else "command"


class Decision(Struct):
    """The answer to an `Approval`. `unavailable` means that there was nobody to ask."""

    verdict: Verdict
    reason: str = ""


Approver = Callable[[Approval], Decision | bool]


class UserRefused(NotAllowed):
    """Someone was asked, and said no."""


class Gate:
    """Shared by an agent and all its children, so none can have more permission than another."""

    def __init__(self, mode: Mode, workspace: Path, home: Home, approver: Approver | None) -> None:
        self.mode = mode
        self.unanswered: list[Approval] = []
        self._workspace = workspace
        self._home = home
        self._approver = approver
        self._for_this_question: set[Granted] = set()
        self._one_at_a_time = threading.Lock()

    def granted(self, approval: Approval) -> bool:
        """Whether the user has allowed all of this already, for this question or always."""
        if self.mode == "read-only" or not (self._for_this_question or self._home.grants.exists()):
            return False
        lasting = self._lasting()
        return all(
            any(
                each in self._for_this_question or lasting.use(each)
                for each in self._covering(approval, target)
            )
            for target in approval.targets or [""]
        )

    def note_change(self) -> None:
        """The agent may have rewritten what an unconfined command runs, so those grants lapse."""
        self._for_this_question -= {each for each in self._for_this_question if each.grant == "unconfined"}
        if self._home.grants.exists():
            lasting, tree = self._lasting(), repository_root(self._workspace) or self._workspace
            for each in lasting.all():
                overlaps = Path(each.workspace).is_relative_to(tree) or tree.is_relative_to(each.workspace)
                if each.grant == "unconfined" and overlaps:
                    lasting.revoke(each)

    def require(self, approval: Approval) -> None:
        """Return if the action may go ahead, asking when needed. Raise `NotAllowed` if it may not."""
        if self.mode == "danger-full-access":
            return
        if self.mode == "read-only":
            raise NotAllowed(READ_ONLY)
        with self._one_at_a_time:
            if self.granted(approval):
                return
            decision = self._ask(approval)
            if decision.verdict in ("question", "always"):
                self._remember(approval, for_good=decision.verdict == "always")
        if decision.verdict == "unavailable":
            self.unanswered.append(approval)
            raise NotAllowed(
                "Refused: this needs approval and there is nobody to ask. Do not retry. The user can "
                "allow it by asking from a terminal, or with --permission."
            )
        if decision.verdict == "no":
            raise UserRefused(f"The user refused. {decision.reason}".strip())

    def _ask(self, approval: Approval) -> Decision:
        answer = self._approver(approval) if self._approver else Decision("unavailable")
        return answer if isinstance(answer, Decision) else Decision("once" if answer is True else "no")

    def _remember(self, approval: Approval, *, for_good: bool) -> None:
        for target in approval.targets or [""]:
            usual, for_any_command, *_ = self._covering(approval, target)
            if for_good:
                self._lasting().add(usual)
            else:
                self._for_this_question.add(for_any_command if approval.grant == "network" else usual)

    def _covering(self, approval: Approval, target: str) -> list["Granted"]:
        """The grants that would each allow this, from the one that "always" gives."""
        from dsh_ask.safety.grants import Granted

        subjects = [
            (approval.prefix or approval.subject, bool(approval.prefix)),
            ("", True),
            (approval.subject, False),
        ]
        return [
            Granted(str(self._workspace), approval.grant, subject, each, is_prefix)
            for each in (target, "")
            for subject, is_prefix in subjects
        ]

    def _lasting(self) -> "Grants":
        from dsh_ask.safety.grants import Grants

        return Grants(self._home)
