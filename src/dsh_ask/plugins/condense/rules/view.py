"""What every rule shares: the facts of the command, and the markers."""

import re
import sys
from collections.abc import Callable, Iterator
from itertools import groupby

from msgspec import Struct

from dsh_ask.plugins.condense.intent import Intent

# How each word starts, and a pattern for the rest of it.
_TROUBLES = {
    "err": r"(?<!stderr)(?:ors?)?\b",
    "fail": r"(?:s|ed|ure)?\b",
    "panic": r"(?:ked)?\b",
    "crit": r"(?:ical)?\b",
    "warn": r"(?:ing)?\b",
    **dict.fromkeys(("exception", "fatal", "severe", "traceback"), r"\b"),
    **dict.fromkeys(("denied", "refused", "killed", "timed out"), r"\b"),
    **dict.fromkeys(("错误", "失败", "异常", "警告"), ""),
}


class Verbatim(str):
    """A line that no later rule may touch."""

    __slots__ = ()


class View(Struct):
    """The facts that rules get about one command's stdout or stderr, and the markers that they write.

    `handle` names the raw text, which the model can recall. `limit` is the most characters to show.
    """

    handle: str
    intent: Intent = "run"
    succeeded: bool = True
    limit: int = sys.maxsize

    def note(self, text: str) -> str:
        return f"[{text}; recall {self.handle}]"

    def omitted(self, count: int, what: str) -> str:
        return self.note(f"{count} {what} omitted")

    def noted(self, before: list[str], after: list[str], text: str) -> list[str]:
        """`after`, ending in a note if it differs from `before`."""
        return before if after == before else [*after, self.note(text)]


def speaks_of_trouble(line: str) -> bool:
    lowered = line.lower()
    # Looking for each start is five times as quick as one pattern for all.
    return any(start in lowered and re.search(start + rest, lowered) for start, rest in _TROUBLES.items())


def runs(lines: list[str], test: Callable[[str], object]) -> Iterator[tuple[bool, list[str]]]:
    """Neighbouring lines that all pass `test`, or all fail it."""
    for passed, run in groupby(lines, lambda line: bool(test(line))):
        yield passed, list(run)


def drop(lines: list[str], unwanted: set[int], marker: str) -> list[str]:
    """`lines` without those at the `unwanted` indexes, and with `marker` in place of the first."""
    kept = [line for at, line in enumerate(lines) if at not in unwanted]
    kept.insert(min(unwanted), marker)
    return kept
