"""Files of one JSON record a line, which any number of runs append to at once."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from dsh_ask.core.paths import make_private_directory, open_private

Record = TypeVar("Record")
# Some 80,000 requests, and the file before it holds as many again.
LARGEST_LEDGER = 16 << 20


def append_record(ledger: Path, record: object) -> None:
    """Never fails: the work matters more than its line in a ledger."""
    with suppress(OSError):
        # The line end comes first, so that a record cut short by a full disk spoils no other.
        append_rotating(ledger, b"\n" + msgspec.json.encode(record), LARGEST_LEDGER)


def read_records(ledger: Path, shape: type[Record]) -> Iterator[Record]:
    decoder = msgspec.json.Decoder(shape)
    for file in (_rotated(ledger), ledger):
        with suppress(FileNotFoundError), file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    yield decoder.decode(line)


def append_rotating(path: Path, record: bytes, largest: int) -> None:
    """A file that is then past `largest` becomes NAME.1, in place of the last. Raises `OSError`."""
    make_private_directory(path.parent)
    with open(path, "ab", opener=open_private) as file:
        file.write(record)
        is_full = file.tell() > largest
    # Its size is read again, since another run may have just rotated it.
    if is_full and os.path.getsize(path) > largest:
        path.replace(_rotated(path))


def _rotated(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")
