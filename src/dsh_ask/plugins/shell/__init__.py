"""The `bash` tool, or `pwsh` in its place."""

import os
import sys
import threading
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from dsh_ask.core.errors import AskError
from dsh_ask.plugin import AgentContext, Continue, Output, PluginAPI, ShellName, ToolContext, Turn

if TYPE_CHECKING:
    from dsh_ask.plugins.shell.commands import Commands

Permissions = Literal["workspace-write", "network", "danger-full-access"]

_DESCRIPTION = (
    "Run a command in a new {}, with no stdin. Keep scratch files in {}. After timeoutMs (60000) it "
    "becomes a job. Jobs are killed when you finish answering."
)
_WORDS = {"bash": ("shell", "$TMPDIR"), "pwsh": ("PowerShell", "[IO.Path]::GetTempPath()")}
_REMINDER = (
    "{job_id} (`{command}`) timed out and is still running, so your answer cannot rest on it yet. It is "
    "killed when you finish. Wait for it with job_output, or stop it with job_kill and say so."
)


def setup(api: PluginAPI) -> None:
    usual: ShellName = "pwsh" if sys.platform == "win32" else "bash"
    shell: ShellName = api.config("shell", cast(Any, ShellName), usual)
    reminded: set[object] = set()
    api.session_data("servers")

    started: list[Commands] = []
    starting = threading.Lock()

    def commands(root: AgentContext) -> "Commands":
        from dsh_ask.plugins.shell.commands import Commands

        with starting:
            if not started:
                started.append(Commands(api, root))
        return started[0]

    @api.before_tool
    def start_sandbox(context: ToolContext) -> None:
        """Its process then starts up while the rest of the first call is imported."""
        if context.name == shell:
            commands(context.agent.root)

    @api.tool(name=shell, description=_DESCRIPTION.format(*_WORDS[shell]), rename={"timeout_ms": "timeoutMs"})
    def run_command(
        context: ToolContext,
        command: str,
        description: str = "",
        timeout_ms: int | None = None,
        workdir: str = "",
        run_in_background: bool = False,
        keep_running: bool = False,
        sandbox_permissions: Annotated[Permissions | None, "Ask the user for this first"] = None,
        justification: str = "",
    ) -> Output:
        from dsh_ask.plugins.shell.access import ShellCommand
        from dsh_ask.plugins.shell.call import ShellCall

        starter = commands(context.agent.root)
        directory = (context.cwd / os.path.expanduser(workdir)).resolve() if workdir else context.cwd
        call = ShellCall(starter, context, ShellCommand(command, shell, directory))
        call.ask_first(sandbox_permissions, justification or description)
        if keep_running:
            from dsh_ask.plugins.shell.lasting import leave_running

            return leave_running(starter, context, call.supervision, justification or description)
        return call.run_in_background() if run_in_background else call.run(timeout_ms)

    @api.before_turn_end
    def require_commands_to_end(agent: AgentContext, turn: Turn) -> Continue | None:
        """Killing a command half way, when the model meant to wait for it, must not pass for success."""
        if not (turn.is_last and agent.jobs.by_id):
            return None
        from dsh_ask.plugins.shell.job import CommandJob

        for job_id, (label, job) in agent.jobs.by_id.items():
            if not isinstance(job, CommandJob):
                continue
            job.wait_for_decision()
            if job.is_overdue:
                if job in reminded:
                    raise AskError("jobs.killed", label=label)
                reminded.add(job)
                return Continue(_REMINDER.format(job_id=job_id, command=label))
        return None
