"""What `diff`, `undo` and `redo` share: which question they mean, and how its changes are told."""

import signal
from collections.abc import Iterator
from pathlib import Path

from dsh_ask.cli.arguments import Arguments
from dsh_ask.cli.console import note
from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.session.default import current_session
from dsh_ask.session.identity import terminal_identity
from dsh_ask.session.store import Store
from dsh_ask.workspace import undo
from dsh_ask.workspace.change_set import ChangeSet, Verb, recorded_change_sets
from dsh_ask.workspace.notes import UndoNote
from dsh_ask.workspace.report import short_name

_MOST_NAMED = 20


def last_done(arguments: Arguments) -> ChangeSet | None:
    """What `undo` would take back."""
    found = (each for each in _change_sets(arguments) if each.header.status in ("done", "undoing", "redoing"))
    # Only a question that was killed can have left a record of nothing.
    return next((each for each in found if each.header.size or each.changes()), None)


def last_undone(arguments: Arguments) -> ChangeSet | None:
    """What `redo` would bring back: the question that was undone last."""
    found = (each for each in _change_sets(arguments) if each.header.status not in ("done", "skipped"))
    return max(found, key=lambda each: each.header.turned, default=None)


def turn(change_set: ChangeSet, verb: Verb, arguments: Arguments, *, is_retry: bool = False) -> None:
    """Undo or redo, and tell the user and the model. Raises `AskError`, with nothing changed."""
    cwd, question = Path.cwd(), change_set.title
    # After a retry, the model no longer sees the answer that made these changes.
    notes = [] if is_retry else _notes_for(change_set, arguments)
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Stopping would leave half a tree.
    try:
        items = undo.turn(change_set, verb, cwd, notes, force="force" in arguments)
    except undo.Conflict as conflict:
        _note_some([t("undo.changed", path=short_name(path, cwd)) for path in conflict.changed])
        _note_some([t("undo.in_use", path=short_name(path, cwd)) for path in conflict.in_use])
        raise AskError("undo.refused" if verb == "undo" else "redo.refused", question=question) from None
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
    note(t("undo.done" if verb == "undo" else "redo.done", question=question))
    gone = "added" if verb == "undo" else "removed"
    _note_some(
        [t("undo.removed" if item.kind == gone else "undo.restored", path=item.name) for item in items]
    )
    for command in change_set.header.irreversible if verb == "undo" else ():
        note(t("undo.irreversible", command=command))


def _notes_for(change_set: ChangeSet, arguments: Arguments) -> list[UndoNote]:
    """The session that made the changes is told, and so is the one that goes on here."""
    sessions = filter(None, {change_set.header.origin.session, _chosen_session(arguments)})
    folders = (Store(Home()).find(session, Path.cwd()) for session in sessions)
    return [UndoNote(Home(), folder.name) for folder in folders if folder]


def _chosen_session(arguments: Arguments) -> str | None:
    return arguments.get("session") or current_session(Home(), Path.cwd())


def _change_sets(arguments: Arguments) -> Iterator[ChangeSet]:
    """The session's, newest first. Without `--session`, any asked in this tree from this terminal count."""
    session, cwd = _chosen_session(arguments), Path.cwd()
    folder = Store(Home()).find(session, cwd) if session else None
    terminal = None if "session" in arguments else terminal_identity()
    for change_set in recorded_change_sets(Home(), folder.name if folder else ""):
        origin = change_set.header.origin
        if origin.session == session or (
            origin.terminal == terminal and cwd.is_relative_to(change_set.tree.root)
        ):
            yield change_set


def _note_some(lines: list[str]) -> None:
    for line in lines[:_MOST_NAMED]:
        note(line)
    if len(lines) > _MOST_NAMED:
        note(t("undo.more", count=len(lines) - _MOST_NAMED))
