"""Keeping our files from growing without bound."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dsh_ask.core.paths import make_private_directory, open_private

_NO_LIMIT = float("inf")


def prune(files: Iterable[Path], *, count: int, size: float = _NO_LIMIT, days: float = _NO_LIMIT) -> None:
    """Remove the oldest `files`, and the folders that this empties. The newest may exceed `size`."""
    dated = []
    for file in files:
        with suppress(OSError):  # Another run may be pruning too.
            status = file.stat()
            dated.append((status.st_mtime, status.st_size, file))
    total, oldest_kept = 0, time.time() - days * 86400
    for newer, (modified, its_size, file) in enumerate(sorted(dated, reverse=True)):
        total += its_size
        if newer >= count or (newer and total > size) or modified < oldest_kept:
            with suppress(OSError):
                file.unlink()
                file.parent.rmdir()


def append_rotating(path: Path, record: bytes, largest: int) -> None:
    """A file that is then past `largest` takes the place of `rotated(path)`. Raises `OSError`."""
    make_private_directory(path.parent)
    with open(path, "ab", opener=open_private) as file:
        file.write(record)
        is_full = file.tell() > largest
    # Its size is read again, since another run may have just rotated it.
    if is_full and os.path.getsize(path) > largest:
        path.replace(rotated(path))


def rotated(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")
