"""What one command may do beyond the permission mode, and getting the user's approval for more."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dsh_ask.plugin import ShellName, ToolContext
from dsh_ask.safety.permissions import Approval, Grant

_STANDING: tuple[Grant, ...] = ("workspace", "links", "unrecorded", "network", "unconfined")
# A client of the first host of each goes on to the others, so they are asked for together.
_COMPANIONS = (
    "pypi.org files.pythonhosted.org",
    "files.pythonhosted.org pypi.org",
    "registry.yarnpkg.com registry.npmjs.org",
    "index.crates.io static.crates.io",
    "proxy.golang.org sum.golang.org storage.googleapis.com",
)


class ShellCommand(Struct):
    """A command as the model gave it."""

    text: str
    shell: ShellName
    directory: Path


class Access:
    """The grants of one command. `targets` are the hosts and the credential stores that it may reach."""

    def __init__(self, context: ToolContext, command: ShellCommand) -> None:
        self._context = context
        self._command = command
        # The same words do something else in another directory, so that is part of what the user approves.
        elsewhere = command.directory != context.cwd
        self._subject = f"# in {command.directory}\n{command.text}" if elsewhere else command.text
        self.grants = {grant for grant in _STANDING if self.is_standing(grant)}
        self.targets: set[str] = set()
        # Where no supervisor records changes, the workspace opens only once a command turns out to need it.
        self.writes_by_snapshot = False

    def is_standing(self, grant: Grant) -> bool:
        """Whether the user has allowed this command that, for good or for this question."""
        return self._context.is_granted(grant, self._subject)

    def obtain(self, grant: Grant, reason: str, targets: Sequence[str] = ()) -> None:
        """Raises `ToolError` if it is refused. With `targets`, the grant is for those alone."""
        approval = Approval(grant, self._subject, reason=reason, targets=list(targets))
        if grant in ("network", "credentials") and self._command.directory.is_relative_to(self._context.cwd):
            from dsh_ask.plugins.shell.prefixes import prefix_of

            approval.prefix = prefix_of(self._command.text)
        self._context.require(approval)
        if targets:
            self.targets.update(targets)
        else:
            self.grants.add(grant)


def with_companions(host: str) -> Sequence[str]:
    return next((hosts for hosts in map(str.split, _COMPANIONS) if hosts[0] == host), [host])
