"""Which files are worth searching. It is also a script, so it imports nothing of ours and starts quickly.

The script reads a sieve and then batches of paths, and answers each batch with a byte for each path.
"""

import codecs
import marshal
import os
import sys

import re2  # type: ignore[import-untyped]

SCRIPT = __file__
MISS, CANDIDATE, BINARY, UNREADABLE = range(4)
Needles = tuple[tuple[str, ...], ...]

# These lie beside each source file, so opening them would double the work.
_COMPILED = (".pyc", ".class", ".o")
_HEAD = 1 << 16
_SAMPLE = 4096
_CONTROLS = bytes([*range(9), *range(14, 27)])
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Sieve:
    """An outline, compiled. A file larger than `largest` is a candidate without being read."""

    def __init__(self, pattern: str, needles: Needles, ignores_case: bool, largest: int) -> None:
        self.arguments = (pattern, needles, ignores_case, largest)
        outline = compiled(pattern)
        self.search, self.finditer = outline.search, outline.finditer
        self._needles = [[_literal(each, ignores_case).search for each in group] for group in needles]
        # ASCII is the same in every encoding that has no NULs.
        self._has_ascii_needles = bool(needles) and all("".join(group).isascii() for group in needles)
        self._largest = largest

    def first_suspect(self, content: bytes) -> int | None:
        """The start of a line before which none can match. Needles are much faster than a regex."""
        start = 0
        for group in self._needles:
            found = [hit.start() for search in group if (hit := search(content, start))]
            if not found:
                return None
            start = content.rfind(b"\n", 0, min(found)) + 1
        return start

    def needs_decoding(self, content: bytes) -> bool:
        """Whether a line that may match is not UTF-8. Guessing its encoding outlasts most searches."""
        if content.isascii():
            return False
        try:
            content.decode()
        except UnicodeDecodeError:
            beyond_ascii = b"\n".join(line for line in content.split(b"\n") if not line.isascii())
            return not self._has_ascii_needles or self.first_suspect(beyond_ascii) is not None
        return False

    def judge(self, path: str) -> int:
        """Most files end here, so this does the least that it can."""
        if path[-6:].lower() == ".ipynb":  # Its cells are searched, which its JSON spells otherwise.
            return CANDIDATE
        if path.endswith(_COMPILED):
            return BINARY
        try:
            descriptor = os.open(path, _READ_FLAGS)
            try:
                content = os.read(descriptor, _HEAD)
                if b"\0" in content:
                    if _is_wide(content):
                        return CANDIDATE
                    if _is_binary(content):
                        return BINARY
                if len(content) == _HEAD:
                    if (size := os.fstat(descriptor).st_size) > self._largest:
                        return CANDIDATE
                    os.lseek(descriptor, 0, os.SEEK_SET)
                    content = os.read(descriptor, size)
            finally:
                os.close(descriptor)
        except OSError:
            return UNREADABLE
        return CANDIDATE if self._may_match(content) else MISS

    def _may_match(self, content: bytes) -> bool:
        if (start := self.first_suspect(content)) is None:
            return not self._has_ascii_needles and self.needs_decoding(content)
        lines = content if b"\n" in content else content.replace(b"\r", b"\n")
        return bool(self.search(lines[start:].removeprefix(codecs.BOM_UTF8))) or self.needs_decoding(content)


def _literal(text: str, ignores_case: bool) -> "re2._Regexp":
    """Faster than `bytes.find`. It is matched byte by byte, so that k and s have no third form."""
    options = re2.Options()
    options.literal, options.case_sensitive = True, not ignores_case
    options.encoding = options.Encoding.LATIN1
    return re2.compile(text.encode(), options)


def compiled(pattern: str) -> "re2._Regexp":
    options = re2.Options()
    options.log_errors, options.never_nl = False, True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error:  # Such as for a count over 1,000.
        return re2.compile(b"")


def _is_wide(content: bytes) -> bool:
    """Whether it starts like UTF-16 or UTF-32."""
    nuls = {content[:16:2].count(0), content[1:16:2].count(0)}
    return content.startswith(_WIDE_BOMS) or nuls == {0, 8}


def _is_binary(content: bytes) -> bool:
    """Source code may have a NUL in a string, but few other control characters around it."""
    start = max(content.index(0) - _SAMPLE // 2, 0)
    sample = content[start : start + _SAMPLE]
    return len(sample.translate(None, _CONTROLS)) < len(sample) * 0.99


def _serve() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sieve = Sieve(*marshal.load(requests))
    while True:  # Ends with an error when the pipe closes.
        replies.write(bytes(map(sieve.judge, marshal.load(requests).split("\0"))))
        replies.flush()


if __name__ == "__main__":
    _serve()
