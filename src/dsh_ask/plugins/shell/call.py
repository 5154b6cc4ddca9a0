"""One call of the shell tool.

The approvals that are known to be needed come first. The command then starts in the sandbox, and
`supervision` sees it through whatever is blocked. One that outlasts its timeout, or leaves processes behind,
goes on as a job.
"""

from typing import Literal

from dsh_ask.core.errors import ToolError
from dsh_ask.core.i18n import t
from dsh_ask.plugin import CHECK_SECONDS, LONGEST_WAIT_MS, Output, ToolContext
from dsh_ask.plugins.shell.access import ShellCommand
from dsh_ask.plugins.shell.commands import Commands
from dsh_ask.plugins.shell.job import CommandJob
from dsh_ask.plugins.shell.supervision import Supervision
from dsh_ask.safety.credentials import named_in
from dsh_ask.safety.sandbox.known_programs import PROGRAMS_TO_CHECK
from dsh_ask.safety.secrets import refuse_placeholders

_USUAL_TIMEOUT_MS = 60_000
# Linux takes 128 KiB in one variable.
_LONGEST_COMMAND = 120_000
# As for the `cat` in `tee >(cat)`, which ends just after the shell.
_SECONDS_FOR_STRAGGLERS = 0.1
_INTERRUPTED = "[Interrupted while running. It may have taken effect: check before repeating it.]"


class ShellCall:
    """A command that has been checked. Methods raise `ToolError` if it may not run."""

    def __init__(self, commands: Commands, context: ToolContext, command: ShellCommand) -> None:
        if not command.text.strip() or "\0" in command.text:
            raise ToolError("The command is empty or holds a NUL character.")
        if len(command.text.encode()) > _LONGEST_COMMAND:
            raise ToolError(f"The command is longer than {_LONGEST_COMMAND} bytes. Put it in a script file.")
        if not command.directory.is_dir():
            raise ToolError(f"workdir is not a directory: {command.directory}")
        refuse_placeholders(command.text)
        context.agent.disclose(command.text)
        self._agent = context.agent
        self._commands = commands
        self._text = command.text
        self.supervision = Supervision(commands, context, command)

    def ask_first(
        self, permissions: Literal["workspace-write", "network", "danger-full-access"] | None, why: str
    ) -> None:
        """Get the approvals that the model asked for, or that the command is known to need."""
        supervision = self.supervision
        if self._commands.api.permission == "danger-full-access" or "unconfined" in supervision.access.grants:
            return
        stores = named_in(self._text, self._commands.stores)
        if self._looks_outside():
            supervision.obtain("unconfined", t("sandbox.looks_outside"))
        elif permissions == "danger-full-access":
            supervision.obtain(
                "unconfined", " ".join([why, *(t("sandbox.names", path=each) for each in stores)])
            )
        else:
            if stores:
                supervision.obtain("credentials", why, stores)
            if permissions == "network":
                supervision.obtain("network", why)
            elif permissions == "workspace-write":
                supervision.open_workspace(why)

    def run_in_background(self) -> Output:
        return Output(f"Started {self._hand_over(self._start())}.")

    def run(self, timeout_ms: int | None) -> Output:
        if not timeout_ms or timeout_ms < 0:
            timeout_ms = _USUAL_TIMEOUT_MS
        job, supervision, note = self._start(), self.supervision, ""
        has_exited = self._wait(job, min(timeout_ms, LONGEST_WAIT_MS) / 1000)
        if self._agent.cancellation.requested:
            note = "" if supervision.was_stopped else _INTERRUPTED
            supervision.stop()
            self._commands.api.on_close(job.finish)  # There is only a moment left in which to log the result.
        elif not has_exited:
            job.has_timed_out = True
            note = f"[timed out: it goes on as {self._hand_over(job)}]"
        elif supervision.follow(_SECONDS_FOR_STRAGGLERS, to_the_end=True):
            job.finish()
        else:
            note = f"[it left processes running, as {self._hand_over(job)}]"
        reason = supervision.notes[0] if supervision.notes else note
        output = job.report(note, show_exit_code=not supervision.was_stopped)
        output.is_error = supervision.is_refused or supervision.was_stopped
        output.details.timed_out = job.has_timed_out
        if output.is_error:
            output.details.halt = "refused" if supervision.is_refused else "stopped"
            output.details.stop_reason = self._commands.api.secrets.mask(reason)
        return output

    def _wait(self, job: CommandJob, seconds: float) -> bool:
        """Whether the shell exited. The time that the user takes to decide does not count."""
        for _ in range(round(seconds / CHECK_SECONDS) + 1):
            if self._agent.cancellation.requested:
                break
            if self.supervision.follow(CHECK_SECONDS):
                return True
            job.tail.update(job.process)
        return False

    def _start(self) -> CommandJob:
        self.supervision.start()
        return CommandJob(self._commands, self._agent, self.supervision)

    def _looks_outside(self) -> bool:
        if not any(word in self._text for word in ("/proc/", *PROGRAMS_TO_CHECK)):
            return False
        from dsh_ask.plugins.shell.prefixes import looks_outside

        return looks_outside(self._text)

    def _hand_over(self, job: CommandJob) -> str:
        job.go_on()
        job_id = self._agent.jobs.add(self._text, job)
        return f"{job_id}, which is killed when you finish answering"
