"""What the detectors share. Each looks for plain substrings first, and compiles a pattern only on a hit."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

OPENING = "[secret#"
PLACEHOLDER = r"\[secret#[0-9a-f]{12}\]"
# Also one that was mistyped or cut short.
PLACEHOLDER_ATTEMPT = r"\[secret#[0-9a-f]{2,}\]?"

# A value is the group `quoted` or `bare`. Inside a JSON string, its quotes and line ends are escaped.
_QUOTE_INSIDE = (
    r"""(?<=[^"'`])(?:(?P=quote){2}(?=[^\s"',;)])|'\\''|'"'"')"""  # SQL's, YAML's and the shell's.
)
_QUOTED_CHARACTER = rf"(?:(?!(?P=quote))(?:[^\\\r\n]|\\.)|{_QUOTE_INSIDE})"
QUOTED = rf"""(?P<quote>\\?["'`])(?P<quoted>{_QUOTED_CHARACTER}{{0,8192}}+)(?P=quote)"""
BARE_CHARACTER = r"""(?:[^\s"'`\\]|\\(?![nrt"'\s])|(?<=\w)["'](?=\w))"""
BARE = rf"(?P<bare>{BARE_CHARACTER}{{1,256}}+)"
# One argument of a command.
ARGUMENT = rf"(?:{QUOTED}|(?![-<>|&;])(?P<bare>(?:(?![;)](?:\s|$)){BARE_CHARACTER}){{1,256}}+))"
# What `grep -n`, `cat -n`, a compiler or a diff puts before a line.
NUMBERING = r" {0,6}\d+(?:[\t→-]|: ?| {0,3}[|│] ?)|[^=\n:]{1,200}?[:-]\d+[:-]"
LINE_PREFIX = rf"(?:[^\s=]{{0,200}}[:-]|{NUMBERING}|[ +]|[<>] )?"
LINE_END = r"(?=[ \t]*+(?:[\r\n]|\Z|\\[nr])|[ \t]++(?:#|//|; ))"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def occurrences(needle: str, text: str) -> Iterator[int]:
    position = text.find(needle)
    while position >= 0:
        yield position
        position = text.find(needle, position + len(needle))


def distinct_words(text: str) -> str:
    """A text without most of its repeats, which is far quicker to look for many needles in."""
    # Piece by piece, since all the words of a large text at once take ten times its memory.
    pieces = compiled(r"(?s).{1,262144}\S*").finditer(text)
    return " ".join(" ".join(set(piece[0].split())) for piece in pieces)


def value_span(match: re.Match[str]) -> Span:
    """Where the value is in a match of `QUOTED`, `BARE`, or a pattern with at most one group."""
    groups = match.groupdict()
    if (quoted := groups.get("quoted")) is not None:
        start = match.start("quoted")
        return start, start + len(quoted.removesuffix("\\n").removesuffix("\\r"))
    return match.span("bare" if "bare" in groups else match.lastindex or 0)
