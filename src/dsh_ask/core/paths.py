"""Finding folders, and writing our files: privately, never half-way, and not without bound."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
_NO_LIMIT = float("inf")


def repository_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(f"{each}/.git")), None)


def make_private_directory(path: Path) -> Path:
    """Create `path` and its missing parents, each closed to other users."""
    if not path.is_dir():
        make_private_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`: a new file is closed to other users."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Replace `path` atomically. `durable` also waits for the disk."""
    draft = make_private_directory(path.parent) / f".{os.urandom(6).hex()}.tmp"
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
