"""What a question can remember for the next one, and can do without."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from dsh_ask.core.paths import prune, write_private
from dsh_ask.core.text import checksum

Value = TypeVar("Value")
_MOST_KEPT = 500


class Cache(Generic[Value]):
    """A folder of JSON files, one for each key. One that is damaged or cannot be written is a miss."""

    def __init__(self, folder: Path, shape: type[Value]) -> None:
        self._folder = folder
        self._shape = shape

    def get(self, key: object) -> Value | None:
        try:
            return msgspec.json.decode(self._file(key).read_bytes(), type=self._shape)
        except (OSError, ValueError):
            return None

    def put(self, key: object, value: Value) -> None:
        with suppress(OSError, ValueError):
            write_private(self._file(key), msgspec.json.encode(value))
            if len(files := list(self._folder.iterdir())) > _MOST_KEPT:
                prune(files, count=_MOST_KEPT // 2)

    def _file(self, key: object) -> Path:
        return self._folder / f"{checksum(str(key).encode(errors='replace'))}.json"
