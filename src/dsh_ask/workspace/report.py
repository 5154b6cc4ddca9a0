"""A change set for people to read: sources whole, and generated trees in a line each."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dsh_ask.core.i18n import t
from dsh_ask.core.text import decode
from dsh_ask.workspace.access import LARGEST_FILE
from dsh_ask.workspace.change_set import Changes
from dsh_ask.workspace.diffs import unified_diff, visible
from dsh_ask.workspace.history import Change, Journal, State

Kind = Literal["added", "removed", "changed"]


class ReportEntry(Struct):
    """One source file or generated tree. `diff` is unmasked. `note` adds what a diff cannot show."""

    name: str
    kind: Kind
    diff: list[str] = []
    note: str = ""

    def count(self, sign: Literal["+", "-"]) -> int:
        return sum(line.startswith(sign) for line in self.diff[2:])


def items_of(changes: Changes, cwd: Path, journal: Journal | None = None) -> Iterator[ReportEntry]:
    """Names are relative to `cwd` and safe to print. Without `journal`, sources have no diff or note."""
    for change in changes.sources:
        item = ReportEntry(short_name(change.path, cwd) + (os.sep if change.is_folder else ""), _kind(change))
        if journal and not change.is_folder:
            _describe(item, change, journal, changes)
        yield item
    for top, inside in changes.trees.items():
        kinds = [_kind(change) for change in inside if not change.is_folder]
        counts = [_count(kind, kinds.count(kind)) for kind in sorted(set(kinds))]
        whole = [_kind(change) for change in inside if change.path == top]
        yield ReportEntry(
            short_name(top, cwd) + os.sep, whole[0] if whole else "changed", note=", ".join(counts)
        )


def short_name(path: str, cwd: Path) -> str:
    return visible(path.removeprefix(os.path.join(cwd, "")))


def _kind(change: Change) -> Kind:
    return "added" if change.before is None else "removed" if change.after is None else "changed"


def _count(kind: Kind, count: int) -> str:
    return t(f"diff.count_{kind}", count=count)


def _describe(item: ReportEntry, change: Change, journal: Journal, changes: Changes) -> None:
    before, after = change.before, change.after
    if before and after and stat.S_IMODE(before.mode) != stat.S_IMODE(after.mode):
        item.note = t("diff.mode", old=f"{stat.S_IMODE(before.mode):o}", new=f"{stat.S_IMODE(after.mode):o}")
    if twin := changes.moves.get(change.path):
        key = "diff.moved_from" if before is None else "diff.moved_to"
        item.note = t(key, path=visible(os.path.relpath(twin, os.path.dirname(change.path))))
        return
    old, new = (_text(journal, change.path, state) for state in (before, after))
    if old is None or new is None:
        item.note = t("diff.not_shown")
    elif old != new or not (before and after):
        item.diff = unified_diff(item.name, old if before else None, new if after else None)


def _text(journal: Journal, path: str, state: State | None) -> str | None:
    """`None` if it is binary, too large, or was not kept."""
    if state is None or not state.is_file:
        return f"-> {state.link}\n" if state and state.link else ""
    found = journal.find_content(state, path) if state.size <= LARGEST_FILE else None
    decoded = decode(Path(found).read_bytes()) if found else None
    return decoded.text if decoded else None
