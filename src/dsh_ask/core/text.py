"""Bytes into text, and text that is safe to show."""

import re
from binascii import crc32
from collections.abc import Iterable

from msgspec import Struct

from dsh_ask.core.i18n import locale_name

# An escape sequence goes whole; any other control character except tab and newline goes alone.
_CONTROLS = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_DIRECTION_MARKS = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)])
# What files were saved in before Unicode, by how the locale's name starts. The first that fits counts.
_LEGACY_ENCODINGS = {
    ("zh_tw", "zh_hk", "chinese (traditional)"): ("big5hkscs",),
    ("zh", "chinese"): ("gb18030",),
    ("ja",): ("cp932", "euc_jis_2004"),
    ("ko",): ("cp949",),
    ("ru", "uk", "bg", "be", "sr", "mk"): ("cp1251", "koi8-r"),
    ("pl", "polish", "cs", "czech", "sk", "sl", "hu", "hr", "croatian", "ro"): ("cp1250",),
    ("el", "greek"): ("cp1253",),
    ("tr", "turkish"): ("cp1254",),
    ("he",): ("cp1255",),
    ("ar", "fa", "persian"): ("cp1256",),
    ("lt", "lv", "et", "lithuanian", "latvian", "estonian"): ("cp1257",),
    ("vi",): ("cp1258",),
    ("th",): ("cp874",),
    ("",): ("cp1252",),
}
# How many times likelier another encoding must look, to win over one of the locale's.
_LOCALE_WEIGHT = 4
_SHORTEST_REDACTED = 5


class Decoded(Struct, frozen=True):
    """Text, and the encoding that it was read in."""

    text: str
    encoding: str

    @property
    def is_guess(self) -> bool:
        return not self.encoding.startswith("utf")

    @property
    def caveat(self) -> str:
        """A line to add for the model, if the encoding is a guess."""
        return f"\n(Not Unicode: read as {self.encoding}, which is a guess.)" if self.is_guess else ""


def decode(content: bytes) -> Decoded | None:
    """Read a file or a pipe as its author saved it, without its BOM. `None` means that it is not text."""
    # UTF-8 is not worth the guesser's 100 ms and 34 MiB, and a few cut or stray bytes would mislead it.
    text, valid = content.decode("utf-8-sig", "replace"), content.decode("utf-8-sig", "ignore")
    beyond_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    if "\0" not in text and len(text) - len(valid) <= beyond_ascii:
        return Decoded(text, "utf-8")
    from chardet import EncodingEra, detect_all

    guesses = detect_all(
        content,
        ignore_threshold=True,
        encoding_era=EncodingEra.MODERN_WEB,
        max_bytes=len(content),
        prefer_superset=True,
        compat_names=False,
    )
    usual = next(names for starts, names in _LEGACY_ENCODINGS.items() if locale_name().startswith(starts))
    best = max(
        guesses, key=lambda guess: guess["confidence"] * (_LOCALE_WEIGHT if guess["encoding"] in usual else 1)
    )
    encoding = best["encoding"]
    return Decoded(content.decode(encoding, "replace").removeprefix("\ufeff"), encoding) if encoding else None


def is_unicode(name: str) -> bool:
    """False for a path or an argument that holds bytes which the system could not decode."""
    return name.encode(errors="replace").decode() == name


def without_controls(text: str) -> str:
    """Remove everything that a terminal would act on instead of showing."""
    return text if text.isprintable() else re.sub(_CONTROLS, "", text)


def one_line(text: str) -> str:
    """Also without the marks that would reverse the rest of the line."""
    return " ".join(without_controls(text).translate(_DIRECTION_MARKS).split())


def powershell_quote(text: str) -> str:
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def redact(message: str, credentials: Iterable[str]) -> str:
    """A server's message, without the credentials that we sent it and that it may echo."""
    for credential in map(str.strip, credentials):
        if len(credential) >= _SHORTEST_REDACTED:
            message = message.replace(credential, "***")
    return message


def clip_end(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def clip_middle(text: str, limit: int) -> str:
    """Keep the start and the end of `text`, about `limit` characters in all, and say what is missing."""
    if len(text) <= limit:
        return text
    head, tail = limit * 2 // 3, limit // 3
    return (
        f"{text[:head]}\n[... {len(text) - head - tail} characters omitted ...]\n{text[len(text) - tail :]}"
    )


def fence_for(code: str, shortest: int) -> str:
    """Backticks that nothing in `code` can close."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def checksum(content: bytes) -> str:
    """For names, not for security. Importing a real hash would add 3 ms to every question."""
    return f"{crc32(content):08x}"
