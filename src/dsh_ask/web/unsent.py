"""Text typed in the page and not sent. A browser keeps it by port, and the next server has another."""

import threading
from pathlib import Path

import msgspec

from dsh_ask.core.paths import write_private

_MOST_RECORDS = 100
_MOST_CHARACTERS = 2 * 2**20


class Unsent:
    """The page's latest records by their keys, oldest first. What they hold is the page's own business."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writing = threading.Lock()

    def read(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, str])
        except (FileNotFoundError, msgspec.DecodeError):
            return {}

    def update(self, changes: dict[str, str | None]) -> None:
        """`None` removes a record. Raises `OSError`."""
        with self._writing:
            untouched = {key: record for key, record in self.read().items() if key not in changes}
            records = untouched | {key: record for key, record in changes.items() if record}
            while len(records) > _MOST_RECORDS or sum(map(len, records.values())) > _MOST_CHARACTERS:
                del records[next(iter(records))]
            write_private(self._path, msgspec.json.encode(records))
