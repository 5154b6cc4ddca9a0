"""What a session's questions changed in the user's files, and taking that back."""

import os
from itertools import islice
from pathlib import Path

from msgspec import Struct

from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.session.store import Store
from dsh_ask.session.transcript import QuestionItem, Transcript
from dsh_ask.workspace import undo
from dsh_ask.workspace.change_set import ChangeSet, Status, Verb, recorded_change_sets
from dsh_ask.workspace.notes import UndoNote
from dsh_ask.workspace.report import Kind, ReportEntry, items_of, short_name

_MOST_FILES = 100
_MOST_LINES = 2000


class Record(Struct):
    """One question's change set."""

    id: str
    status: Status
    # The index of the question's last item, once its turn has ended.
    after: int | None


class ChangedFile(Struct):
    """A file or generated tree. `diff` has no file names, and is cut after `_MOST_LINES`."""

    name: str
    kind: Kind
    note: str
    diff: list[str]
    added: int
    removed: int
    is_cut: bool


class Contents(Struct):
    """The first files of a change set, how many it has, and the commands that undo cannot take back."""

    files: list[ChangedFile]
    count: int
    irreversible: list[str]


class SessionChanges:
    """The change sets of one session. Each method may raise `AskError` or `OSError`."""

    def __init__(self, home: Home, session: str) -> None:
        folder = Store(home).find(session)
        self._home = home
        self._session = session
        self._folder_name = folder.name if folder else ""

    def stamp(self) -> object:
        """Changes whenever a change set does, as by `dsh-ask undo`."""
        folder = self._home.session_data("undo") / self._folder_name
        return {each.stat().st_mtime_ns for each in os.scandir(folder)}

    def records(self, transcript: Transcript) -> list[Record]:
        """Oldest first."""
        return [
            Record(each.folder.name, each.header.status, transcript.endings.get(_message(each, transcript)))
            for each in reversed(self._change_sets())
        ]

    def contents(self, record: str) -> Contents:
        change_set = self._find(record)
        changes, root = change_set.changes(), _root(change_set)
        files = [_file(item) for item in islice(items_of(changes, root, change_set.journal), _MOST_FILES)]
        return Contents(files, len(changes.sources) + len(changes.trees), change_set.header.irreversible)

    def turn(self, record: str, verb: Verb, *, force: bool) -> list[str]:
        """Undo or redo, and tell the model. Return the files that stood in the way, if any."""
        change_set = self._find(record)
        header, root = change_set.header, _root(change_set)
        if header.status in (("undone",) if verb == "undo" else ("done", "skipped")):
            return []  # Another tab or a terminal was first.
        try:
            undo.turn(change_set, verb, root, [UndoNote(self._home, self._folder_name)], force=force)
        except undo.Conflict as conflict:
            return [short_name(path, root) for path in sorted({*conflict.changed, *conflict.in_use})]
        return []

    def _change_sets(self) -> list[ChangeSet]:
        recorded = recorded_change_sets(self._home, self._folder_name)
        return [each for each in recorded if each.header.origin.session == self._session]

    def _find(self, record: str) -> ChangeSet:
        for change_set in self._change_sets():
            if change_set.folder.name == record:
                return change_set
        raise AskError("web.no_record")


def _message(change_set: ChangeSet, transcript: Transcript) -> str:
    """The id of its question. A record from an earlier release has only its time to go by."""
    began = int(change_set.folder.name) // 1_000_000
    earlier = (
        item.message.id
        for item in reversed(transcript.items)
        if isinstance(item, QuestionItem) and item.time <= began and item.message.id in transcript.endings
    )
    return change_set.header.origin.message or next(earlier, "")


def _root(change_set: ChangeSet) -> Path:
    return Path(change_set.tree.root)


def _file(item: ReportEntry) -> ChangedFile:
    lines = item.diff[2:]
    counts = item.count("+"), item.count("-")
    return ChangedFile(
        item.name, item.kind, item.note, lines[:_MOST_LINES], *counts, len(lines) > _MOST_LINES
    )
