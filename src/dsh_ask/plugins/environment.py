"""Tells the model where and when it is. This changes, so it is context and not part of the system prompt."""

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from dsh_ask.core.paths import repository_root
from dsh_ask.plugin import AgentContext, PluginAPI
from dsh_ask.session.identity import user_shell

_SANDBOXED = (
    "Commands may change the workspace, use git, build, test and run local servers; the user can undo that. "
    "For anything more, such as the network, just run the command: the user is asked if needed. Only for a "
    "server that the user wants left up, set keep_running."
)
_MODES = {
    "read-only": "Nothing can be changed, and commands have no network.",
    "guarded": _SANDBOXED,
    "workspace-write": _SANDBOXED,
    "danger-full-access": "Commands run unconfined.",
}
_CAPTURED = "captured by a program or file. Give only what was asked for, with no preamble or code fence."
# What git keeps in its directory while an operation is unfinished.
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def setup(api: PluginAPI) -> None:
    machine = {"OS": _operating_system(), "User's shell": user_shell()}

    def describe(agent: AgentContext) -> str | None:
        if agent.route.is_small or not agent.route.tools:
            return None  # Such models answer worse with this in front of the question.
        facts = dict(machine)
        if agent.tools:
            facts |= {
                "Directory": str(api.cwd),
                "Git": _git_state(api.cwd),
                "Date": time.strftime("%Y-%m-%d"),
                "Permission": f"{api.permission}. {_MODES[api.permission]}",
            }
        facts["Output"] = _CAPTURED if api.captured else "read by the user."
        lines = (f"{name}: {fact}\n" for name, fact in facts.items() if fact)
        return f"<environment>\n{''.join(lines)}</environment>"

    api.add_context("environment", describe)


def _operating_system() -> str:
    if sys.platform == "win32":
        return f"Windows, build {sys.getwindowsversion().build}"
    system = os.uname()
    if sys.platform == "darwin":
        return f"macOS (Darwin {system.release}), {system.machine}"
    # `platform` would parse this, but takes 2 ms to import.
    name = _find(r"(?m)^PRETTY_NAME=[\"']?([^\"'\n]+)", Path("/etc/os-release"))
    return ", ".join(filter(None, (system.sysname, name, system.machine)))


def _git_state(cwd: Path) -> str:
    """Read from git's files: `git status` is slow, and runs programs that the repository's config names."""
    if (root := repository_root(cwd)) is None:
        return "not a repository"
    folder = root / (_find(r"^gitdir: (.+)", root / ".git") or ".git")
    state = ["a repository" if root == cwd else f"a repository at {root}"]
    # With reftable, HEAD is a dummy that names the branch ".invalid".
    if branch := _find(r"^ref: refs/heads/([^.\s]\S{0,99})$", folder / "HEAD"):
        state.append(f"on branch {branch}")
    elif commit := _find(r"^([0-9a-f]{12})[0-9a-f]{28,52}$", folder / "HEAD"):
        state.append(f"detached at {commit}")
    state += [f"{name} in progress" for file, name in _UNFINISHED.items() if os.path.exists(folder / file)]
    return ", ".join(state)


def _find(pattern: str, path: Path) -> str:
    """The pattern's group, from the start of a regular file."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return match[1] if (match := re.search(pattern, file.read(4096))) else ""
    return ""
