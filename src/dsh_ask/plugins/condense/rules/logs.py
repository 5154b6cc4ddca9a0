"""Logs. Entries of one shape fold to their first and last, and whatever is rare among them stays."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, filterfalse, groupby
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
# A hash or a UUID, once its digits are zeros.
_HEX_ID = re.compile(rb"(?<![\w-])(?=[a-f]*0)[0a-f]{8}[0a-f-]*+(?![\w:])")
_HEX_ZEROS = bytes.maketrans(b"abcdef", b"0" * 6)

_SHORTEST_LOG = 100
_FEWEST_ALIKE = 8
_MOST_TROUBLES = 30
_MOST_CATEGORIES = 12
_MOST_RARE = 5
_OUTLIER_FACTOR = 2
_LONGEST = 2000
_PIECE = 2**16


class _Layout(Struct, gc=False):
    """What an entry's text tells whatever its digits are. Like entries have the same `words`."""

    length: int
    is_logged: bool
    is_bad: bool
    words: str
    values: tuple[slice, ...]
    # Where the first digit of each HTTP status is.
    statuses: tuple[int, ...]


# A line, with the trace under it if it has one: where it starts in the text, and its layout.
_Entry = tuple[int, _Layout]


class _Alike:
    """The entries of one shape. It keeps their places, since their texts would triple a log's memory."""

    def __init__(self) -> None:
        self.starts = array("q")
        self.layouts: list[_Layout] = []

    def column(self, text: str, field: int) -> list[str]:
        return [
            text[start + (value := layout.values[field]).start : start + value.stop]
            for start, layout in zip(self.starts, self.layouts, strict=True)
        ]


def is_log(text: str) -> bool:
    sample = text[:20_000].split("\n")[:200]
    return sum(map(_starts_entry, sample)) > len(sample) / 2


def fold_by_shape(lines: list[str], view: View) -> list[str]:
    """Only log entries, and never across another line, which may start another command's output."""
    if len(lines) < _SHORTEST_LOG or not any(map(_starts_entry, lines)):
        return lines
    return fold_log("\n".join([*lines, ""]), view)


def fold_log(text: str, view: View) -> list[str]:
    """`fold_by_shape`, for a text that has not been split."""
    result: list[str] = []
    for is_logged, run in groupby(_entries(text), lambda entry: entry[1].is_logged):
        if is_logged:
            result += _fold(text, run, view)
        else:
            result += (text[start : start + layout.length] for start, layout in run)
    return result


def fold_any_lines(lines: list[str], view: View) -> list[str]:
    """For text that would otherwise be cut by position."""
    text = "\n".join([*lines, ""])
    return _fold(text, _entries(text), view)


def _starts_entry(line: str) -> bool:
    return bool(_WITHOUT_LEVEL.match(line[:200]) or _LEVEL.search(line[:120]))


def _fold(text: str, entries: Iterator[_Entry], view: View) -> list[str]:
    shapes: defaultdict[tuple[str, bool], _Alike] = defaultdict(_Alike)
    for start, layout in entries:
        has_failed = bool(layout.statuses) and any(text[start + at] in "45" for at in layout.statuses)
        alike = shapes[layout.words, layout.is_bad or has_failed]
        alike.starts.append(start)
        alike.layouts.append(layout)
    shown: dict[int, str] = {}
    for (_, is_bad), alike in shapes.items():
        kept = _worth_showing(text, alike, is_bad=is_bad)
        for at in kept:
            start = alike.starts[at]
            shown[start] = text[start : start + alike.layouts[at].length]
        if hidden := len(alike.starts) - len(kept):
            shown[alike.starts[0]] += "\n" + view.omitted(hidden, "more like that")
    return [line for start in sorted(shown) for line in shown[start].split("\n")]


def _worth_showing(text: str, alike: _Alike, *, is_bad: bool) -> Collection[int]:
    """The indexes of the first, the last and the unusual entries, or of all if few would be hidden."""
    count = len(alike.starts)
    if count < _FEWEST_ALIKE:
        return range(count)
    kept = {0, count - 1}
    for field in range(len(alike.layouts[0].values)):
        kept |= _unusual(alike.column(text, field))
    if is_bad:
        kept.update(_first_troubles(text, alike))
    return kept if count - len(kept) >= _FEWEST_ALIKE // 2 else range(count)


def _first_troubles(text: str, alike: _Alike) -> Iterable[int]:
    """The index of the first entry with each set of values."""
    first: dict[str, int] = {}
    for at, (start, layout) in enumerate(zip(alike.starts, alike.layouts, strict=True)):
        entry = text[start : start + layout.length]
        first.setdefault(" ".join(entry[value] for value in layout.values), at)
        if len(first) == _MOST_TROUBLES:
            break
    return first.values()


def _entries(text: str) -> Iterator[_Entry]:
    """A log entry takes along the trace under it. Any other line stands alone."""
    layout_of = _layout_cache()
    lines = chain.from_iterable(_pieces(text))
    start, line = 0, next(lines, None)
    while line is not None:
        layout, end = layout_of(_outline(line)), start + len(line)
        above, line = line, next(lines, None)
        while layout.is_logged and line is not None and _continues(line, above):
            end += 1 + len(line)
            above, line = line, next(lines, None)
        yield start, layout if end - start == layout.length else layout_of(_outline(text[start:end]))
        start = end + 1


def _pieces(text: str) -> Iterator[list[str]]:
    """The lines of `text`, some at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        yield text[start:end].removesuffix("\n").split("\n")
        start = end


def _outline(text: str) -> bytes:
    """Bytes, since they translate ten times faster than a short string."""
    return text.encode("utf-8", "surrogatepass").translate(_ZEROS if len(text) < _LONGEST else None)


def _layout_cache() -> Callable[[bytes], _Layout]:
    """Most lines of a log differ from an earlier one only in numbers and ids, and are not parsed again."""

    @lru_cache(maxsize=4096)
    def layout_of(outline: bytes) -> _Layout:
        if len(outline) < _LONGEST:
            without_ids = _HEX_ID.sub(lambda found: found[0].translate(_HEX_ZEROS), outline)
            if without_ids != outline:
                return layout_of(without_ids)
        return _layout(outline.decode("utf-8", "surrogatepass"))

    return layout_of


def _layout(text: str) -> _Layout:
    is_logged = _starts_entry(text)
    statuses = tuple(found.start(1) for found in _STATUS.finditer(text)) if is_logged else ()
    # Blanks take the time's place, so that the values stay in theirs.
    message = _TIME.sub(lambda time: " " * len(time[0]), text, count=1) if is_logged else text
    parts = _VALUE.split(message) if len(text) < _LONGEST else [message]
    edges = list(accumulate(map(len, parts)))
    values = tuple(map(slice, edges[::2], edges[1::2]))
    return _Layout(len(text), is_logged, speaks_of_trouble(text), intern(repr(parts[::2])), values, statuses)


def _continues(line: str, above: str) -> bool:
    is_trace = line.startswith((" ", "\t", "Traceback ", "Caused by")) or above.startswith("    ")
    return is_trace and not _starts_entry(line)


def _unusual(column: list[str]) -> set[int]:
    """The indexes worth keeping: the first of each of a field's few values, and rare or extreme values."""
    distinct = set(column)
    words = set(filterfalse(_NUMBER.fullmatch, filterfalse(str.isdecimal, distinct)))
    unusual = _categories(column) if len(distinct) <= min(_MOST_CATEGORIES, len(column) / 4) else set()
    if len(distinct) > 2 * len(words):
        numbers = array("d", (float(value) if value.isdecimal() else _number(value) for value in column))
        others = _places(column, words)
        unusual.update(others[:_MOST_RARE], _outliers(numbers, len(numbers) - len(others)))
        # Fractions are measurements, such as a loss, whose best and worst matter.
        if not all(map(float.is_integer, numbers)):
            unusual.update(map(numbers.index, (min(n for n in numbers if n >= 0), max(numbers))))
    return unusual


def _number(value: str) -> float:
    """Without its unit, or -1 if it is no number."""
    return float(found[1]) if (found := _NUMBER.fullmatch(value)) else -1


def _categories(column: list[str]) -> set[int]:
    counts = Counter(column)
    rare = {value for value, count in counts.items() if count <= _MOST_RARE}
    return {*map(column.index, counts), *_places(column, rare)}


def _outliers(numbers: Sequence[float], count: int) -> list[int]:
    """`count` of `numbers` are real, and the others negative."""
    ranked = sorted(numbers, reverse=True)
    bar = _OUTLIER_FACTOR * max(ranked[min(_MOST_RARE, (count - 1) // 2)], 1)
    return [at for at, number in enumerate(numbers) if number > bar] if ranked[0] > bar else []


def _places(column: list[str], values: set[str]) -> list[int]:
    return [at for at, value in enumerate(column) if value in values] if values else []
