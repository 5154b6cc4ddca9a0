"""The last resort, for text that is still too long: cuts that say what they took."""

from collections.abc import Iterable
from itertools import accumulate, chain, takewhile

from dsh_ask.plugins.condense.rules.view import View, speaks_of_trouble

_MARKER_ROOM = 100
_BATCH = 100
# A smaller share shows little but a file's heading.
_USEFUL_SHARE = 300
_RANKED_SHARES = 16


def size_of(lines: list[str]) -> int:
    """In characters, with a line end for each."""
    return sum(map(len, lines)) + len(lines)


def fit(text: str, view: View, *, is_raw: bool) -> str:
    """Keep the start, the end, and what speaks of trouble in between."""
    if len(text) <= view.limit:
        return text
    room = max(view.limit - 3 * _MARKER_ROOM, 0)
    lines = [_clip(line, room // 4, view) for line in text.split("\n")]
    if size_of(lines) <= view.limit:
        return "\n".join(lines)
    start = _count_fitting(lines, room // 2)
    end = len(lines) - _count_fitting(reversed(lines), room // 4)
    middle = lines[start:end]
    alarms = [] if view.intent == "read" else _alarms(middle, room // 4)
    size = f"lines {start + 1}-{end}" if is_raw else f"{len(middle)} lines"
    if alarms:
        cut = [view.note(f"{size} omitted, except these {len(alarms)}"), *alarms, "[end of the omitted part]"]
    else:
        cut = [view.note(f"{size} omitted")]
    return "\n".join([*lines[:start], *cut, *lines[end:]])[: view.limit]


def _alarms(lines: list[str], room: int) -> list[str]:
    """The first distinct lines that speak of trouble. Most batches have none, and are passed over whole."""
    batches = (lines[at : at + _BATCH] for at in range(0, len(lines), _BATCH))
    suspects = chain.from_iterable(batch for batch in batches if speaks_of_trouble("\n".join(batch)))
    alarms: list[str] = []
    for line in filter(speaks_of_trouble, suspects):
        if line not in alarms:
            if (room := room - len(line) - 1) < 0:
                break
            alarms.append(line)
    return alarms


def share_between_files(files: list[list[str]], view: View, *, is_ranked: bool = False) -> list[list[str]]:
    """Cut the longest first, so that every file keeps its heading and a huge one hides no other.

    `is_ranked` says that the first matter most. If not all can be shown, those are, and `fit` cuts the rest.
    """
    sizes = sorted(map(size_of, files))
    room = view.limit * 9 // 10
    if sum(sizes) <= room:
        return files
    share = 0
    for done, size in enumerate(sizes):
        share = room // (len(sizes) - done)
        if size > share:
            break
        room -= size
    if is_ranked and share < _USEFUL_SHARE:
        share = view.limit // _RANKED_SHARES
    return [_first_lines(lines, share, view) for lines in files]


def _first_lines(lines: list[str], room: int, view: View) -> list[str]:
    if _count_fitting(lines, room) == len(lines):
        return lines
    lines = [lines[0], *(_clip(line, max(room // 4, 3 * _MARKER_ROOM), view) for line in lines[1:])]
    count = max(_count_fitting(lines, room - _MARKER_ROOM // 2), 1)
    return lines if count == len(lines) else [*lines[:count], view.omitted(len(lines) - count, "lines")]


def _count_fitting(lines: Iterable[str], room: int) -> int:
    return sum(1 for _ in takewhile(lambda total: total <= room, accumulate(len(line) + 1 for line in lines)))


def _clip(line: str, room: int, view: View) -> str:
    if len(line) < room or (half := (room - _MARKER_ROOM) // 2) <= 0:
        return line
    return line[:half] + view.omitted(len(line) - 2 * half, "characters") + line[-half:]
