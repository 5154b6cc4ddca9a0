"""Which files the tools may touch, and opening them without being caught by what is not a file."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from dsh_ask.core.errors import NotAllowed, ToolError
from dsh_ask.core.home import Home
from dsh_ask.safety.credentials import existing_stores
from dsh_ask.safety.sandbox.claims import Claims
from dsh_ask.workspace.tree import Tree

if TYPE_CHECKING:
    from dsh_ask.workspace.scratch import Scratch

# The most that is loaded whole. A larger file can be read and searched, but not changed or attached.
LARGEST_FILE = 16 << 20
# Most of such a file is pictures, which the model gets scaled or not at all.
_ILLUSTRATED = (".gif", ".ipynb", ".jpeg", ".jpg", ".pdf", ".png", ".webp")

_EXPLANATIONS = {
    "missing": "{path} does not exist.",
    "ambiguous": "{path} does not exist, and several names look the same: {names}.",
    "directory": "{path} is a directory. List it with glob.",
    "special": "{path} is a pipe, socket or device, not a file.",
    "credentials": "Refused: {path} is a credential store. Do not try to reach it another way.",
    "unreadable": "Cannot open {path}: {cause}.",
    "binary": "{path} is a binary file, neither text, a PDF nor a PNG, JPEG, GIF or WebP image.",
    "too_large": "{path} is larger than {megabytes} MiB, the most that this tool can take.",
    "no_vision": "{path} is an image, and the model {model} cannot see images.",
    "bad_image": "{path} is a damaged image, or has too many pixels to scale.",
    "no_scaler": "{path} is an image too large to send. Make a smaller copy, or tell the user that "
    "dsh-ask's `images` extra would scale it.",
    "bad_pdf": "{path} is a damaged PDF.",
    "locked_pdf": "{path} is a PDF that needs a password.",
    "heavy_pdf": "{path} is a PDF that takes too much time or memory to read.",
}


class Unusable(ToolError):
    """A file cannot be used. `reason` also names the message for the user, in the catalog area `files`."""

    def __init__(self, reason: str, path: str | Path, **values: object) -> None:
        super().__init__(_EXPLANATIONS[reason].format(path=path, **values))
        self.reason = reason
        self.values = values


class CredentialStores:
    """The files that hold keys, known by identity as well as by name, so that no link leads to them.

    `others` are those of other programs, which may be folders.
    """

    def __init__(self, home: Home, others: Iterable[str] = ()) -> None:
        paths = home.secret_files
        self._others = tuple(path.lower() + os.sep for path in others)
        self._names = {os.path.realpath(path).lower() for path in paths}
        self._identities = {_identity(path.stat()) for path in paths if os.path.exists(path)}

    def holds(self, path: str) -> bool:
        """Raises `OSError`."""
        if self._others and (os.path.realpath(path).lower() + os.sep).startswith(self._others):
            return True
        return _identity(os.stat(path)) in self._identities

    def refuse(self, path: Path) -> None:
        real = os.path.realpath(path).lower()
        if (real + os.sep).startswith(self._others):
            raise NotAllowed(
                f"Refused: {path} holds credentials. A command that names it asks the user for it."
            )
        if real in self._names or (os.path.exists(path) and self.holds(str(path))):
            raise Unusable("credentials", path)


class Workspace:
    """The directory that a question is asked in, and the rules for paths in and around it."""

    def __init__(self, root: Path, home: Home, scratch: "Callable[[], Scratch] | None" = None) -> None:
        """`scratch` is for a model that is confined: it has a `$TMPDIR` of its own, and no credentials."""
        self.root = root
        self.home = home
        self._scratch = scratch

    @property
    def credential_stores(self) -> CredentialStores:
        return CredentialStores(self.home, existing_stores() if self._scratch else ())

    def is_scratch(self, path: Path) -> bool:
        """Whether it is in `$TMPDIR`, or under a name in `/tmp` that is new or the question's own."""
        if self._scratch is None or path.is_relative_to(self._tree.root) or _is_within(path, self.home.root):
            return False
        scratch = self._scratch()
        is_own = path.is_relative_to(scratch.temp) or Claims(str(scratch.claims)).take_scratch(str(path))
        return is_own and not (path.exists() and path.stat().st_nlink > 1)

    def locate(self, name: str | Path) -> Path:
        """The absolute path that a user or a model means, with its links unresolved. Raises `ToolError`."""
        if not str(name) or "\0" in str(name):
            raise ToolError("The path is empty or holds a NUL character.")
        if temp := re.match(r"\$(?:TMPDIR|\{TMPDIR\}|env:TMPDIR)(?:[/\\]+|$)", str(name)):
            folder = self._scratch().temp if self._scratch else Path(os.environ.get("TMPDIR", "/tmp"))
            name = folder / str(name)[temp.end() :]
        path = self.root / os.path.expanduser(name)
        self.credential_stores.refuse(path)
        return path

    def display_name(self, path: str | Path) -> str:
        return str(path).removeprefix(os.path.join(self.root, ""))

    def why_approval_is_needed(self, path: Path) -> str | None:
        """The catalog key of the reason to ask before writing to `path`, if there is one."""
        real = resolved(path)
        # Windows ignores dots and spaces at the end of a name.
        if any(part.lower().rstrip(". ") == ".git" for part in (*path.parts, *real.parts)):
            return "files.in_git"
        if _is_within(real, self.home.root):
            return "files.in_dsh_home"
        if not _is_within(real, Path(self._tree.root)):
            return "files.outside"
        if self._tree.why_confirmed:
            return self._tree.why_confirmed
        if any(real.is_relative_to(each) for each in self._tree.git_code):
            return "files.runs_git_code"
        return "files.has_other_names" if real.is_file() and real.stat().st_nlink > 1 else None

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self.root)


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


@contextmanager
def opened(path: Path, *, allow_pipe: bool = False) -> Iterator[BinaryIO]:
    """Raises `Unusable`, also for a failure to read."""
    try:
        mode = path.stat().st_mode
        is_pipe = allow_pipe and stat.S_ISFIFO(mode)
        if not stat.S_ISREG(mode) and not is_pipe:
            raise Unusable("directory" if stat.S_ISDIR(mode) else "special", path)
        with open(path, "rb", opener=_open_without_waiting) as file:
            if is_pipe and sys.platform != "win32":
                os.set_blocking(file.fileno(), True)
            yield file
    except (FileNotFoundError, NotADirectoryError):
        raise Unusable("missing", path) from None
    except OSError as problem:
        raise Unusable("unreadable", path, cause=problem.strerror) from None


def largest_readable(path: Path) -> int:
    """The most that is loaded whole in order to show it."""
    return LARGEST_FILE * (4 if path.suffix.lower() in _ILLUSTRATED else 1)


def load(path: Path, *, allow_pipe: bool = False, most: int = LARGEST_FILE) -> bytes:
    """Raises `Unusable`."""
    with opened(path, allow_pipe=allow_pipe) as file:
        content = file.read(most + 1) or b""
    if len(content) > most:
        raise Unusable("too_large", path, megabytes=most >> 20)
    return content


def _is_within(real: Path, directory: Path) -> bool:
    """Compares identities, since a file system may ignore letter case."""
    for ancestor in (real, *real.parents):
        with suppress(OSError):
            if ancestor.samefile(directory):
                return True
    return False


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
