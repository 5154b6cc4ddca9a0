"""The parts of a text that fit a sieve. Masking is slow, so a large file is masked only around them."""

from collections.abc import Callable, Iterator
from itertools import chain

import re2  # type: ignore[import-untyped]
from msgspec import Struct

from dsh_ask.plugins.files.passages import LONGEST_EXCERPT, Block, Passage
from dsh_ask.plugins.files.sieve import Sieve, compiled
from dsh_ask.safety.secrets import Secrets
from dsh_ask.safety.secrets.names import HINTS
from dsh_ask.safety.secrets.scanning import Span

# Further than the name or the command that gives a secret away can be from it.
_CONTEXT = 2000
# Longer than a name with a secret that holds spaces. One without spaces may have any length.
_MARGIN = 9000
_LONG_LINE = 3 * _MARGIN
# One regex for each, since RE2 skips ahead to a literal, but not to one of several.
_VARIABLES = [compiled(rf"{hint.upper()}[A-Z\d_]*=\S") for hint in HINTS]
_KEY_MARKERS = compiled("PRIVATE KEY"), compiled("Private-(?:Lines|MAC):")
_KEY_LINE = compiled(r"[A-Za-z\d+/]{40}")


class Glimpse(Struct):
    """The part of a long line around its first hit. Near a cut, a secret may go unrecognised."""

    passage: Passage
    is_start_cut: bool
    is_end_cut: bool

    def vouches_for(self, masked: str, match: Span) -> bool:
        """Whether a space and then a margin lie between each cut and all that `match` would show."""
        start, end = max(match[0] - LONGEST_EXCERPT, 0), match[1] + LONGEST_EXCERPT
        return (not self.is_start_cut or " " in masked[_MARGIN:start]) and (
            not self.is_end_cut or " " in masked[end:-_MARGIN]
        )


def passages_with_hits(
    block: Block, sieve: Sieve, secrets: Secrets
) -> Iterator[tuple[Passage, Glimpse | None]]:
    """A long line is a passage by itself, and comes with a glimpse that may save masking all of it."""
    content = block.content
    if b"\n" not in content and b"\r" in content:
        yield block.decoded(), None
        return
    runs = _runs(content, sieve)
    if not (first := next(runs, None)):
        return
    _learn_variables(block.lead + content, secrets)
    has_key = any(marker.search(each) for each in (block.lead, content) for marker in _KEY_MARKERS)
    counted, number = 0, block.first_line
    for start, end in chain([first], runs):
        number += content.count(b"\n", counted, start)
        counted, run = start, content[start:end]
        if has_key and _KEY_LINE.search(content, start - _CONTEXT, end):
            # The marker that shows this to be a private key may be any distance away.
            yield Block(content[start:], number, block.lead + content[:start]).decoded(), None
            return
        trail = content[end : content.rfind(b"\n", end, end + _CONTEXT) + 1]
        passage = Block(run, number, block.lead_of(start, _CONTEXT)).decoded(trail)
        is_long_line = len(run) > _LONG_LINE and run.find(b"\n", 0, -1) < 0
        yield passage, _glimpse(passage, run, sieve) if is_long_line else None


def _learn_variables(content: bytes, secrets: Secrets) -> None:
    """Masking a `NAME=value` line makes its value a secret at any distance."""
    lines = (span for variable in _VARIABLES for span in _lines_with(variable.search, content, 0))
    if short := [content[start:end] for start, end in sorted(set(lines)) if end - start < _MARGIN]:
        secrets.mask(b"".join(short).decode(errors="replace"))


def _lines_with(
    search: "Callable[[bytes, int], re2._Match | None]", content: bytes, end: int
) -> Iterator[Span]:
    """Those after `end` in which `search` finds something."""
    while end < len(content) and (hit := search(content, end)):
        end = content.find(b"\n", hit.start()) + 1 or len(content)
        yield content.rfind(b"\n", 0, hit.start()) + 1, end


def _runs(content: bytes, sieve: Sieve) -> Iterator[Span]:
    """The whole lines that hold the hits. Short ones that are close share a run."""
    if (position := sieve.first_suspect(content)) is None:
        return
    lines = _lines_with(sieve.search, content, position)
    line = next(lines, None)
    while line:
        start, end = line
        while (line := next(lines, None)) and line[0] <= end + _CONTEXT and line[1] <= start + _LONG_LINE:
            end = line[1]
        yield start, end


def _glimpse(passage: Passage, line: bytes, sieve: Sieve) -> Glimpse | None:
    if not (hit := sieve.search(line)):
        return None
    start, end = hit.span()
    # A little more than `vouches_for` asks, as masking shortens the text.
    for reach in (2 * LONGEST_EXCERPT, _MARGIN + 2 * LONGEST_EXCERPT):
        start = line.rfind(b" ", 0, max(start - reach, 0)) + 1
        end = line.find(b" ", end + reach) + 1 or len(line)
    is_start_cut, is_end_cut = start > 0, end < len(line)
    lead, trail = "" if is_start_cut else passage.lead, "" if is_end_cut else passage.trail
    part = Passage(line[start:end].decode(errors="replace"), passage.first_line, lead, trail)
    return Glimpse(part, is_start_cut, is_end_cut)
