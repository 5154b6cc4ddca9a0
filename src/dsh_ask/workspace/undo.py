"""Undo and redo of a change set, and the rollback of one step."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from dsh_ask.core.errors import AskError
from dsh_ask.core.lock import try_lock
from dsh_ask.safety.recorder import has_same_content, is_being_written, objects_folder
from dsh_ask.workspace.change_set import Changes, ChangeSet, Status, Verb
from dsh_ask.workspace.history import Change, Journal, State, looks_alike, states_now
from dsh_ask.workspace.notes import UndoNote
from dsh_ask.workspace.report import ReportEntry, items_of, short_name
from dsh_ask.workspace.restore import Move, Restorer, can_give_owner, moves_of

_TEXT_SAMPLE = 8192


class Conflict(Exception):
    """These paths have changed since, or another program is writing them. Nothing was changed."""

    def __init__(self, changed: list[str], in_use: list[str]) -> None:
        self.changed = changed
        self.in_use = in_use


def turn(
    change_set: ChangeSet, verb: Verb, cwd: Path, notes: Iterable[UndoNote], *, force: bool
) -> list[ReportEntry]:
    """Undo or redo, and write that in each note. Return the change set's files, named from `cwd`.

    Raises `Conflict` or `AskError`, with nothing changed.
    """
    try:
        changes = _restore(change_set, verb, force=force)
    except OSError as problem:
        path = short_name(str(problem.filename or change_set.folder), cwd)
        raise AskError("undo.failed", path=path, cause=problem.strerror) from None
    items = list(items_of(changes, cwd))
    for note in notes:
        note.add(verb, change_set.title, items, cwd)
    return items


def roll_back(journal: Journal, step: str) -> bool:
    """Take back a step that has ended, as if it had never run. False, with nothing changed, if it cannot."""
    changes = journal.changes(step)
    moves = moves_of(changes, backwards=True)
    if any(change.is_mixed for change in changes) or _strays(journal, moves, is_resumed=False):
        return False
    restorer = Restorer(journal, moves, is_source=lambda path: False)
    try:
        restorer.prepare()
        restorer.run()
    except OSError:
        return False
    finally:
        restorer.release_links()
    with suppress(OSError):
        journal.void(step)
    return True


def _restore(change_set: ChangeSet, verb: Verb, *, force: bool) -> Changes:
    header, journal, backwards = change_set.header, change_set.journal, verb == "undo"
    with _locked(change_set):
        changes, earlier = change_set.changes(), header.status
        if header.irreversible and earlier == "done":
            changes.all = _recorded_in_full(journal, changes.all)
        moves = moves_of(changes.all, backwards=backwards)
        is_resumed = earlier in ("undoing", "redoing")
        strays = _strays(journal, moves, is_resumed=is_resumed)
        mixed = {change.path for change in changes.all if change.is_mixed}
        adopted = set(map(os.fsdecode, header.adopted.get(verb, ())))
        users = mixed | strays.keys() | (set() if is_resumed else adopted)
        files = (move.path for move in moves if move.start and move.start.is_file)
        in_use = list(filter(is_being_written, files))
        if (users or in_use) and not force:
            raise Conflict(sorted(users), in_use)
        header.adopted[verb] = sorted(map(os.fsencode, users | adopted))
        if strays:
            _adopt(journal, changes.all, strays, backwards)
            moves = moves_of(changes.all, backwards=backwards)
        # This also fixes what a crash left open, before the files stop telling it.
        journal.replace(changes.all)
        restorer = Restorer(journal, moves, _source_test(journal, changes))
        change_set.mark_turned()
        try:
            restorer.prepare()
            _set_status(change_set, "undoing" if backwards else "redoing")
            restorer.run()
        except OSError:
            with suppress(OSError):
                _set_status(change_set, earlier)
                restorer.release_links()
            raise
        header.size += sum(
            move.start.size for move in moves if move.start and move.start.is_file and backwards
        )
        _set_status(change_set, "undone" if backwards else "done")
        restorer.release_links()
    return changes


def _recorded_in_full(journal: Journal, changes: list[Change]) -> list[Change]:
    """Without those whose old content the user chose to let go."""
    moved = {change.after.content_name for change in changes if change.after}

    def is_kept(state: State | None) -> bool:
        return (
            not (state and state.is_file) or state.content_name in moved or bool(journal.find_content(state))
        )

    return [change for change in changes if is_kept(change.before)]


def _strays(journal: Journal, moves: list[Move], *, is_resumed: bool) -> dict[str, State | None]:
    """The paths that are at neither end of their move, and their states."""
    strays = {}
    for move, found in zip(moves, states_now(move.path for move in moves).values(), strict=True):
        if looks_alike(found, move.start) or objects_folder(move.path):  # An object's name is its content.
            continue
        if found and move.start and not can_give_owner(move.start):  # So it came back as ours.
            found = replace(found, user=move.start.user, group=move.start.group)
        is_half_made = is_resumed and (found is None or found.is_folder)
        if journal.is_same(move.path, move.start, found) or _was_given_back(journal, move, found):
            continue
        is_done = is_resumed and (looks_alike(found, move.end) or journal.is_same(move.path, move.end, found))
        if not (is_half_made or is_done):
            strays[move.path] = found
    return strays


def _was_given_back(journal: Journal, move: Move, found: State | None) -> bool:
    """Undoing another question gives a file back with a new time. That question's journal has the proof."""
    state = move.start
    if not (state and found and state.is_file and (state.mode, state.size) == (found.mode, found.size)):
        return False
    copies = journal.folder.parent.parent.glob(f"*/*/*_{state.time}_{state.size}")
    return not journal.find_content(state) and any(has_same_content(str(each), move.path) for each in copies)


def _adopt(journal: Journal, changes: list[Change], strays: dict[str, State | None], backwards: bool) -> None:
    """Put the user's versions on the side that is being left, so that turning again brings them back."""
    left, reached = ("after", "before") if backwards else ("before", "after")
    successors: dict[str, State | None] = {}
    for change in changes:
        if change.path in strays:
            expected, found = getattr(change, left), strays[change.path]
            if expected and expected.is_file and not journal.find_content(expected):
                successors[expected.content_name] = found if found and found.is_file else None
            setattr(change, left, found)
    # A file that was only moved has no saved content, so it goes back as the user has left it.
    for change in changes:
        if (wanted := getattr(change, reached)) and wanted.content_name in successors:
            setattr(change, reached, successors[wanted.content_name])


def _source_test(journal: Journal, changes: Changes) -> Callable[[str], bool]:
    """What was built keeps its old time, or it would pass for newer than its sources."""

    def is_source(path: str) -> bool:
        if path in changes.generated:
            return False
        for state in filter(None, (by_path[path].before, by_path[path].after)):
            with suppress(OSError), open(journal.saved(state), "rb") as file:
                return b"\0" not in (start := file.read(_TEXT_SAMPLE)) or start[:2] in (
                    b"\xff\xfe",
                    b"\xfe\xff",
                )
        return False

    by_path = {change.path: change for change in changes.all}
    return is_source


def _set_status(change_set: ChangeSet, status: Status) -> None:
    change_set.header.status = status
    change_set.save(durable=True)


@contextmanager
def _locked(change_set: ChangeSet) -> Iterator[None]:
    if (lock := try_lock(change_set.lock)) is None:
        raise AskError("undo.running")
    try:
        yield
    finally:
        lock.release()
