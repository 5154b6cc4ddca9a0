"""Seeing a command through what the sandbox blocks. It takes effect once, and never runs on past a denial.

A blocked call waits while the user is asked. Most grants can then be given to the running command. For the
others it is stopped, rolled back and started again, unless it has already acted where no rollback reaches.
On a no, or with nobody to ask, it is stopped and rolled back.

Where no supervisor sees the calls, denials are known only afterwards. A command first runs with the workspace
closed, and again with a snapshot if it turns out to write there.
"""

import threading
import time
from collections.abc import Sequence

from dsh_ask.core.errors import Cancelled, ToolError
from dsh_ask.core.i18n import t
from dsh_ask.plugin import CHECK_SECONDS, ToolContext
from dsh_ask.plugins.shell import denials
from dsh_ask.plugins.shell.access import Access, ShellCommand, with_companions
from dsh_ask.plugins.shell.attempt import Attempt
from dsh_ask.plugins.shell.commands import Commands
from dsh_ask.safety.permissions import READ_ONLY, Grant
from dsh_ask.safety.recorder import Unrecordable
from dsh_ask.safety.sandbox import launcher
from dsh_ask.safety.sandbox.process import Denial, Unavailable

# The supervisor makes these calls itself, so it can allow them without a new start.
_SUPERVISED = ("write", "create", "remove", "move", "change", "connect", "signal")
_NEEDS = ("workspace", "network", "unconfined")
_ROLLED_BACK = "The command was stopped there, and its changes to files were rolled back."
_PARTLY_RUN = "The command was stopped there, and has partly run. Check what it did"


class Supervision:
    """One command and its attempts. `start` and `obtain` raise `ToolError` if it may not run."""

    def __init__(self, commands: Commands, context: ToolContext, command: ShellCommand) -> None:
        self.access = Access(context, command)
        self.command = command
        # What the model is yet to be told of the sandbox, and whether that makes the call a failure.
        self.notes: list[str] = []
        self.is_refused = False
        # Denials that did not stop the command, and may or may not have mattered.
        self.minor: list[Denial] = []
        self.is_deciding = False
        self.was_stopped = False
        self._commands = commands
        self._context = context
        self._starting = threading.Lock()

    def start(self) -> None:
        self._context.agent.cancellation.check()
        try:
            with self._starting:
                if not self.was_stopped:
                    self.attempt = Attempt(self._commands, self._context, self.command, self.access)
        except Unrecordable as problem:
            raise ToolError(f"Not run: the workspace could not be recorded for undo: {problem}.") from None
        except Unavailable as problem:
            if self._commands.policy(self.access) is None:
                raise ToolError(f"The command could not be started: {problem}.") from None
            self.obtain("unconfined", "")
            self.start()

    def stop(self) -> None:
        with self._starting:
            self.was_stopped = True
        self.attempt.process.stop()

    def obtain(self, grant: Grant, reason: str, targets: Sequence[str] = ()) -> None:
        """The user is asked for what will really be given, which is more where the sandbox falls short."""
        commands = self._commands
        if problem := commands.sandbox_problem:
            grant, reason, targets = "unconfined", t("sandbox.unavailable", problem=problem), ()
        is_unseen = grant == "unconfined" or (grant == "workspace" and not launcher.SEES_CALLS)
        if is_unseen and commands.api.permission != "read-only" and not commands.snapshot().fits():
            reason = f"{reason} {t('sandbox.cannot_be_undone')}".strip()
        elif grant == "unconfined":
            reason = f"{reason} {t('sandbox.outside_not_undone')}".strip()
        self.access.obtain(grant, reason, targets)

    def open_workspace(self, reason: str) -> None:
        """Let it write there from its start, asking only if that is not free."""
        commands, mode = self._commands, self._commands.api.permission
        is_free = mode != "read-only" and not commands.tree.why_confirmed
        if is_free and (launcher.SEES_CALLS or mode == "workspace-write" or commands.snapshot().fits()):
            self.access.writes_by_snapshot = True
        else:
            self.obtain("workspace", reason)

    def follow(self, seconds: float, *, to_the_end: bool = False) -> bool:
        """Answer denials for about `seconds`. Return whether the shell, or all that it started, is over."""
        deadline = time.monotonic() + seconds
        while True:
            process = self.attempt.process
            process.has_news.clear()
            is_over = (process.ended if to_the_end else process.exited).is_set()
            if blocked := self.attempt.take_denials():
                self._resolve(blocked)
            elif is_over or time.monotonic() >= deadline:
                return is_over
            else:
                process.has_news.wait(CHECK_SECONDS)

    def _resolve(self, blocked: list[Denial]) -> None:
        self._commands.api.debug.write("sandbox denials", blocked)
        self.minor += [each for each in blocked if each.is_minor]
        blocked = [each for each in blocked if not each.is_minor]
        policy, attempt = self.attempt.policy, self.attempt
        if not (blocked and policy) or self.was_stopped:
            return
        if not policy.claims:  # Nothing can change, so the command may as well finish.
            self.notes += [
                f"[sandbox] Blocked: {denials.for_model(blocked)}. The output may be wrong.",
                READ_ONLY,
            ]
            self.is_refused = True
            return
        self.is_deciding = True
        try:
            if not policy.holds and any(each.need != "host" for each in blocked):
                self._resolve_afterwards(blocked)
                return
            for denial in blocked:
                if self.attempt is attempt and not self.was_stopped:
                    self._resolve_held(denial)
        except (ToolError, Cancelled) as refusal:
            outcome = _ROLLED_BACK if attempt.roll_back() else f"{_PARTLY_RUN}."
            self._give_up(blocked, f"{refusal}\n{outcome}".strip())
        finally:
            self.is_deciding = False

    def _resolve_held(self, denial: Denial) -> None:
        attempt, reason = self.attempt, denials.for_user([denial])
        match denial.need:
            case "journal":
                self._open_journal(denial)
            case "proxy":
                attempt.open_proxy(denial.program)
            case "host" if denial.target in self.access.targets:
                pass
            case "host" if (stores := self._stores_sent_by(denial.program)) and not attempt.has_acted:
                reason = f"{reason} {t('sandbox.sends_credentials')}"
                self._start_again([denial], "network", reason, [*with_companions(denial.target), *stores])
                return
            case "host" if "network" in self.access.grants:
                self.access.targets.add(denial.target)
            case "host":
                self.obtain("network", reason, with_companions(denial.target))
            case "network":
                self.obtain("network", f"{reason} {t('sandbox.no_proxy')}")
            case "workspace":
                why = self._commands.tree.why_confirmed or "files.runs_git_code"
                self.obtain("workspace", f"{reason} {t(why)}")
            case "links":
                self.obtain("links", reason)
            case "unrecorded":
                self.obtain("unrecorded", f"{reason} {t('sandbox.not_recorded', why=denial.why)}")
            case "unconfined" if attempt.has_acted and self._can_allow_in_place(denial):
                self.obtain("unconfined", reason)
            case "credentials" | "unconfined":
                self._start_again(
                    [denial], denial.need, reason, [denial.target] if denial.need == "credentials" else []
                )
                return
        attempt.resume()

    def _resolve_afterwards(self, blocked: list[Denial]) -> None:
        needs = {each.need if each.need in _NEEDS else "unconfined" for each in blocked}
        grant: Grant = (
            "unconfined" if "unconfined" in needs else "network" if "network" in needs else "workspace"
        )
        if grant in self.access.grants:
            grant = "unconfined"
        self._start_again(blocked, grant, denials.for_user(blocked))

    def _start_again(
        self, blocked: list[Denial], grant: Grant, reason: str, targets: Sequence[str] = ()
    ) -> None:
        attempt = self.attempt
        if not attempt.has_acted:
            if grant == "workspace" and not self.access.writes_by_snapshot:
                self.open_workspace(reason)
            else:
                self.obtain(grant, reason, targets)
            if not attempt.has_acted and attempt.roll_back():
                self.start()
                return
        advice = ', then run what remains with sandbox_permissions="danger-full-access".'
        self._give_up(blocked, _PARTLY_RUN + advice)

    def _give_up(self, blocked: list[Denial], outcome: str) -> None:
        self.stop()
        self.notes += [f"[sandbox] Blocked: {denials.for_model(blocked)}.", outcome]
        self.is_refused = True

    def _open_journal(self, denial: Denial) -> None:
        try:
            self.attempt.open_journal()
        except OSError as problem:
            if self._commands.api.permission == "guarded":
                why = t("sandbox.not_recorded", why=problem.strerror)
                self.obtain("unrecorded", f"{denials.for_user([denial])} {why}")
            self.attempt.go_unrecorded()

    def _can_allow_in_place(self, denial: Denial) -> bool:
        return denial.action in _SUPERVISED and "unconfined" not in self.access.grants

    def _stores_sent_by(self, program: str) -> list[str]:
        stores = self._commands.stores.items()
        return [
            path for path, store in stores if program in store.sent_by and path not in self.access.targets
        ]
