"""`$DSH_HOME/sessions`, laid out so that DSH's listing never fails: an id lives in one project only."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from dsh_ask.core.errors import AskError, UsageError
from dsh_ask.core.home import Home
from dsh_ask.core.lock import Lock, locked, try_lock
from dsh_ask.core.paths import make_private_directory, write_private
from dsh_ask.core.text import is_unicode
from dsh_ask.session.log import FILE_NAME, VERSION, Entry, Header, Log, frame, read_log
from dsh_ask.session.session import Session

LOCK_NAME = "session.lock"
_LONGEST_NAME = 255


class Busy(AskError):
    """Another process has the session open."""

    def __init__(self, session_id: str) -> None:
        super().__init__("session.busy", id=session_id)


class OtherVersion(AskError):
    """The log belongs to an older or a newer DSH."""

    def __init__(self, session_id: str, version: int) -> None:
        key = "session.older_format" if version < VERSION else "session.newer_format"
        super().__init__(key, id=session_id, version=version, supported=VERSION)


def new_session_id() -> str:
    return f"session-{uuid4()}"


class Store:
    """Finds, opens and creates sessions."""

    def __init__(self, home: Home) -> None:
        self.root = home.sessions
        self._creation_lock = home.creation_lock

    def folders(self, cwd: Path | None = None) -> Iterator[str]:
        """Every session's folder, or those of one project, in no order. As text, since there may be many."""
        for project in self._projects():
            if cwd is None or os.path.basename(project) == _project_name(cwd):
                yield from (entry.path for entry in os.scandir(project) if entry.is_dir())

    def ids(self) -> list[str]:
        return list(map(id_of, self.folders()))

    def find(self, session_id: str, near: Path | None = None) -> Path | None:
        """A session's folder. `near` is the directory whose project is tried first."""
        name = _folder_name(session_id)
        if near and versions(likely := self.root / _project_name(near) / name):
            return likely
        return next(
            (Path(project, name) for project in self._projects() if versions(Path(project, name))), None
        )

    def read(self, folder: Path) -> Log:
        """Read without locking. Raises `Damaged` or `OtherVersion`."""
        version = max(versions(folder), default=VERSION)
        if version != VERSION:
            raise OtherVersion(folder.name, version)
        return read_log(folder / FILE_NAME)

    def open(self, folder: Path) -> Session:
        """Raises `Busy`, `Damaged` or `OtherVersion`."""
        with self.locking(folder) as lock:
            return Session(self.read(folder), lock)

    def open_or_create(self, session_id: str, cwd: Path) -> Session:
        folder = self.find(session_id, cwd)
        if folder is None:
            with locked(self._creation_lock):  # Two directories must not create one id at the same moment.
                if (folder := self.find(session_id, cwd)) is None:
                    return self.create(cwd, session_id)
        session = self.open(folder)
        if session.id != session_id:  # The file system ignores letter case.
            session.close()
            raise UsageError("session.id_clash", id=session_id, existing=session.id)
        return session

    def create(
        self,
        cwd: Path,
        session_id: str | None = None,
        *,
        parent: Header | None = None,
        seed: Sequence[Entry] = (),
        is_subagent: bool = False,
    ) -> Session:
        """`seed` is the finished turns inherited from `parent`. The id must be unused."""
        header = Header(
            version=VERSION,
            id=session_id or new_session_id(),
            created_at=time.time_ns() // 1_000_000,
            cwd=str(cwd),
            is_seeded=bool(seed),
            delegation_depth=parent.delegation_depth + 1 if parent and is_subagent else 0,
            parent_session=parent.id if parent else None,
            origin="subagent" if is_subagent else None,
        )
        folder = make_private_directory(self.root / _project_name(cwd) / _folder_name(header.id))
        entries = [*seed, Entry.now("session/end-seed", len(seed), {"inherited": True})] if seed else []
        content = frame([header]) + (frame(entries) if entries else b"")
        with self.locking(folder) as lock:
            write_private(folder / FILE_NAME, content)
            return Session(Log(folder / FILE_NAME, header, entries, len(content)), lock)

    def _projects(self) -> list[str]:
        return [entry.path for entry in os.scandir(self.root) if entry.is_dir()] if self.root.is_dir() else []

    @contextmanager
    def locking(self, folder: Path) -> Iterator[Lock]:
        """The lock stays held unless the block fails."""
        lock = try_lock(folder / LOCK_NAME)
        if lock is None:
            raise Busy(folder.name)
        with ExitStack() as on_failure:
            on_failure.callback(lock.release)
            yield lock
            on_failure.pop_all()


def versions(folder: str | Path) -> list[int]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    if set(names) == {FILE_NAME, LOCK_NAME}:  # The usual case spares a question the regex.
        return [VERSION]
    logs = (re.fullmatch(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?", name) for name in names)
    return [int(log[1] or 0) for log in logs if log]


def _project_name(cwd: Path) -> str:
    inner = _escape(re.sub(r"[/\\:]+", "-", str(cwd))).lstrip("-") or "root"
    return f"--{inner[: _LONGEST_NAME - 4]}--"


def _folder_name(session_id: str) -> str:
    name = session_id.replace(".", "~002E") if session_id in (".", "..") else _escape(session_id)
    # DSH takes a `.jsonl` name in a project's folder for a log of its first format, and stops listing.
    if (
        not 0 < len(name) <= _LONGEST_NAME
        or name.endswith((".jsonl", ".jsonl.zstd"))
        or not is_unicode(session_id)
    ):
        raise UsageError("session.bad_id")
    return name


def _escape(text: str) -> str:
    def code_units(match: re.Match[str]) -> str:
        return "~" + match[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", code_units, text)


def id_of(folder: str) -> str:
    def characters(match: re.Match[str]) -> str:
        return bytes.fromhex(match[0].replace("~", "")).decode("utf-16-be", "replace")

    return re.sub(r"(?:~[0-9A-F]{4})+", characters, os.path.basename(folder))
