"""A running command, and what the model reads of it: its output, exit code and what the sandbox refused."""

import codecs
import locale
import re
import sys
import threading
from collections.abc import Iterator

from dsh_ask.core.messages import Details
from dsh_ask.plugin import CHECK_SECONDS, AgentContext, CommandOutput, Output
from dsh_ask.plugins.shell import denials
from dsh_ask.plugins.shell.commands import Commands
from dsh_ask.plugins.shell.supervision import Supervision
from dsh_ask.plugins.shell.tail import LiveTail
from dsh_ask.safety.sandbox.process import MOST_OUTPUT, OutputBuffer, Process

_SEARCHED_TAIL = 100_000  # characters of each stream, for a complaint about a hidden file
_LONGEST_SECRET = 512
_FINISHING_SECONDS = 5


class CommandJob:
    """A started command. If its call does not wait for its end, it joins the agent's jobs."""

    def __init__(self, commands: Commands, agent: AgentContext, supervision: Supervision) -> None:
        self.supervision = supervision
        self.has_timed_out = False
        self.tail = LiveTail(commands.api, agent, _output_encoding())
        self._commands = commands
        self._agent = agent
        self._reading: Process | None = None
        self._changed: list[str] = []
        self._finished = threading.Event()

    @property
    def process(self) -> Process:
        return self.supervision.attempt.process

    @property
    def status(self) -> str:
        if not self._finished.is_set():
            return "waiting for approval" if self.supervision.is_deciding else "running"
        return "stopped" if self.supervision.was_stopped else f"exit code {self.process.exit_code}"

    @property
    def is_overdue(self) -> bool:
        """The model meant to wait for it, and it is still running."""
        return self.has_timed_out and not (self.supervision.was_stopped or self.process.exited.is_set())

    def finish(self) -> None:
        """Once all its processes have ended."""
        self._changed = self.supervision.attempt.changed_paths()
        self._finished.set()

    def go_on(self) -> None:
        """Answer its denials in a thread of its own, until it ends."""

        def follow() -> None:
            try:
                self.supervision.follow(float("inf"), to_the_end=True)
            finally:
                self.process.stop()
                self.finish()

        threading.Thread(target=follow, daemon=True).start()

    def wait(self, seconds: float) -> bool:
        if seconds:
            self.tail.update(self.process)
        return self._finished.wait(seconds)

    def wait_for_decision(self) -> None:
        while self.supervision.is_deciding and not self._agent.cancellation.requested:
            self._finished.wait(CHECK_SECONDS)

    def stop(self) -> None:
        self.supervision.stop()
        if not self.supervision.is_deciding:
            self._finished.wait(_FINISHING_SECONDS)

    def read(self) -> Output:
        return self.report(show_exit_code=False)

    def report(self, note: str = "", *, show_exit_code: bool = True) -> Output:
        """All that is new."""
        process, exit_code = self.process, self.process.exit_code
        if self._reading is not process:
            self._reading, self._decoders = (
                process,
                tuple(map(StreamDecoder, (process.stdout, process.stderr))),
            )
        mask = self._commands.api.secrets.mask
        stdout, stderr = (mask(each.read(exit_code is not None)) for each in self._decoders)
        notes = [
            f"[exit code: {exit_code}]" if exit_code and show_exit_code else "",
            f"[stopped: it printed more than {MOST_OUTPUT >> 30} GiB]" if process.overflowed else "",
            *dict.fromkeys(self._sandbox_notes(stdout[-_SEARCHED_TAIL:] + stderr[-_SEARCHED_TAIL:])),
            note,
        ]
        printed = CommandOutput(self.supervision.command.text, stdout, stderr, notes)
        details = Details(exit_code=None if self.supervision.was_stopped else exit_code)
        details.changed, self._changed = self._changed, []
        return Output(printed.render(self._agent.result_limit), details=details, command=printed)

    def _sandbox_notes(self, printed: str) -> Iterator[str]:
        supervision, policy = self.supervision, self.supervision.attempt.policy
        while supervision.notes:
            yield supervision.notes.pop(0)
        if supervision.minor and self.process.exit_code:
            yield f"[sandbox] Blocked, which may be why it failed: {denials.for_model(supervision.minor)}."
        if self.process.exit_code and (failure := supervision.attempt.proxy_failure):
            yield f"[sandbox] It wanted a connection, and the proxy could not make it: {failure}"
        # A refused read leaves no record, so the program's own complaint is all there is to go by.
        if policy and re.search("(?i)permission denied|not permitted|EACCES", printed):
            for path, store in self._commands.stores.items():
                if path in policy.hidden and store.name in printed:
                    yield f"[sandbox] {path} is hidden. A command that names it asks the user for it."


class StreamDecoder:
    """Turns a stream into text without splitting a character or a secret between two reads."""

    def __init__(self, stream: OutputBuffer) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder(_output_encoding())("replace")
        self._held = ""

    def read(self, is_last: bool) -> str:
        text, self._held = self._held + self._decoder.decode(self._stream.take(), is_last), ""
        # A secret is only recognised whole, so what may be the start of one waits for its end.
        if not is_last and (word := re.search(r"(?a)[\w+/=-]{12,}\Z", text[-_LONGEST_SECRET:])):
            text, self._held = text.removesuffix(word[0]), word[0]
        return text


def _output_encoding() -> str:
    """The locale's. Programs pass UTF-8 through in the C locale, and we tell PowerShell to write it."""
    encoding = codecs.lookup(locale.getencoding()).name
    return "utf-8" if encoding == "ascii" or sys.platform == "win32" else encoding
