"""Splitting a stream at `⟦問⟧`, `⟦答⟧` and their closers, wherever the deltas happen to break."""

import re
from typing import Literal

from msgspec import Struct

from dsh_ask.core.messages import DOUBT_MARKER

Span = Literal["plain", "question", "answer"]

_LONGEST_MARKER = len("⟦/問⟧")


class Piece(Struct, frozen=True):
    """Some text of a stream, and the kind of span that it is in."""

    span: Span
    text: str
    # A marker follows, so this span is complete.
    ends: bool = False
    # That marker is a closing one.
    is_closed: bool = False


class MarkerSplitter:
    """Takes the markers out of one stream, holding back only what may yet become one."""

    def __init__(self) -> None:
        self.span: Span = "plain"
        self._held = ""

    def feed(self, delta: str) -> list[Piece]:
        text, self._held = self._held + delta, ""
        if "⟦" not in text:
            return [Piece(self.span, text)]
        if unfinished := re.search(r"⟦/?[問问答]?\Z", text[-_LONGEST_MARKER:]):
            text, self._held = text.removesuffix(unfinished[0]), unfinished[0]
        pieces, start = [], 0
        for marker in re.finditer(DOUBT_MARKER, text):
            pieces.append(Piece(self.span, text[start : marker.start()], True, bool(marker[1])))
            self.span = "plain" if marker[1] else "answer" if marker[2] == "答" else "question"
            start = marker.end()
        return [*pieces, Piece(self.span, text[start:])]

    def finish(self) -> Piece:
        """A lone bracket was text after all; more than that was a marker cut short."""
        last = Piece(self.span, self._held if self._held == "⟦" else "", ends=True)
        self.span, self._held = "plain", ""
        return last
