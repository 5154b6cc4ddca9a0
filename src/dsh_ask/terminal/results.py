"""What is shown of a finished call: the start of its diff, or why it failed."""

import re
from itertools import groupby
from os.path import commonprefix
from textwrap import dedent

from dsh_ask.core.events import ToolFinished
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.terminal.cells import clip, clip_start, width, wrap
from dsh_ask.terminal.styles import Style
from dsh_ask.workspace.diffs import visible

_MOST_DIFF_ROWS = 8
# So that a long removal leaves room for what replaces it.
_MOST_IN_A_RUN = 4
_CELLS_OF_CHANGE = 12
_ROLES = {"+": "added", "-": "removed"}


def result_rows(call: ToolFinished, style: Style, cells: int, here: str) -> list[str]:
    """`here` is the start of the paths in the working directory."""
    if call.details.halt == "stopped":
        return [style.paint(t("terminal.call_stopped"), "status")]
    if call.is_error:
        reason = call.details.stop_reason or call.text.strip().partition("\n")[0]
        reason = one_line(reason[: cells * 8])
        reason = re.sub(rf"(?<!\S){re.escape(here)}(?=\S)", "", reason)
        rows = wrap(clip(reason, cells * 3 // 2), cells)
        return [style.paint(row, "failure") for row in rows]
    if call.details.exit_code:
        return [style.paint(t("terminal.exit_code", code=call.details.exit_code), "failure")]
    if call.details.timed_out:
        return [style.paint(t("terminal.timed_out"), "status")]
    return _diff_rows(call.details.diff.split("\n")[2:], style, cells)


def _diff_rows(diff: list[str], style: Style, cells: int) -> list[str]:
    """Changed lines only, without the indentation that they share."""
    runs = [list(run) for sign, run in groupby(diff, lambda line: line[:1]) if sign in _ROLES]
    shown = changed = [line for run in runs for line in run]
    if len(changed) > _MOST_DIFF_ROWS:
        starts = ([line for line in run if line[1:].strip()][:_MOST_IN_A_RUN] for run in runs)
        shown = [line for start in starts for line in start][:_MOST_DIFF_ROWS]
    texts = dedent("\n".join(visible(line[1 : cells * 8]).expandtabs(4) for line in shown)).split("\n")
    signed = [(line[0], text) for line, text in zip(shown, texts, strict=False)]
    rows = []
    for sign, text in signed:
        part = _from_the_change(text, [other for its_sign, other in signed if its_sign != sign], cells - 2)
        rows.append(style.paint(clip(f"{sign} {part}".rstrip(), cells), _ROLES[sign]))
    if left_out := len(changed) - len(shown):
        is_whole = not any(line.startswith("[... ") for line in diff)  # A huge diff has lost its middle.
        count = str(left_out) if is_whole else f"{left_out}+"
        rows.append(style.paint(t("terminal.more_lines", count=count), "status"))
    return rows


def _from_the_change(text: str, counterparts: list[str], cells: int) -> str:
    """Drop the start of a long line, if cutting its end would hide how it differs from its counterpart."""
    shared = max((commonprefix([text, other]) for other in counterparts), key=len, default="")  # noqa: RUF071
    if width(shared) < cells - _CELLS_OF_CHANGE:
        return text
    return clip_start(shared, cells // 2) + text[len(shared) :]
