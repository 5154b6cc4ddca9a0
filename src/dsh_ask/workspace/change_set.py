"""What one question changed: a journal in `ask/undo/SESSION/NUMBER/`, with `question.json` beside its log."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.i18n import t
from dsh_ask.core.paths import write_private
from dsh_ask.workspace.history import Change, Journal, is_git_index
from dsh_ask.workspace.tree import Tree

KEPT_SECONDS = 30 * 24 * 3600
_KEPT_QUESTIONS = 500
_KEPT_BYTES = 4 << 30
# Neither their size nor a wrong clock removes the newest records.
_ALWAYS_KEPT = 20
_FRESH_SECONDS = 24 * 3600
_MOST_REMOVED_HERE = 1000
_HEADER = "question.json"
_NUMBERED = "[0-9]" * 20

# `undoing` and `redoing` last only if they were interrupted. `skipped` changes stay, and are passed over.
Status = Literal["done", "undoing", "undone", "redoing", "skipped"]
Verb = Literal["undo", "redo"]


class Origin(Struct):
    """Which question it was, and where it was asked."""

    session: str
    # As bytes, since a name need not be valid text.
    workspace: bytes
    # Empty for a question that no terminal asked.
    terminal: str
    question: str = ""
    # The id of the question's message in the session's log.
    message: str = ""


class ChangeSetHeader(Struct):
    """All about a change set but its changes."""

    origin: Origin
    status: Status = "done"
    # The approved commands whose effects are not all in the journal.
    irreversible: list[str] = []
    # The bytes that it takes, once its question has ended.
    size: int = 0
    # Highest in the change set that was undone or redone last.
    turned: int = 0
    # The user's own versions that a forced undo or redo took in, by the verb that would remove them again.
    adopted: dict[Verb, list[bytes]] = {}


class ChangeSet:
    """One question's journal and header."""

    def __init__(self, folder: Path, header: ChangeSetHeader) -> None:
        self.folder = folder
        self.header = header
        self.journal = Journal(folder)
        # Held by the question while it runs, and by an undo.
        self.lock = folder / "lock"

    @classmethod
    def begin(cls, home: Home, session_folder: str, origin: Origin) -> "ChangeSet":
        """Raises `OSError`."""
        root = home.session_data("undo")
        folders = _folders(root)
        # The number is the time, unless the clock has been set back.
        number = max(time.time_ns(), int(folders[0].name) + 1 if folders else 0)
        _expire(folders)
        change_set = cls(root / session_folder / f"{number:020}", ChangeSetHeader(origin))
        change_set.save()
        return change_set

    @property
    def title(self) -> str:
        return self.header.origin.question or t("undo.untitled")

    @cached_property
    def tree(self) -> Tree:
        return Tree(Path(os.fsdecode(self.header.origin.workspace)))

    def changes(self, step: str | None = None) -> "Changes":
        """Raises `DamagedRecord`."""
        try:
            return Changes(self.journal, self.tree, step)
        except (ValueError, TypeError, IndexError):
            raise DamagedRecord(self.folder) from None

    def mark_turned(self) -> None:
        """Rank it after every other. This counts instead of reading the clock, which can be set back."""
        for folder in _folders(self.folder.parent.parent):
            with suppress(OSError, msgspec.DecodeError):
                self.header.turned = max(self.header.turned, _header(folder).turned + 1)

    def save(self, *, durable: bool = False) -> None:
        """`durable` waits for the disk, which after a build has much else to write first."""
        write_private(self.folder / _HEADER, msgspec.json.encode(self.header), durable=durable)

    def remove(self) -> None:
        _remove(self.folder)


class Changes:
    """The net changes of a question or a step, sorted into sources and generated trees."""

    def __init__(self, journal: Journal, tree: Tree, step: str | None) -> None:
        # With those that only have a new time.
        self.touched = changes = journal.changes(step)
        whole = {each.path for each in changes if each.is_folder and not (each.before and each.after)}
        # The top of its generated tree, for each path that is in one.
        self.generated = tree.generated([each.path for each in changes], whole)
        self.all = [
            each
            for each in changes
            if (each.path in self.generated and not is_git_index(each.path))
            or not journal.is_same(each.path, each.before, each.after)
        ]

    def __bool__(self) -> bool:
        return bool(self.all)

    @property
    def sources(self) -> list[Change]:
        """By path. A folder is left out, unless its coming or going is all that there is to tell."""
        sources = [each for each in self.all if each.path not in self.generated]
        parents = {os.path.dirname(each.path) for each in self.all} if sources else ()
        return sorted(
            (each for each in sources if not (each.is_folder and each.path in parents)),
            key=lambda each: each.path,
        )

    @cached_property
    def moves(self) -> dict[str, str]:
        """The other end of each file that was only renamed, both ways."""
        gone = {each.before.content_name: each.path for each in self.all if each.before and not each.after}
        came = {each.after.content_name: each.path for each in self.all if each.after and not each.before}
        pairs = {gone[name]: came[name] for name in gone.keys() & came.keys()}
        return pairs | {new: old for old, new in pairs.items()}

    @property
    def trees(self) -> dict[str, list[Change]]:
        """The changes in each generated tree."""
        trees: dict[str, list[Change]] = {}
        for change in self.all:
            if top := self.generated.get(change.path):
                trees.setdefault(top, []).append(change)
        return dict(sorted(trees.items()))


class DamagedRecord(AskError):
    """A change set that cannot be read."""

    def __init__(self, folder: Path) -> None:
        super().__init__("undo.damaged", path=folder)
        self.folder = folder


def recorded_change_sets(home: Home, session_folder: str = "") -> Iterator[ChangeSet]:
    """Newest first. A damaged one is passed over, but raises `DamagedRecord` if it is of this session."""
    for folder in _folders(home.session_data("undo")):
        try:
            if (folder / "turn.json").exists():
                from dsh_ask.workspace.migration import migrate

                migrate(folder)
            yield ChangeSet(folder, _header(folder))
        except FileNotFoundError:  # It is just being made or removed.
            continue
        except (msgspec.DecodeError, OSError):
            if folder.parent.name == session_folder:
                raise DamagedRecord(folder) from None


def _folders(root: Path) -> list[Path]:
    return sorted(root.glob(f"*/{_NUMBERED}"), key=lambda folder: folder.name, reverse=True)


def _header(folder: Path) -> ChangeSetHeader:
    return msgspec.json.decode((folder / _HEADER).read_bytes(), type=ChangeSetHeader)


def _expire(folders: list[Path]) -> None:
    size = 0
    for count, folder in enumerate(folders, 1):
        age = time.time() - int(folder.name) / 10**9
        with suppress(OSError, msgspec.DecodeError):
            size += _header(folder).size
        is_old = count > _ALWAYS_KEPT and (age > KEPT_SECONDS or count >= _KEPT_QUESTIONS)
        if is_old or (count > 1 and size > _KEPT_BYTES and age > _FRESH_SECONDS):
            _remove(folder)


def _remove(folder: Path) -> None:
    """A large one is moved aside and left to `rm`, so that nobody waits for it."""
    with suppress(OSError):
        if os.name == "posix" and len(os.listdir(folder)) > _MOST_REMOVED_HERE:
            from subprocess import DEVNULL, Popen

            folder.rename(folder.parent.parent / f".{folder.name}.old")
            old = folder.parent.parent.glob(".*.old")  # With any that an earlier `rm` did not finish.
            Popen(["rm", "-rf", *old], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # The session has other records.
        folder.parent.rmdir()
