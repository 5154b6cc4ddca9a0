"""What the agents behind one question share."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_ask.agent.inbox import Inbox
from dsh_ask.agent.usage import Meter
from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.debug import DebugLog
from dsh_ask.core.errors import AskError, Unfinished
from dsh_ask.core.events import Event, Listener, Notice
from dsh_ask.core.messages import Message
from dsh_ask.core.text import clip_end, one_line
from dsh_ask.llm.client import Client
from dsh_ask.safety.permissions import Gate
from dsh_ask.safety.secrets import Secrets
from dsh_ask.session.identity import terminal_identity
from dsh_ask.session.store import Store
from dsh_ask.settings import Settings
from dsh_ask.settings.keys import read_dotenv

if TYPE_CHECKING:
    from dsh_ask.workspace.journal import QuestionJournal
    from dsh_ask.workspace.scratch import Scratch

_LONGEST_TITLE = 80

EventFilter = Callable[[Event], Iterable[Event]]


class EventBus:
    """Hands events to the listeners, one at a time, and in the same order for all of them."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self._lock = threading.RLock()
        self._queue: deque[Event] = deque()
        self._is_delivering = False

    def publish(self, event: Event, filters: Sequence[EventFilter] = ()) -> None:
        """What the filters make of `event` comes from the same agent as it does."""
        with self._lock:
            events = [event]
            for apply in filters:
                events = [result for each in events for result in apply(each)]
            for each in events:
                each.session, each.agent = event.session, event.agent
            self._queue += events
            # An event that a listener causes waits until all have heard the one before.
            if not self._is_delivering:
                self._deliver()

    def _deliver(self) -> None:
        self._is_delivering = True
        try:
            while self._queue:
                event = self._queue.popleft()
                for listener in self.listeners:
                    listener(event)
        finally:
            self._is_delivering = False


def find_secrets(settings: Settings, cwd: Path) -> Secrets:
    """A mask that knows the user's keys, the environment and the project's .env."""
    secrets = Secrets(settings.home.placeholder_key, settings.secret_values())
    secrets.learn(os.environ)
    secrets.learn_dotenv(read_dotenv(cwd / ".env"))
    return secrets


class Runtime:
    """The services and limits of one question. Plugins see only what `PluginAPI` passes on."""

    def __init__(
        self, settings: Settings, cwd: Path, gate: Gate, client: Client, max_cost: float | None = None
    ) -> None:
        self.settings = settings
        self.home = settings.home
        self.cwd = cwd
        self.gate = gate
        self.client = client
        self.store = Store(self.home)
        self.secrets = find_secrets(settings, cwd)
        self.debug = DebugLog(self.home.debug_log, self.secrets.mask)
        self.meter = Meter(self.home, cwd, max_cost)
        self.events = EventBus()
        self.cancellation = Cancellation()
        self.stopped_by: AskError | None = None
        # Those of the running agents, by session id.
        self.inboxes: dict[str, Inbox] = {}
        # Called with a session's id whenever its log holds all that its agent has streamed.
        self.on_saved: Callable[[str], object] = lambda session_id: None
        self.closers: list[Callable[[], object]] = []
        self.question: Message | None = None
        # False under the web page, whose questions belong to no terminal.
        self.has_terminal = True
        self._journal: QuestionJournal | None = None
        self._scratch: Scratch | None = None
        self._starting = threading.Lock()
        self._max_steps = settings.config.max_steps
        self._steps = count(1)

    @property
    def changed(self) -> list[str]:
        return self._journal.changed if self._journal else []

    def notify(self, text: str) -> None:
        self.events.publish(Notice(self.secrets.mask(text)))

    def report_bug(self, place: str, problem: BaseException) -> None:
        """Tell the user of a fault that the question can outlive."""
        self.notify(self.debug.report_bug(place, problem))

    def journal(self, session_id: str, session_folder: str) -> "QuestionJournal":
        """The one journal of all the agents, kept with the root's session."""
        from dsh_ask.workspace.change_set import Origin
        from dsh_ask.workspace.journal import QuestionJournal

        with self._starting:
            if self._journal is None:
                origin = Origin(
                    session_id, os.fsencode(self.cwd), terminal_identity() if self.has_terminal else ""
                )
                if self.question:
                    origin.question = clip_end(
                        one_line(self.secrets.mask(self.question.typed)), _LONGEST_TITLE
                    )
                    origin.message = self.question.id
                self._journal = QuestionJournal(self.home, session_folder, origin, self.gate.note_change)
                self.closers.insert(0, self._journal.close)  # After all commands have been stopped.
            return self._journal

    def scratch(self) -> "Scratch":
        from dsh_ask.workspace.scratch import Scratch

        with self._starting:
            if self._scratch is None:
                self._scratch = Scratch()
                self.closers.insert(0, self._scratch.close)
            return self._scratch

    def count_step(self) -> None:
        """Fail the question once its agents together have taken all the steps that it may."""
        if next(self._steps) > self._max_steps:
            self.stop(problem := Unfinished("agent.step_limit", limit=self._max_steps))
            raise problem

    def stop(self, reason: AskError | None = None) -> None:
        """Stop every agent. With a reason, the question counts as failed rather than cancelled."""
        self.stopped_by = self.stopped_by or reason
        self.cancellation.request()

    def close(self) -> None:
        """Run each of `closers` once, last added first."""
        while self.closers:
            closer = self.closers.pop()
            try:
                closer()
            except (Exception, SystemExit) as problem:
                self.report_bug(f"{getattr(closer, '__module__', 'a plugin')} (on_close)", problem)
