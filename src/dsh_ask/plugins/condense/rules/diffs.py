"""Unified diffs: which stay as they are unless they are too long for one result."""

import re

from dsh_ask.plugins.condense.rules.fitting import share_between_files
from dsh_ask.plugins.condense.rules.view import Verbatim, View

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_COMMIT = re.compile(r"(?:commit )?[0-9a-f]{7,64}\b")
_HEADER = re.compile(r"(?:index|---|\+\+\+|new|old mode|deleted|rename|copy|Binary|(?:dis)?similarity) ")


def protect(lines: list[str], view: View) -> list[str]:
    # Each file, and whatever lies between it and the next.
    files: list[list[str]] = []
    gaps: list[list[str]] = []
    end = 0
    for at, line in enumerate(lines):
        if at >= end and line.startswith(("--- ", "diff --")) and _starts_file(lines, at):
            gaps.append(lines[end:at])
            end = _file_end(lines, at + 1)
            files.append(lines[at:end])
    gaps.append(lines[end:])
    result = gaps[0]
    is_history = any(_COMMIT.match(line) for gap in gaps[1:-1] for line in gap)
    for shown, gap in zip(share_between_files(files, view, is_ranked=is_history), gaps[1:], strict=True):
        result += [*map(Verbatim, shown), *gap]
    return result


def _starts_file(lines: list[str], at: int) -> bool:
    if lines[at].startswith("--- "):
        return at + 2 < len(lines) and lines[at + 1].startswith("+++ ") and lines[at + 2].startswith("@@ ")
    return lines[at].startswith(("diff --git ", "diff --cc "))


def _file_end(lines: list[str], at: int) -> int:
    while at < len(lines) and _HEADER.match(lines[at]):
        at += 1
    while at < len(lines) and (hunk := _HUNK.match(lines[at])):
        at = _hunk_end(lines, at + 1, int(hunk[1] or 1), int(hunk[2] or 1))
    # The hunks of a merge have a column for each parent.
    if at < len(lines) and lines[at].startswith("@@@"):
        while at < len(lines) and lines[at].startswith(("@@@", " ", "+", "-", "\\")):
            at += 1
    return at


def _hunk_end(lines: list[str], at: int, old: int, new: int) -> int:
    """Count off the hunk's `old` and `new` lines, since a changed line can look like a header."""
    for end in range(at, len(lines)):
        sign = lines[end][:1] or " "
        if sign == "\\":  # "No newline at end of file" is not counted.
            continue
        if sign not in " +-" or (old <= 0 and new <= 0):
            return end
        old -= 0 if sign == "+" else 1
        new -= 0 if sign == "-" else 1
    return len(lines)
