"""Failed tests. Those with the very same evidence are shown once, and the rest of them named and located."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from dsh_ask.plugins.condense.rules.diagnostics import GUTTER
from dsh_ask.plugins.condense.rules.frames import LIBRARY, frame_end
from dsh_ask.plugins.condense.rules.view import Verbatim, View, drop

_HEADING = re.compile(
    r"""
      _+\ (?!_\ )(?:ERROR\ at\ setup\ of\ )?(.+)\ _+  # pytest
    | (?:FAIL|ERROR):\ (\S+\ \(.+)                # unittest
    | ----\ (.+)\ stdout\ ----                    # cargo
    | \ \ ●\ (?!Console)(.+) | \ FAIL\ \ (.+)     # jest, vitest
    | \[ERROR\]\ (\S+)\ .*<<<\ (?:FAILURE|ERROR)! # Maven
    """,
    re.VERBOSE,
)
_SECTION = re.compile(r"={5,} |failures:$|(?:FAIL|PASS) \S|Test Suites: |Ran \d+ tests? ")
_END_OF_RUN = re.compile(r"=* ?\d+ failed\b|Test Suites: |Ran \d+ tests? |test result: ")
_WHERE = re.compile(r"\S+:\d+: ?\w*$|thread '.*panicked at \S+$")
_PLACE = re.compile(r'File "([^"]+)", line (\d+)|(?<![^\s(])([^\s():]++):(\d+)')
_DECORATION = re.compile(r"[-=_ ⎯^~]*+(?:\[\d+/\d+\]⎯)?$|note: run with `RUST_BACKTRACE")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_RECAP = re.compile(r"((?:FAILED|ERROR) [^\s:]+::(.+?))(?: - .*)?")
# Beyond this many causes, a failure loses the arguments and source above its failing line.
_MOST_IN_DETAIL = 8
_SOURCE_ABOVE = 3


class _FailedTest(Struct):
    """A test's report with the `others` that failed in the same way, or the output between two reports."""

    lines: list[str]
    places: set[str] = set()
    others: list[str] = []


def group_by_cause(lines: list[str], view: View) -> list[str]:
    pieces: list[_FailedTest] = []
    causes: dict[tuple[str, ...], _FailedTest] = {}
    names = set()
    for name, block in _blocks(lines):
        if not name:
            pieces.append(_FailedTest(block))
            if any(map(_END_OF_RUN.match, block)):
                causes = {}
            continue
        names.add(name)
        brief = _without_listings(block, detailed=False)
        evidence, places = _evidence(brief), _places(brief)
        if first := causes.get(evidence):
            first.others.append(" ".join([f"  {name}", *(at for at in places if at not in first.places)]))
            first.places.update(places)
        else:
            # Cases of one parametrised test would list the same function again.
            is_detailed = len(causes) < _MOST_IN_DETAIL and not (places and pieces[-1].places == set(places))
            shown = _without_listings(block, detailed=True) if is_detailed else brief
            cause = evidence or (name, str(len(pieces)))  # With no evidence, it is a cause of its own.
            pieces.append(causes.setdefault(cause, _FailedTest(shown, set(places))))
    result = [line for piece in pieces for line in _render(piece)]
    if result == lines:
        return lines
    omitted = len(lines) - sum(len(piece.lines) for piece in pieces)
    return [*_trim_recap(result, names, view), view.omitted(omitted, "lines of source and repeated errors")]


def _blocks(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each failure's lines with its test's name. The lines between failures come with an empty name."""
    name, start = "", 0
    for at, line in enumerate(lines):
        heading = _HEADING.fullmatch(line[:2000])
        if heading or (name and _SECTION.match(line)):
            yield name, lines[start:at]
            name, start = heading[heading.lastindex or 0] if heading else "", at
    yield name, lines[start:]


def _without_listings(block: list[str], *, detailed: bool) -> list[str]:
    """pytest prints each frame's arguments, then its function down to the failing line, which has a `>`."""
    last_error = _last_error(block)
    if not last_error:
        return block
    kept = block[:1]
    listing: list[str] = []
    for line in block[1:last_error]:
        if line.startswith(">") and detailed:
            arguments = [text for text in listing if not text.startswith(" ")]
            kept += arguments + [text for text in listing if text.startswith(" ")][-_SOURCE_ABOVE:]
        if line.startswith((">", "E ")) or not re.match(r"    |\w+ = |$", line):
            kept += [*([] if line.startswith(">") else listing), line]
            listing = []
        elif not _DECORATION.match(line):
            listing.append(line)
    return [line for line in (*kept, *listing, *block[last_error:]) if line and not line.startswith("_ _ ")]


def _last_error(block: list[str]) -> int:
    """Where pytest's trace ends and captured output may start. 0 for any other runner."""
    trace = takewhile(lambda line: not line.startswith("--"), block if block[0].startswith("_") else ())
    return max((at for at, line in enumerate(trace) if line.startswith("E  ")), default=0)


def _evidence(block: list[str]) -> tuple[str, ...]:
    """What a failure says, apart from where it happened and the source that it quotes."""
    said, at = [], 1
    listed_until = _last_error(block)
    while at < len(block):
        line, end = block[at], frame_end(block, at)
        is_source = (at < listed_until and line.startswith((">", "    "))) or GUTTER.match(line)
        if not (end or is_source or _WHERE.match(line) or _DECORATION.match(line)):
            said.append(_ADDRESS.sub("", line))
        at = end or at + 1
    return tuple(said)


def _places(block: list[str]) -> list[str]:
    """The outermost and innermost places in the project's own code."""
    frames = (line for at, line in enumerate(block) if _WHERE.match(line) or frame_end(block, at))
    found = list(filter(None, (_PLACE.search(line) for line in frames if not LIBRARY.search(line))))
    return list(dict.fromkeys(":".join(filter(None, place.groups())) for place in found[:1] + found[-1:]))


def _render(failure: _FailedTest) -> list[str]:
    if not failure.others:
        return failure.lines
    return [*failure.lines, f"The same error in {len(failure.others)} more:", *map(Verbatim, failure.others)]


def _trim_recap(lines: list[str], names: set[str], view: View) -> list[str]:
    """pytest ends by listing the failures again, with a cut-off message each."""
    recaps = {at: found for at, line in enumerate(lines) if (found := _RECAP.fullmatch(line[:2000]))}
    known = {at for at, found in recaps.items() if found[2].replace("::", ".") in names}
    lines = [recaps[at][1] if at in known else line for at, line in enumerate(lines)]
    # Only this list tells apart the tests of one name in several files.
    counts = Counter(found[2] for found in recaps.values())
    needless = {at for at in known if counts[recaps[at][2]] == 1}
    if len(needless) > _MOST_IN_DETAIL:
        return drop(lines, needless, view.omitted(len(needless), "lines naming the failures above"))
    return lines
