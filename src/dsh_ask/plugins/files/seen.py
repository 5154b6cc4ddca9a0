"""Which version of each file an agent has seen, and which of its lines. It lasts as the conversation does."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from dsh_ask.core.errors import ToolError
from dsh_ask.core.paths import make_private_directory, open_private, prune
from dsh_ask.plugin import AgentContext

_KEPT_DAYS, _MOST_SESSIONS = 30, 5000
_ALL = "all"


class _Sighting(Struct):
    """A line of a session's file. The first two fields are digests."""

    path: str
    version: str
    # Such as `1-40,45-90`.
    lines: str = _ALL
    # The ids of the calls or messages that showed them, with spaces between.
    calls: str = ""


class SeenLines(Struct):
    """The lines of a file that a model has before it, or `None` for all, and the calls that showed them."""

    lines: set[int] | None = None
    calls: set[str] = set()
    is_unread: bool = False


class Seen:
    """A file for each session, with a line for each time that the agent read or wrote a file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_session: dict[str, list[_Sighting]] = {}
        self._has_attachments = False
        self._lock = threading.Lock()

    def record(
        self, agent: AgentContext, path: Path, content: bytes, lines: Iterable[int] | None, *calls: str
    ) -> None:
        """`lines` are the numbers of those shown whole, in order. `None` means all."""
        sighting = _sighting(path, content, _ALL if lines is None else _as_ranges(lines), " ".join(calls))
        with self._lock:
            self._sightings(agent).append(sighting)
            with suppress(OSError):  # At worst, the next question has to read the file again.
                self._append(self._folder / agent.folder_name, sighting)

    def record_attachments(self, agent: AgentContext) -> None:
        if not self._has_attachments:
            self._has_attachments = True
            for file in agent.attached:
                self.record(agent, file.path, file.content, None if file.is_whole else [], file.message_id)

    def known(self, agent: AgentContext, path: Path, content: bytes) -> SeenLines:
        """Raises `ToolError` if the file has changed since the agent read it."""
        wanted = _sighting(path, content)
        with self._lock:
            sightings = [each for each in self._sightings(agent) if each.path == wanted.path]
        if not sightings:
            return SeenLines(set(), is_unread=True)
        if sightings[-1].version != wanted.version:
            raise ToolError(f"Not changed: {path} has changed since you read it. Read it again.")
        in_view = agent.results_in_view() | {message.id for message in agent.messages}
        shown = [
            each
            for each in sightings
            if each.version == wanted.version and in_view.issuperset(each.calls.split())
        ]
        if whole := [each for each in shown if each.lines == _ALL]:
            return SeenLines(None, set(whole[-1].calls.split()))
        ranges = (run.partition("-") for each in shown for run in each.lines.split(",") if run)
        lines = {number for first, _, last in ranges for number in range(int(first), int(last) + 1)}
        return SeenLines(lines, {call for each in shown for call in each.calls.split()})

    def _sightings(self, agent: AgentContext) -> list[_Sighting]:
        if agent.session_id not in self._by_session:
            file = self._folder / agent.folder_name
            lines = file.read_text("utf-8", "replace").split("\n")[:-1] if file.exists() else []
            self._by_session[agent.session_id] = [
                _Sighting(*line.split(" ", 3)) for line in lines if " " in line
            ]
        return self._by_session[agent.session_id]

    def _append(self, file: Path, sighting: _Sighting) -> None:
        is_new = not file.exists()
        make_private_directory(self._folder)
        with open(file, "ab", opener=open_private) as stream:
            stream.write(f"{sighting.path} {sighting.version} {sighting.lines} {sighting.calls}\n".encode())
        if is_new:
            prune(self._folder.iterdir(), count=_MOST_SESSIONS, days=_KEPT_DAYS)


def _sighting(path: Path, content: bytes, lines: str = _ALL, calls: str = "") -> _Sighting:
    return _Sighting(
        sha256(os.fsencode(path)).hexdigest()[:32], sha256(content).hexdigest()[:32], lines, calls
    )


def consecutive_runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each."""
    runs = [list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return [(run[0][1], run[-1][1]) for run in runs]


def _as_ranges(numbers: Iterable[int]) -> str:
    return ",".join(f"{first}-{last}" for first, last in consecutive_runs(numbers))
