"""A text file of any size as a series of blocks, so that reading and searching need bounded memory."""

import codecs
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, AnyStr

from msgspec import Struct

from dsh_ask.core.text import Decoded, decode
from dsh_ask.safety.secrets import Secrets
from dsh_ask.workspace.access import Unusable, largest_readable, opened
from dsh_ask.workspace.document import with_plain_line_ends
from dsh_ask.workspace.pdf import is_pdf

_SAMPLE = 1 << 16
# From 128 KiB on, glibc gets fresh pages for each, which doubles the time.
_BLOCK = 96 << 10
_LONGEST_LINE = 1 << 20
# Longer than any private key.
_LEAD = 16_000
_LONGEST_HEADER = 2000
LONGEST_EXCERPT = 300


class Passage(Struct):
    """Whole lines. `lead` and `trail` are the text around them, which may show that they hold a secret."""

    text: str
    first_line: int = 1
    lead: str = ""
    trail: str = ""

    def masked_lines(self, secrets: Secrets) -> list[str]:
        masked = with_plain_line_ends(secrets.mask(self.lead + self.text + self.trail))
        lines = masked.removesuffix("\n").split("\n") if self.text else []
        return lines[self.lead.count("\n") : len(lines) - self.trail.count("\n")]


class Block(Struct):
    """Whole lines in UTF-8, which may be invalid. `lead` is some of the lines before them."""

    content: bytes
    first_line: int = 1
    lead: bytes = b""

    def decoded(self, trail: bytes = b"") -> Passage:
        text, lead, after = (each.decode(errors="replace") for each in (self.content, self.lead, trail))
        return Passage(text, self.first_line, lead, after)

    def lead_of(self, position: int, length: int) -> bytes:
        """About `length` bytes before `position`, under the file's first line, which may name a column."""
        earliest, latest = position - 2 * length, position - length
        if earliest < 0 and self.lead:
            return Block(self.lead + self.content[:position]).lead_of(len(self.lead) + position, length)
        if earliest < 0:
            return self.content[:position]
        opening = self.lead or self.content
        header = opening[: opening.find(b"\n", 0, _LONGEST_HEADER) + 1]
        start = self.content.rfind(b"\n", earliest, latest) + 1 or latest
        return header + self.content[start:position]


def decode_sample(path: Path) -> Decoded:
    """The start of a file too large to load. Raises `Unusable`."""
    with opened(path) as file:
        sample = file.read(_SAMPLE)
    if is_pdf(sample):
        raise Unusable("too_large", path, megabytes=largest_readable(path) >> 20)
    # The sample must not end inside a character. Those with NULs are UTF-16 or -32, and cannot.
    if (decoded := decode(sample if b"\0" in sample else sample.rstrip(bytes(range(0x40, 0x100))))) is None:
        raise Unusable("binary", path)
    return decoded


def stream_blocks(path: Path, encoding: str, check: Callable[[], None], column: int = 1) -> Iterator[Block]:
    """For a file too large to load. `check` is called often, and stops the work by raising.

    A line is kept up to at least 1 MiB past `column`.
    """
    with opened(path) as file:
        if encoding in ("utf-8", "utf-8-sig"):  # Most blocks then need no decoding.
            pieces = _whole_lines(file, b"\n", 4 * column, check)
        else:
            stream = io.TextIOWrapper(file, encoding, errors="replace", newline="\n")
            pieces = map(str.encode, _whole_lines(stream, "\n", column, check))
        first_line, lead = 1, b""
        for piece in pieces:
            yield (block := Block(piece.removeprefix(codecs.BOM_UTF8), first_line, lead))
            first_line += piece.count(b"\n")
            lead = block.lead_of(len(block.content), _LEAD)


def _whole_lines(
    stream: IO[AnyStr], line_end: AnyStr, column: int, check: Callable[[], None]
) -> Iterator[AnyStr]:
    while block := stream.read(_BLOCK):
        check()
        block += (rest := stream.readline(column + _LONGEST_LINE))
        if rest and not rest.endswith(line_end):
            while (piece := stream.readline(_BLOCK)) and not piece.endswith(line_end):
                check()
            block += line_end
        yield block


def excerpt(line: str, position: int) -> str:
    """The part of a long line around `position`."""
    if len(line) <= LONGEST_EXCERPT:
        return line
    start = max(position - LONGEST_EXCERPT // 3, 0)
    end = start + LONGEST_EXCERPT
    return f"{'[...]' if start else ''}{line[start:end]}{'[...]' if end < len(line) else ''}"
