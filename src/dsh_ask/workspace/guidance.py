"""What instruction files and skills have in common: where to look, and how to read what is found."""

import os
from pathlib import Path

from dsh_ask.core.paths import repository_root
from dsh_ask.core.text import Decoded, decode

LARGEST_FILE = 2**20


def project_root(cwd: Path) -> Path:
    return repository_root(cwd) or cwd


def names_in(folder: str | Path) -> dict[str, str]:
    """A folder's entries by lower-cased name, since `agents.md` is meant as `AGENTS.md`."""
    try:
        return {name.lower(): os.path.join(folder, name) for name in sorted(os.listdir(folder), reverse=True)}
    except OSError:
        return {}


def read_markdown(path: Path) -> Decoded | None:
    """`None` if it cannot be read. A repository's link to a file of another kind is not followed."""
    try:
        if not path.is_file() or (path.is_symlink() and path.resolve().suffix.lower() != ".md"):
            return None
        with path.open("rb") as file:
            decoded = decode(file.read(LARGEST_FILE))
    except OSError:
        return None
    return decoded and Decoded("\n".join(decoded.text.splitlines()).strip(), decoded.encoding)
