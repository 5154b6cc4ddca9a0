"""A server that the user wants left running. It stays confined, under a `server_host` of its own."""

import os
import pickle
import sys
from pathlib import Path
from subprocess import PIPE, Popen

from dsh_ask.core.i18n import t
from dsh_ask.core.paths import make_private_directory, open_private, prune
from dsh_ask.core.text import one_line
from dsh_ask.plugin import Launch, Output, ToolContext
from dsh_ask.plugins.shell import server_host
from dsh_ask.plugins.shell.commands import Commands
from dsh_ask.plugins.shell.supervision import Supervision
from dsh_ask.safety.sandbox import launcher
from dsh_ask.safety.sandbox.policy import Policy

_MOST_FILES = 50
_LONGEST_OUTPUT = 4000


def leave_running(commands: Commands, context: ToolContext, supervision: Supervision, why: str) -> Output:
    """Raises `ToolError` if the user does not agree."""
    api, command = commands.api, supervision.command
    log = commands.servers / f"{os.urandom(3).hex()}.log"
    if api.permission != "danger-full-access" and commands.sandbox_problem:
        supervision.obtain("unconfined", "")
    policy = commands.policy(supervision.access)
    if policy:
        _make_unattended(policy, commands, log.with_suffix(".claims"))
    supervision.access.obtain("keep", f"{why} {_describe(policy)}".strip())
    if not supervision.access.is_standing("unconfined"):
        context.journal.announce()
    context.journal.note_irreversible(api.secrets.mask(command.text))

    prune(commands.servers.parent.glob("*/*"), count=_MOST_FILES - 2)
    make_private_directory(commands.servers)
    with open(log, "xb", opener=open_private) as output:
        host = Popen(
            [sys.executable, "-P", "-m", server_host.__name__],
            cwd=log.anchor,
            env=commands.env,
            stdin=PIPE,
            stdout=PIPE,
            stderr=output,
            start_new_session=True,
        )
    assert host.stdin and host.stdout
    launch = Launch(command.text, command.shell, commands.env, [], command.directory)
    with host.stdin:
        pickle.dump((launch, policy, api.secrets), host.stdin)
    with host.stdout:
        is_running = host.stdout.readline()
    printed = log.read_text("utf-8", "replace")[-_LONGEST_OUTPUT:]
    if not is_running:
        host.wait()
        return Output(f"{printed}[It has ended, so nothing is left running.]")
    stop = f"taskkill /T /F /PID {host.pid}" if sys.platform == "win32" else f"kill {host.pid}"
    context.agent.notify(t("jobs.left_running", label=one_line(command.text), stop=stop, log=log))
    return Output(f"{printed}[It stays running. Its output goes to {log}. The user stops it with: {stop}]")


def _make_unattended(policy: Policy, commands: Commands, claims: Path) -> None:
    """Nobody will be there to ask or to record, so what is blocked just fails."""
    policy.holds = policy.must_record = False
    policy.claims, policy.ports, policy.folders = str(claims), [], []
    policy.git_code = commands.tree.git_code
    if policy.writes == "nothing" and not commands.tree.why_confirmed:
        policy.writes = "files"
    policy.network |= not launcher.SEES_CALLS  # On macOS nothing can listen without it.


def _describe(policy: Policy | None) -> str:
    if policy is None:
        return t("sandbox.server.unconfined")
    reach = t("sandbox.server.network" if policy.network else "sandbox.server.loopback")
    return reach if policy.writes == "nothing" else f"{reach} {t('sandbox.server.writes')}"
