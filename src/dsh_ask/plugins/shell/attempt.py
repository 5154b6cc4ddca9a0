"""One run of a command: its process, its proxy, and the record from which it can be rolled back."""

import _socket
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from dsh_ask.plugin import ToolContext
from dsh_ask.plugins.shell.access import Access, ShellCommand
from dsh_ask.plugins.shell.commands import Commands
from dsh_ask.safety.recorder import Unrecordable
from dsh_ask.safety.sandbox.process import Denial

if TYPE_CHECKING:
    from dsh_ask.net.proxy import Proxy
    from dsh_ask.workspace.snapshot import Snapshot


class Attempt:
    """A started command. Making one raises `Unavailable`, or `Unrecordable` if its snapshot fails."""

    def __init__(
        self, commands: Commands, context: ToolContext, command: ShellCommand, access: Access
    ) -> None:
        self.policy = policy = commands.policy(access)
        self._commands = commands
        self._context = context
        self._command = command
        self._access = access
        self._step: str | None = None
        self._scratch_step = os.urandom(4).hex()
        self._snapshots: list[Snapshot] = []
        self._is_unrecorded = False
        # The socket waits for the command, and the proxy behind it starts only if that connects.
        self._listener: _socket.socket | None = None
        self._proxy: Proxy | None = None
        self._denials_taken = 0
        if policy is None or (policy.claims and not policy.holds):
            self._take_snapshots()
        if policy and policy.holds:
            policy.scratch_journal = (str(commands.scratch_journal), self._scratch_step)
        if policy and policy.claims and not policy.network:
            self._listener = _socket.socket()
            self._listener.bind(("127.0.0.1", 0))
            self._listener.listen(128)
            policy.proxy_port = self._listener.getsockname()[1]
        try:
            self.process = commands.start(command, policy)
        except BaseException:
            self._end_recording()
            raise
        if policy and self._listener and not policy.holds:
            self.open_proxy("")

    @property
    def has_acted(self) -> bool:
        """Whether it has done something that a rollback would not take back."""
        is_unseen = self.policy is None or (self.policy.network and not self.policy.holds)
        used_proxy = self._proxy is not None and self._proxy.was_used
        return is_unseen or used_proxy or self._is_unrecorded or self.process.has_acted

    @property
    def proxy_failure(self) -> str:
        return self._proxy.failure if self._proxy else ""

    def take_denials(self) -> list[Denial]:
        new = self.process.denials[self._denials_taken :]
        self._denials_taken += len(new)
        return new

    def open_journal(self) -> None:
        """For the first change in the workspace. Raises `OSError`."""
        assert self.policy
        self.policy.git_code = self._commands.tree.git_code
        folder, self._step = self._context.journal.begin_step()
        self.policy.journal = (str(folder), self._step)

    def go_unrecorded(self) -> None:
        """In the place of a journal that could not be opened."""
        assert self.policy
        self.policy.journal, self._is_unrecorded = (os.devnull, ""), True

    def open_proxy(self, program: str) -> None:
        assert self.policy and self._listener
        self.policy.proxy_user = program
        if self._proxy is None:
            from socket import socket

            from dsh_ask.net.proxy import Proxy

            self._proxy = Proxy(socket(fileno=self._listener.detach()), self._want_host)
            self._proxy.allow(self._access.targets)

    def resume(self) -> None:
        """Go on with all the access that the command now has."""
        assert self.policy
        self._commands.widen(self.policy, self._access)
        self.process.resume(self.policy)
        if self._proxy:
            self._proxy.allow(self._access.targets)

    def changed_paths(self) -> list[str]:
        """Ends the record if the process has ended."""
        if self.process.ended.is_set():
            self._end_recording()
            is_contained = self.policy and self.policy.must_record and not self._access.grants
            if self.has_acted and (self._access.targets or not is_contained):
                self._context.journal.note_irreversible(self._commands.api.secrets.mask(self._command.text))
        with suppress(OSError):
            return self._context.journal.end_step(self._step) if self._step else []
        return []

    def roll_back(self) -> bool:
        """Stop the command and take back what is on record. False if some of that had to stay."""
        from dsh_ask.workspace.history import Journal
        from dsh_ask.workspace.undo import roll_back

        self.process.stop()
        self._end_recording()
        # A snapshot cannot tell this command's scratch files from those of a job.
        is_alone = not (self._commands.launcher.running and self.policy and not self.policy.holds)
        is_back = not self._step or self._context.journal.roll_back(self._step)
        return is_back and is_alone and roll_back(Journal(self._commands.scratch_journal), self._scratch_step)

    def _want_host(self, host: str) -> None:
        assert self.policy
        self.process.pause()
        self.process.deny(Denial("host", "connect", host, self.policy.proxy_user))

    def _take_snapshots(self) -> None:
        """Where no supervisor records the command. Under full access there is no record at all."""
        commands, policy = self._commands, self.policy
        if commands.api.permission == "danger-full-access":
            self._context.journal.announce()
            return
        if policy is None or policy.writes != "nothing":
            journal = self._context.journal
            # A command that always runs unconfined would otherwise end its own grant.
            if not self._access.is_standing("unconfined"):
                journal.announce()
            if (snapshot := commands.snapshot()).fits():
                folder, self._step = journal.begin_step(is_announced=False)
                snapshot.take(folder, self._step)
                self._snapshots.append(snapshot)
            else:
                self._is_unrecorded = True
        if policy:
            from dsh_ask.workspace.snapshot import Snapshot

            policy.git_code = commands.tree.git_code if policy.writes == "files" else []
            self._snapshots.append(scratch := Snapshot([policy.temp], [], commands.scratch_journal))
            try:
                scratch.take(commands.scratch_journal, self._scratch_step)
            except Unrecordable:
                self._is_unrecorded = True

    def _end_recording(self) -> None:
        if self._proxy:
            self._proxy.close()
        elif self._listener:
            self._listener.close()
        while self._snapshots:
            self._snapshots.pop().compare()
