"""Logs. Entries of one shape fold to their first and last, and whatever is rare among them stays."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import accumulate, groupby
from sys import intern

from msgspec import Struct

from dsh_ask.plugins.condense.rules.view import View, speaks_of_trouble

_TIME = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d/\w{3}/\d{4}[: ]|\b[A-Z][a-z]{2} [ \d]\d |(?<![\d:]))"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?|^\[ *\d+\.\d+\]"
)
_LEVEL = re.compile(r"""\b(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b|\blevel"?[=:]""")
# A time alone does not make a log: a list of payments has times too. These are syslog's and a web server's.
_WITHOUT_LEVEL = re.compile(r"[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S+ \S+: |\S+ - \S+ \[\d\d/\w{3}/\d{4}")
_VALUE = re.compile(r"((?<==)[^\s,;&\"]++|(?<![\w.-])(?=[^\W\d]*+[\w.-]*?\d)[\w.-]++)")
_STATUS = re.compile(r"""(?:HTTP/[\d.]+"|\b[A-Z]{3,6} /\S*+|status\w*"?[=:]) ?(\d)\d\d\b""")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)[a-zA-Zµ]{0,3}")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)

_SHORTEST_LOG = 100
_FEWEST_ALIKE = 8
_MOST_TROUBLES = 30
_MOST_CATEGORIES = 12
_MOST_RARE = 5
_OUTLIER_FACTOR = 2
_LONGEST = 2000


class _Layout(Struct, gc=False):
    """What an entry's text tells whatever its digits are. Like entries have the same `words`."""

    is_logged: bool
    is_bad: bool
    words: str
    values: tuple[slice, ...]
    # Where the first digit of each HTTP status is.
    statuses: tuple[int, ...]


class _LogEntry(Struct, gc=False):
    """A line, with the trace under it if it has one."""

    text: str
    layout: _Layout
    is_shown: bool = True
    marker: str = ""


def is_log(text: str) -> bool:
    sample = text[:20_000].split("\n")[:200]
    return sum(map(_starts_entry, sample)) > len(sample) / 2


def fold_by_shape(lines: list[str], view: View) -> list[str]:
    """Only log entries, and never across another line, which may start another command's output."""
    if len(lines) < _SHORTEST_LOG:
        return lines
    result: list[str] = []
    for is_logged, run in groupby(_entries(lines), lambda entry: entry.layout.is_logged):
        entries = list(run)
        result += _fold(entries, view) if is_logged else (entry.text for entry in entries)
    return result


def fold_any_lines(lines: list[str], view: View) -> list[str]:
    """For text that would otherwise be cut by position."""
    return _fold(list(_entries(lines)), view)


def _starts_entry(line: str) -> bool:
    return bool(_WITHOUT_LEVEL.match(line[:200]) or _LEVEL.search(line[:120]))


def _fold(entries: list[_LogEntry], view: View) -> list[str]:
    alike: defaultdict[tuple[str, bool], list[_LogEntry]] = defaultdict(list)
    for entry in entries:
        layout = entry.layout
        has_failed = bool(layout.statuses) and any(entry.text[at] in "45" for at in layout.statuses)
        alike[layout.words, layout.is_bad or has_failed].append(entry)
    for (_, is_bad), members in alike.items():
        if len(members) >= _FEWEST_ALIKE:
            _fold_alike(members, view, is_bad=is_bad)
    result: list[str] = []
    for entry in entries:
        if entry.is_shown:
            result += entry.text.split("\n") + ([entry.marker] if entry.marker else [])
    return result


def _fold_alike(members: list[_LogEntry], view: View, *, is_bad: bool) -> None:
    """Hide all but the first, the last and the unusual ones, and put a marker under the first."""
    kept = {0, len(members) - 1}
    for field in range(len(members[0].layout.values)):
        kept |= _unusual([entry.text[entry.layout.values[field]] for entry in members])
    if is_bad:
        messages = [" ".join(entry.text[value] for value in entry.layout.values) for entry in members]
        kept.update(_first_of_each(messages)[:_MOST_TROUBLES])
    if (hidden := len(members) - len(kept)) >= _FEWEST_ALIKE // 2:
        members[0].marker = view.omitted(hidden, "more like that")
        for at, entry in enumerate(members):
            entry.is_shown = at in kept


def _entries(lines: list[str]) -> Iterator[_LogEntry]:
    """A log entry takes along the trace under it. Any other line stands alone."""
    # Most lines of a log differ from an earlier one only in their digits, and need not be parsed again.
    layout_of = lru_cache(maxsize=4096)(lambda outline: _layout(outline.decode(errors="surrogatepass")))
    at = 0
    while at < len(lines):
        start, text = at, lines[at]
        layout = layout_of(_outline(text))
        at += 1
        while layout.is_logged and at < len(lines) and _continues(lines[at], lines[at - 1]):
            at += 1
        if at > start + 1:
            text = "\n".join(lines[start:at])
            layout = layout_of(_outline(text))
        yield _LogEntry(text, layout)


def _outline(text: str) -> bytes:
    """Bytes, since they translate ten times faster than a short string."""
    return text.encode(errors="surrogatepass").translate(_ZEROS if len(text) < _LONGEST else None)


def _layout(text: str) -> _Layout:
    is_logged = _starts_entry(text)
    statuses = tuple(found.start(1) for found in _STATUS.finditer(text)) if is_logged else ()
    # Blanks take the time's place, so that the values stay in theirs.
    message = _TIME.sub(lambda time: " " * len(time[0]), text, count=1) if is_logged else text
    parts = _VALUE.split(message) if len(text) < _LONGEST else [message]
    edges = list(accumulate(map(len, parts)))
    values = tuple(map(slice, edges[::2], edges[1::2]))
    return _Layout(is_logged, speaks_of_trouble(text), intern(repr(parts[::2])), values, statuses)


def _continues(line: str, above: str) -> bool:
    is_trace = line.startswith((" ", "\t", "Traceback ", "Caused by")) or above.startswith("    ")
    return is_trace and not _starts_entry(line)


def _unusual(column: list[str]) -> set[int]:
    """The indexes worth keeping: the first of each of a field's few values, and rare or extreme values."""
    distinct = len(set(column))
    unusual = _categories(column) if distinct <= min(_MOST_CATEGORIES, len(column) / 4) else set()
    numbers = array("d", (float(found[1]) if found else -1 for found in map(_NUMBER.fullmatch, column)))
    others = [at for at, number in enumerate(numbers) if number < 0]
    if distinct > 2 * len({column[at] for at in others}):
        unusual.update(others[:_MOST_RARE], _outliers(numbers, len(numbers) - len(others)))
        # Fractions are measurements, such as a loss, whose best and worst matter.
        if not all(map(float.is_integer, numbers)):
            unusual.update(map(numbers.index, (min(n for n in numbers if n >= 0), max(numbers))))
    return unusual


def _categories(column: list[str]) -> set[int]:
    counts = Counter(column)
    rare = {value for value, count in counts.items() if count <= _MOST_RARE}
    return {*map(column.index, counts), *_places(column, rare)}


def _outliers(numbers: Sequence[float], count: int) -> list[int]:
    """`count` of `numbers` are real, and the others negative."""
    top = nlargest(min(_MOST_RARE, (count - 1) // 2) + 1, numbers)
    bar = _OUTLIER_FACTOR * max(top[-1], 1)
    return [at for at, number in enumerate(numbers) if number > bar] if top[0] > bar else []


def _places(column: list[str], values: set[str]) -> list[int]:
    return [at for at, value in enumerate(column) if value in values] if values else []


def _first_of_each(values: Sequence[str]) -> list[int]:
    first: dict[str, int] = {}
    for at, value in enumerate(values):
        first.setdefault(value, at)
    return list(first.values())
