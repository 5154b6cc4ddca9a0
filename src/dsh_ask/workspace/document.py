"""A text file's conventions (encoding, BOM and line ends), which the model neither sees nor disturbs."""

import codecs
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from dsh_ask.core.errors import ToolError
from dsh_ask.core.text import decode
from dsh_ask.workspace.access import Unusable

_STRAY = "\ufffd"
_BIG_ENDIAN = (codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class Document:
    """A file's text, and the means to save a changed text in the same form."""

    def __init__(self, path: Path, content: bytes) -> None:
        """Raises `ToolError` unless `content` is text that would be saved again as the same bytes."""
        if (decoded := decode(content)) is None:
            raise Unusable("binary", path)
        self.text, encoding = decoded.text, decoded.encoding
        self._path = path
        if encoding in ("utf-16", "utf-32"):  # These would save in this machine's byte order.
            encoding += "-be" if content.startswith(_BIG_ENDIAN) else "-le"
        self._encoding = encoding
        mark = "\ufeff".encode(self._encoding, "ignore")
        self._bom = mark if content.startswith(mark) else b""
        self._body = content.removeprefix(self._bom)
        if self.encode(self.text) != content:
            raise ToolError(f"Not changed: saving {path} as {encoding} would alter other parts of it.")

    def encode(self, text: str) -> bytes:
        if self._encoding == "utf-8" and _STRAY in self.text:
            return self._bom + self._with_stray_bytes(text)
        try:
            return self._bom + text.encode(self._encoding)
        except UnicodeEncodeError as problem:
            raise ToolError(
                f"Not changed: {self._path} is in {self._encoding}, which has no {text[problem.start]!r}."
            ) from None

    def _with_stray_bytes(self, text: str) -> bytes:
        """Each U+FFFD becomes the bytes that it stood for: by its line if that is kept, else by its turn."""
        damaged: defaultdict[str, deque[bytes]] = defaultdict(deque)
        old_lines = self._body.splitlines(keepends=True)
        for line in old_lines:
            if _STRAY in (shown := line.decode(errors="replace")):
                damaged[shown].append(line)
        lines = text.encode().splitlines(keepends=True)
        changed = []
        for number, line in enumerate(lines):
            if originals := damaged.get(line.decode()):
                lines[number] = originals.popleft()
            elif _STRAY.encode() in line:
                changed.append(number)
        gone = {line for originals in damaged.values() for line in originals}
        strays = (stray for line in old_lines if line in gone for stray in _strays_in(line))
        for number in changed:
            lines[number] = re.sub(_STRAY.encode(), lambda match: next(strays, match[0]), lines[number])
        return b"".join(lines)


def _strays_in(line: bytes) -> Iterator[bytes]:
    """The bytes behind each U+FFFD that `line` is read with."""
    for piece in line.decode(errors="replace").split(_STRAY)[:-1]:
        line = line[len(piece.encode()) :]
        size = next(size for size in (3, 2, 1) if line[:size].decode(errors="replace") == _STRAY)
        yield line[:size]
        line = line[size:]


def usual_line_end(text: str) -> str:
    """A lone CR ends lines only in a file without LF. Elsewhere it is a progress bar's."""
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def with_line_ends_of(old: str, new: str, usual: str) -> str:
    """`new`, in which a line that `old` also has ends as it did there, and others like their neighbour."""
    if usual == "\r":
        return re.sub(r"\r?\n", usual, new)
    old_lines = re.findall(r"(.*?)(\r?\n)", old[: old.rfind("\n") + 1])
    known: defaultdict[str, deque[str]] = defaultdict(deque)
    for line, end in old_lines:
        known[line].append(end)
    kept = set(new.split("\n"))
    *lines, last = new.split("\n")
    ended, end = [], usual
    for number, line in enumerate(lines):
        if known.get(line):
            end = known[line].popleft()
        elif number < len(old_lines) and old_lines[number][0] not in kept:  # It takes that line's place.
            end = old_lines[number][1]
        ended.append(line + ("\n" if line.endswith("\r") else end))
    return "".join(ended) + last
