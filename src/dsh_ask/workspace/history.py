"""Reading a journal, as `safety.recorder` writes it: from its records to the net change of each path."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from sys import intern

from msgspec import Struct

from dsh_ask.core.paths import write_private
from dsh_ask.safety.recorder import (
    AFTER,
    BEFORE,
    LOG,
    VOID,
    content_name,
    has_same_content,
    objects_folder,
    record,
    statuses,
)

# After a crash, a file that is newer than the log by more than this may have been changed by the user.
_CRASH_SLACK_NS = 5 * 10**9
_PIECE = 2**18


class State(Struct, frozen=True, gc=False):
    """A file, folder or link at one moment. `None` stands for nothing at all."""

    mode: int
    size: int
    time: int
    inode: int
    user: int
    group: int
    link: str

    @classmethod
    def parse(cls, text: str) -> "State | None":
        """From the last two fields of a record."""
        numbers, _, link = text.partition("\0/")
        return cls(*map(int, numbers.split()), link) if numbers else None  # type: ignore[call-arg, arg-type]

    @classmethod
    def of(cls, path: str, status: os.stat_result | None) -> "State | None":
        if status is None:
            return None
        link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else ""
        return cls(
            status.st_mode,
            status.st_size,
            status.st_mtime_ns,
            status.st_ino,
            status.st_uid,
            status.st_gid,
            link,
        )

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def content_name(self) -> str:
        return content_name(self.inode, self.time, self.size)

    @property
    def text(self) -> str:
        return f"{self.mode} {self.size} {self.time} {self.inode} {self.user} {self.group}"


class Change(Struct, gc=False):
    """What the steps together did to one path."""

    path: str
    before: State | None
    after: State | None = None
    # The user changed it too, between two steps or after a crash. `before` is the user's, if that is known.
    is_mixed: bool = False
    unsettled_steps: int = 0

    @property
    def is_folder(self) -> bool:
        return (not self.before or self.before.is_folder) and (not self.after or self.after.is_folder)


def looks_alike(one: State | None, other: State | None) -> bool:
    """Whether two states are the same, going by a file's size and time alone."""
    if one is None or other is None:
        return one is other
    if (one.mode, one.link, one.user, one.group) != (other.mode, other.link, other.user, other.group):
        return False
    return not one.is_file or (one.size, one.time) == (other.size, other.time)


def states_now(paths: Iterable[str]) -> dict[str, State | None]:
    return {path: State.of(path, status) for path, status in statuses(paths)}


class Journal:
    """The log and the saved contents in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Each is a kind, a step, a path and a state, which is parsed only if it matters.
        self._records: list[tuple[str, str, str, str]] = []
        self._void: set[str] = set()
        self._read_to = 0

    def changes(self, step: str | None = None) -> list[Change]:
        """Of one step, or of all. A path that is back as it was, and an object new to git, is left out."""
        changes: dict[str, Change] = {}
        for path, records in self._by_path(step).items():
            if change := self._compose(path, records):
                changes[path] = change
        self._settle([change for change in changes.values() if change.unsettled_steps > 0])
        return [
            change
            for change in changes.values()
            if not _is_untouched(change) and (change.before or not _is_shared_object(change.path, changes))
        ]

    def replace(self, changes: Iterable[Change], *, durable: bool = True) -> None:
        """Make these the whole log."""
        self._records, self._read_to = [], 0
        log = BytesIO()
        for change in changes:
            for kind, state in ((BEFORE, change.before), (AFTER, change.after)):
                log.write(
                    record(kind, "", change.path, state.text if state else "", state.link if state else "")
                )
        write_private(self.folder / LOG, log.getvalue(), durable=durable)

    def void(self, step: str) -> None:
        with open(self.folder / LOG, "ab") as log:
            log.write(record(VOID, step))

    def saved(self, state: State) -> str:
        return f"{self.folder}{os.sep}{state.content_name}"

    def find_content(self, state: State, path: str = "") -> str | None:
        """A file with this state's content: a saved one, or the one at `path` if it has not changed."""
        if os.path.exists(saved := self.saved(state)):
            return saved
        with suppress(OSError):
            status = os.lstat(path)
            if (status.st_ino, status.st_size, status.st_mtime_ns) == (
                state.inode,
                state.size,
                state.time,
            ):
                return path
        return None

    def is_same(self, path: str, one: State | None, other: State | None) -> bool:
        """Whether two states of `path` are known to differ in nothing but their times."""
        if not (one and other and one.is_file and one.mode == other.mode):
            return looks_alike(one, other)
        is_index = is_git_index(path)
        if one.size != other.size and not is_index:
            return False
        first, second = self.find_content(one, path), self.find_content(other, path)
        with suppress(OSError):
            if first and second and is_index:
                from dsh_ask.workspace.git import stages_alike

                return stages_alike(path, first, second)
            if first and second and (one.user, one.group) == (other.user, other.group):
                return has_same_content(first, second)
        return one == other

    def _compose(self, path: str, records: list[tuple[str, str]]) -> Change | None:
        """From the kinds and states of one path's records, in their order."""
        kinds, texts = zip(*records, strict=True)
        # Nearly always, each step has ended before the next begins, and finds what the last one left.
        if kinds == (BEFORE, AFTER) * (len(kinds) // 2) and texts[1:-1:2] == texts[2::2]:
            return (
                None if texts[0] == texts[-1] else Change(path, State.parse(texts[0]), State.parse(texts[-1]))
            )
        change = None
        for kind, state in zip(kinds, map(State.parse, texts), strict=True):
            if kind == BEFORE:
                change = change or Change(path, state, state)
                if not change.unsettled_steps and self._is_the_users(change, state):
                    change.before, change.is_mixed = state, True
                change.unsettled_steps += 1
            elif change:
                change.after = state
                change.unsettled_steps -= 1
                if not (change.unsettled_steps or change.is_mixed) and _is_untouched(change):
                    change = None
        return change

    def _is_the_users(self, change: Change, found: State | None) -> bool:
        return not any(
            looks_alike(known, found) or self.is_same(change.path, known, found)
            for known in (change.after, change.before)
        )

    def _settle(self, changes: list[Change]) -> None:
        """For a step that is still running, or was killed."""
        for change, state in zip(changes, states_now(each.path for each in changes).values(), strict=True):
            change.after = state
            if state and state.is_file:
                change.is_mixed |= state.time > (self.folder / LOG).stat().st_mtime_ns + _CRASH_SLACK_NS

    def _by_path(self, step: str | None) -> dict[str, list[tuple[str, str]]]:
        self._read_more()
        by_path = defaultdict(list)
        for kind, its_step, path, state in self._records:
            if step in (None, its_step) and its_step not in self._void:
                by_path[path].append((kind, state))
        return by_path

    def _read_more(self) -> None:
        with suppress(FileNotFoundError), open(self.folder / LOG, "rb") as log:
            log.seek(self._read_to)
            unread = b""
            while piece := log.read(_PIECE):
                content, end, unread = (unread + piece).rpartition(b"\0\n")
                self._read_to += len(content) + len(end)
                self._add_records(os.fsdecode(content + end))

    def _add_records(self, content: str) -> None:
        for text in content.split("\0\0"):
            if text.endswith("\0\n"):  # Any other was torn by a full disk.
                heading, path, state = text.lstrip("\0")[:-2].split("\0/", 2)
                if heading[0] == VOID:
                    self._void.add(heading[1:])
                else:
                    self._records.append((heading[0], intern(heading[1:]), intern(path), state))


def is_git_index(path: str) -> bool:
    return path.endswith(f"{os.sep}index") and f".git{os.sep}" in path


def _is_shared_object(path: str, changes: dict[str, Change]) -> bool:
    """Any later commit may need it, unless its whole repository is new."""
    folder = objects_folder(path)
    return folder is not None and not (folder in changes and changes[folder].before is None)


def _is_untouched(change: Change) -> bool:
    before, after = change.before, change.after
    return before == after or (looks_alike(before, after) and not (before and before.is_file))
