"""Bubbles on the screen.

An open one is pinned in the live area, where it can still change. It folds away if the model settles it,
and becomes a lasting line, dimmed, when the model moves on. With no live area it is a lasting line at once.
"""

from collections import Counter

from msgspec import Struct

from dsh_ask.core.events import Doubt, DoubtChanged, DoubtState
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.terminal.cells import ELLIPSIS, clip, wrap
from dsh_ask.terminal.labels import Labels
from dsh_ask.terminal.screen import Screen
from dsh_ask.terminal.styles import Style

_MOST_ROWS = 3
# Lines up with the text of activity lines.
_INDENT = 7


class ShownBubble(Struct, eq=False):
    """A doubt, with the number that the user knows it by."""

    number: int
    doubt: Doubt
    state: DoubtState | None = None
    is_folded: bool = False

    @property
    def is_answerable(self) -> bool:
        return not self.is_folded and self.state not in ("answered", "dismissed")


class ShownBubbles:
    """The bubbles of one question. At most `most` are pinned at once."""

    def __init__(self, screen: Screen, style: Style, labels: Labels, most: int) -> None:
        self._labels = labels
        self.pinned: list[ShownBubble] = []
        self._screen = screen
        self._style = style
        self._most = most
        self._all: dict[str, ShownBubble] = {}

    @property
    def counts(self) -> Counter[str]:
        """How many were shown, and how many ended in each state."""
        return Counter(name for bubble in self._all.values() for name in ("shown", bubble.state) if name)

    def add(self, doubt: Doubt, *, pin: bool, can_answer: bool) -> None:
        bubble = self._all[doubt.id] = ShownBubble(len(self._all) + 1, doubt)
        self.pinned.append(bubble)
        self.unpin(keep=self._most if pin else 0)
        if can_answer and not pin and bubble.number == 1:
            self._screen.write_line("\n".join(self.hint(self._screen.err.size()[0])))

    def change(self, event: DoubtChanged) -> None:
        if bubble := self._all.get(event.id):
            bubble.state = event.state
            if bubble in self.pinned:
                self.pinned.remove(bubble)
                bubble.is_folded = event.state in ("resolved", "dismissed")
                if not bubble.is_folded:
                    self._write(bubble)

    def unpin(self, keep: int = 0) -> None:
        while len(self.pinned) > keep:
            self._write(self.pinned.pop(0))

    def answerable(self) -> list[ShownBubble]:
        """Newest first."""
        return [bubble for bubble in reversed(self._all.values()) if bubble.is_answerable][: self._most]

    def rows(self, bubble: ShownBubble, columns: int, role: str = "doubt") -> list[str]:
        indent = " " * len(self._heading(bubble))
        room = columns - 1 - len(indent)
        text = self._labels.of(bubble.doubt, room // 2) + one_line(bubble.doubt.text)
        first, *rest = wrap(text, room) or [""]
        if len(rest) >= _MOST_ROWS:
            rest[_MOST_ROWS - 2 :] = [clip(rest[_MOST_ROWS - 2] + ELLIPSIS, room)]
        rows = [self._heading(bubble) + first, *(indent + row for row in rest)]
        return [self._style.paint(row, role) for row in rows]

    def hint(self, columns: int) -> list[str]:
        rows = wrap(t("terminal.how"), columns - 1 - _INDENT)
        return [" " * _INDENT + self._style.paint(row, "status") for row in rows]

    def _write(self, bubble: ShownBubble) -> None:
        line = self._heading(bubble) + self._labels.of(bubble.doubt) + one_line(bubble.doubt.text)
        self._screen.write_line(self._style.paint(line, "status" if bubble.state == "moved_on" else "doubt"))

    def _heading(self, bubble: ShownBubble) -> str:
        return f"[{bubble.number}] {'✦' if bubble.doubt.marked else '?'}".ljust(_INDENT - 1) + " "
