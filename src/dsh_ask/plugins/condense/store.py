"""Raw output, by handle. It is private, already masked, and kept within a time, a size and a count."""

import re
import zlib
from contextlib import suppress

from dsh_ask.core.home import Home
from dsh_ask.core.paths import prune, write_private

KEPT_DAYS = 7
_MOST_BYTES = 256 * 2**20
_MOST_FILES = 1000


def handle_for(text: str) -> str:
    """The same for the same text, so a repeated call is seen to repeat. Nine digits are three tokens."""
    return f"r{zlib.crc32(_encode(text)) % 10**9:09}"


class OutputStore:
    """A folder for each session, with a file for each output that was shortened."""

    def __init__(self, home: Home) -> None:
        self._root = home.session_data("output")

    def save(self, owner: str, handle: str, text: str) -> None:
        """`owner` is a session's folder name, by which `dsh-ask rm` finds its output. Raises `OSError`."""
        self._prune()
        write_private(self._root / owner / handle, _encode(text))

    def load(self, handle: str) -> str | None:
        self._prune()
        for path in self._root.glob(f"*/{handle}") if re.fullmatch(r"r\d{9}", handle) else ():
            with suppress(FileNotFoundError):
                return path.read_bytes().decode()
        return None

    def _prune(self) -> None:
        prune(self._root.glob("*/*"), count=_MOST_FILES, size=_MOST_BYTES, days=KEPT_DAYS)


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
