"""`dsh-ask diff`."""

import os
import sys
from pathlib import Path

from dsh_ask.cli.arguments import Arguments, Command, Flag
from dsh_ask.cli.console import note
from dsh_ask.core.i18n import t

COMMAND = Command("diff", (Flag("session", value="ID"), Flag("stat")))

_COLOURS = {"+": "32", "-": "31", "@": "36"}
_MARKS = {"added": "A", "removed": "D", "changed": "M"}


def run(arguments: Arguments) -> int:
    from dsh_ask.cli.changes import last_done
    from dsh_ask.workspace.report import items_of

    if (change_set := last_done(arguments)) is None:
        note(t("diff.nothing"))
        return 0
    note(t("diff.heading", question=change_set.title))
    for item in items_of(change_set.changes(), Path.cwd(), change_set.journal):
        summary = f"{_MARKS[item.kind]} {item.name}"
        if "stat" in arguments:
            counts = f"+{item.count('+')} -{item.count('-')}" if item.diff else ""
            print("  ".join(filter(None, (summary, counts, item.note))))
            continue
        if item.note or not item.diff:
            _print(f"{summary}  {item.note}".rstrip(), "1")
        for number, line in enumerate(item.diff):
            _print(line, "1" if number < 2 else _COLOURS.get(line[0]))
    return 0


def _print(line: str, style: str | None) -> None:
    in_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(f"\x1b[{style}m{line}\x1b[0m" if in_colour and style else line)
