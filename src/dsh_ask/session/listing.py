"""Finding the sessions of a home, DSH's included, while reading as little of each log as will do."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_ask.core.errors import AskError
from dsh_ask.core.home import Home
from dsh_ask.core.text import one_line
from dsh_ask.session.log import FILE_NAME, VERSION, Entry, decode_entries, judge_ending, read_frames
from dsh_ask.session.store import Store, versions
from dsh_ask.session.subagents import DESCRIPTOR

Condition = Literal["sound", "damaged", "older", "newer"]

_HEADER_BYTES = 4096
_OPENING_BYTES = 256 * 1024
# Lists up to this long can afford to read past the first title, to find later ones and damage.
_SHORT_LIST = 200
_SETTLING_SECONDS = 2


class Listed(Struct, gc=False):
    """A session as its header describes it. Times are in epoch milliseconds, or 0 where unknown."""

    id: str
    path: str
    version: int = VERSION
    size: int = 0
    updated: int = 0
    created: int = 0
    cwd: str = ""
    # Set for subagents only: a copy of a session also names its parent, but stands on its own.
    parent: str | None = None
    title: str | None = None
    # As far as the log has been read.
    is_damaged: bool = False

    @property
    def condition(self) -> Condition:
        if self.version != VERSION:
            return "older" if self.version < VERSION else "newer"
        return "damaged" if self.is_damaged else "sound"

    @property
    def folder(self) -> Path:
        return Path(self.path).parent

    def read_lines(self) -> bytes:
        """As much of the log as can be read, unparsed."""
        with suppress(OSError), open(self.path, "rb", buffering=0) as file:
            return b"".join(lines for lines, _ in read_frames(file.read()))
        return b""


class _AnyHeader(Struct, rename="camel"):
    """What the headers of all formats share."""

    id: str
    created_at: int
    cwd: str = ""
    parent_session: str | None = None
    origin: str | None = None


class _Name(Struct):
    title: str = ""
    label: str = ""


class Listing:
    """Remembers what it has read, until a log changes."""

    def __init__(self, home: Home) -> None:
        self.store = Store(home)
        self._known: dict[str, Listed] = {}

    def scan(self) -> list[Listed]:
        """Every session, newest first, with titles left to `fill_in`."""
        found = [listed for folder in self.store.folders() if (listed := self._look_at(folder))]
        return sorted(found, key=lambda listed: listed.updated, reverse=True)

    def resumable(self, folders: Iterable[str]) -> Iterator[Listed]:
        """The sound `top_level` sessions among these, newest first. A log is opened only once reached."""
        for folder in sorted(folders, key=_last_written, reverse=True):
            listed = self._look_at(folder)
            has_parent = listed and listed.parent and self.store.find(listed.parent)
            if listed and listed.condition == "sound" and not has_parent:
                yield listed

    def stamp(self) -> object:
        """Changes when a session comes or goes, and again once its log has had time to arrive.

        Raises `OSError`.
        """
        times = [entry.stat().st_mtime for entry in os.scandir(self.store.root)]
        return {(changed, time.time() - changed < _SETTLING_SECONDS) for changed in times}

    def find(self, session_id: str) -> Listed:
        """Raises `AskError`."""
        folder = self.store.find(session_id)
        listed = self._look_at(str(folder)) if folder else None
        if listed is None:
            # A session whose header is lost goes by the name of its folder.
            listed = next((listed for listed in self.scan() if listed.id == session_id), None)
        if listed is None:
            raise AskError("sessions.not_found", id=session_id)
        return fill_in([listed])[0]

    def subagents(self, root: str) -> list[tuple[int, Listed]]:
        """Like `descendants`, but without looking again at unrelated sessions: a header never changes."""
        folders = self.store.folders()
        known = [listed for folder in folders if (listed := self._known.get(folder) or self._look_at(folder))]
        fresh = ((depth, self._look_at(str(listed.folder))) for depth, listed in descendants(known, root))
        return [(depth, listed) for depth, listed in fresh if listed]

    def _look_at(self, folder: str) -> Listed | None:
        listed = Listed(os.path.basename(folder), f"{folder}{os.sep}{FILE_NAME}", is_damaged=True)
        with suppress(OSError, ValueError):
            if not (found := versions(folder)):
                return None
            if (version := max(found)) != VERSION:
                name = FILE_NAME.replace(f".v{VERSION}", f".v{version}" if version else "")
                listed.version, listed.path = version, f"{folder}{os.sep}{name}"
            status = os.stat(listed.path)
            listed.size, listed.updated = status.st_size, status.st_mtime_ns // 1_000_000
            known = self._known.get(folder)
            if known and (known.size, known.updated) == (listed.size, listed.updated):
                return known
            _read_header(listed)
            self._known[folder] = listed
        return listed


def _last_written(folder: str) -> int:
    try:
        return os.stat(f"{folder}{os.sep}{FILE_NAME}").st_mtime_ns
    except OSError:
        return 0


def _read_header(listed: Listed) -> None:
    with open(listed.path, "rb", buffering=0) as file:
        line, _ = next(read_frames(file.read(_HEADER_BYTES)), (b"", 0))
    header = msgspec.json.decode(line, type=_AnyHeader)
    listed.id, listed.created, listed.cwd, listed.is_damaged = header.id, header.created_at, header.cwd, False
    listed.parent = header.parent_session if header.origin == "subagent" else None


def fill_in(sessions: Sequence[Listed]) -> Sequence[Listed]:
    """Read the titles of these sessions, and note any damage met on the way."""
    for listed in sessions:
        if listed.title is None:
            try:
                listed.title = _read_title(listed, thorough=len(sessions) <= _SHORT_LIST)
            except (OSError, ValueError):
                listed.title, listed.is_damaged = "", True
    return sessions


def _read_title(listed: Listed, *, thorough: bool) -> str:
    with open(listed.path, "rb", buffering=0) as file:
        content = file.read(min(listed.size, _OPENING_BYTES))
        if listed.parent:  # A fork's label comes after all that it inherits.
            content += file.read()
    title, length = "", 0
    for lines, end in read_frames(content):
        if length and (b'"session/title"' in lines or DESCRIPTOR.encode() in lines):
            title = _newest_title(decode_entries(lines), is_subagent=bool(listed.parent)) or title
            if title and not thorough:
                return title
        length = end
    listed.is_damaged |= judge_ending(content[length:]) != "sound"
    return title


def _newest_title(entries: Iterable[Entry], *, is_subagent: bool) -> str:
    kind = DESCRIPTOR if is_subagent else "session/title"
    names = [entry.read(_Name) for entry in entries if entry.type == kind]
    return one_line(names[-1].title or names[-1].label) if names else ""


def top_level(sessions: Sequence[Listed]) -> list[Listed]:
    """Without the subagents, which are reached through their parents while those exist."""
    ids = {listed.id for listed in sessions}
    return [listed for listed in sessions if listed.parent not in ids]


def descendants(sessions: Sequence[Listed], root: str) -> Iterator[tuple[int, Listed]]:
    """The subagents under `root`, depth first and oldest first, each with its depth."""
    children: dict[str | None, list[Listed]] = {}
    for listed in sorted(sessions, key=lambda listed: -listed.created):
        if listed.id != root:
            children.setdefault(listed.parent, []).append(listed)
    pending = [(1, child) for child in children.pop(root, [])]
    while pending:
        depth, listed = pending.pop()
        yield depth, listed
        pending += [(depth + 1, child) for child in children.pop(listed.id, [])]
