"""Search hits, with each file named once."""

import re
from itertools import groupby
from operator import itemgetter
from sys import intern

from dsh_ask.plugins.condense.rules.fitting import share_between_files
from dsh_ask.plugins.condense.rules.view import Verbatim, View

# A path has a letter, and an extension or a folder.
_PATH = r"((?:[A-Za-z]:)?(?=[^\s:]{0,300}?[./\\][A-Za-z_])[^\s:\"'(){}=]{1,300})"
_NUMBERED = re.compile(_PATH + r":\d+:")
_UNNUMBERED = re.compile(_PATH + r":(?!//)")
_DIAGNOSTIC = re.compile(r"\S+:\d+: \S")
_LINE_NUMBER = re.compile(r"([:-])\d+\1")
_FEWEST = 4


def group_by_file(lines: list[str], view: View) -> list[str]:
    pattern = _NUMBERED
    if view.intent == "search":
        pattern = _NUMBERED if any(map(_NUMBERED.match, lines)) else _UNNUMBERED
    elif not _is_all_hits(lines):
        return lines
    files = [
        _under_heading(path, [line for _, line in hits])
        for path, hits in groupby(zip(_paths(lines, pattern), lines, strict=True), itemgetter(0))
    ]
    result = [line for shown in share_between_files(files, view) for line in shown]
    return view.noted(lines, [Verbatim(line) for line in result], "hits grouped by file")


def _is_all_hits(lines: list[str]) -> bool:
    filled = list(filter(None, lines))
    if len(filled) < _FEWEST or not all(map(_NUMBERED.match, filled)):
        return False
    return sum(1 for line in filled if _DIAGNOSTIC.match(line)) < len(filled) / 2


def _paths(lines: list[str], pattern: re.Pattern[str]) -> list[str]:
    """The file of each line, or "". A context line, `path-12-text`, is told by the hit above or below it."""
    paths = [intern(found[1]) if (found := pattern.match(line)) else "" for line in lines]
    for order in (range(len(lines)), reversed(range(len(lines)))):
        near = ""
        for at in order:
            if near and near != paths[at] and _is_context(lines[at], near, paths[at]):
                paths[at] = near
            near = paths[at] or near
    for at in range(1, len(lines) - 1):
        if lines[at] == "--" and paths[at - 1] == paths[at + 1]:
            paths[at] = paths[at - 1]
    return paths


def _is_context(line: str, path: str, own_path: str) -> bool:
    """Context can hold what looks like a hit, and one file's name can start with another's."""
    return line.startswith(f"{path}-") and (not own_path or bool(_LINE_NUMBER.match(line, len(path))))


def _under_heading(path: str, lines: list[str]) -> list[str]:
    if not path or (len(lines) == 1 and len(lines[0]) < 300):
        return lines
    rests = [line.removeprefix(path) for line in lines]
    return [path, *(rest[1:] if _LINE_NUMBER.match(rest) else rest for rest in rests)]
