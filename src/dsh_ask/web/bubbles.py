"""The bubbles of every run, as the page knows them. They are in memory only."""

import time
from typing import Literal

from msgspec import Struct, field

from dsh_ask.core.events import DoubtState
from dsh_ask.web.feed import Feed

_MOST_KEPT = 1000
_OPEN = ("open", "moved_on")

# When the run that took an answer ends, `answered` becomes `done`, or `unread` if the model never got to it.
State = Literal["open", "done", "unread"] | DoubtState


class Asker(Struct, kw_only=True):
    """Where a bubble or an approval comes from. All is empty for a demo."""

    # The session at the top of the asking agent's tree, its title and its directory.
    root: str = ""
    title: str = ""
    project: str = ""
    # What the user asked in the turn that is being worked on.
    question: str = ""


class Bubble(Asker, kw_only=True):
    """A doubt as the page and `/dsh-qb` get it."""

    id: str
    text: str
    # The agent that asked.
    session: str = ""
    agent: str = ""
    marked: bool = False
    state: State = "open"
    time: int = field(default_factory=lambda: time.time_ns() // 1_000_000)

    @property
    def is_answered(self) -> bool:
        return self.state in ("answered", "done", "unread")


class Counters(Struct, rename="camel"):
    """What has become of the bubbles since the server started."""

    shown: int = 0
    answered: int = 0
    moved_on: int = 0


class Bubbles:
    """Keeps the newest bubbles, and announces each change on the feed."""

    def __init__(self, feed: Feed) -> None:
        self.counters = Counters()
        self._feed = feed
        self._bubbles: dict[str, Bubble] = {}
        # The ids of those whose answers the model has got, until their runs end.
        self._read: set[str] = set()

    def get(self, bubble_id: str) -> Bubble | None:
        return self._bubbles.get(bubble_id)

    def unsettled(self) -> list[Bubble]:
        with self._feed.lock:
            return [each for each in self._bubbles.values() if each.state in (*_OPEN, "answered", "unread")]

    def add(self, bubble: Bubble) -> None:
        with self._feed.lock:
            if bubble.id in self._bubbles:  # Replayed by a run that lost the link.
                return
            self._bubbles[bubble.id] = bubble
            if len(self._bubbles) > _MOST_KEPT:
                del self._bubbles[next(iter(self._bubbles))]
            self.counters.shown += 1
            self._announce("q", bubble)

    def change(self, bubble_id: str, state: State) -> None:
        with self._feed.lock:
            bubble = self._bubbles.get(bubble_id)
            if bubble is None or bubble.state in (state, "done"):
                return
            if bubble.state in _OPEN or state in ("answered", "done", "unread"):
                bubble.state = state
                self.counters.answered += state == "answered"
                self.counters.moved_on += state == "moved_on"
                self._announce("resolve", bubble)

    def note_input(self, root: str, text: str) -> None:
        """`text` has joined the conversation, after any answer that was left unread."""
        for bubble in self._of(root):
            if bubble.state == "unread":
                self.change(bubble.id, "done")
            elif text.startswith(f"> {bubble.text}\n"):
                self._read.add(bubble.id)

    def end_run(self, root: str) -> None:
        for bubble in self._of(root):
            if bubble.state == "answered":
                self.change(bubble.id, "done" if bubble.id in self._read else "unread")
                self._read.discard(bubble.id)
            elif bubble.state == "open":  # Its run was killed.
                self.change(bubble.id, "moved_on")

    def _of(self, root: str) -> list[Bubble]:
        return [bubble for bubble in self._bubbles.values() if bubble.root == root]

    def _announce(self, name: str, bubble: Bubble) -> None:
        self._feed.publish(name, bubble)
        self._feed.publish("counters", self.counters)
