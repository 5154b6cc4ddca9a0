"""Keeping secrets from the model and the log.

A secret is replaced by a placeholder: a hash of it under a key that never leaves this machine. So a
secret has the same placeholder in every process, and nothing but the key has to be stored. No
placeholder spans lines, which keeps line numbers true.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from re import Match

from dsh_ask.core.errors import ToolError
from dsh_ask.core.paths import make_private_directory, write_private
from dsh_ask.safety.secrets import names, shapes, variables
from dsh_ask.safety.secrets.scanning import (
    OPENING,
    PLACEHOLDER_ATTEMPT,
    Span,
    compiled,
    distinct_words,
    occurrences,
)

__all__ = ["PLACEHOLDER_ATTEMPT", "Secrets", "find_placeholder", "refuse_placeholders"]

# Shorter "keys" are stand-ins for servers that need none, such as "ollama" or "EMPTY".
_SHORTEST_KNOWN = 8
# Each learned value costs a pass over every text, so what `mask` meets cannot add to them without end.
_MOST_LEARNED = 200
_WORD = r"(?<![\w#])\w{4,}"  # Not a placeholder's digits.
_UTF16 = r"\0(?:[^\0]\0){5,}+"
_COLOUR_HINTS = ("\x1b", "\\u001", "\\x1", "\\033", "\\e[", "^[[")


def find_placeholder(text: str) -> str | None:
    """The first placeholder in `text`, even one that is mistyped or cut short."""
    match = compiled(PLACEHOLDER_ATTEMPT).search(text) if OPENING in text else None
    return match[0] if match else None


def refuse_placeholders(text: str) -> None:
    """Raise `ToolError` if `text`, which is about to leave the file tools' reach, holds a placeholder."""
    if placeholder := find_placeholder(text):
        raise ToolError(
            f"Not run: {placeholder} is a placeholder for a hidden value, and would be used as it stands. To "
            "change a file that holds it, use edit. To use the value, have the command read it from its file "
            "or variable."
        )


class Secrets:
    """Finds secrets by value, form, place and name, and masks them. Threads may share one.

    `known_values` are always masked. `disclosed` holds the placeholders of the other secrets that are
    left unmasked, because the model wrote them itself.
    """

    def __init__(self, key_file: Path, known_values: Iterable[str]) -> None:
        self.key_file = key_file
        self.disclosed: set[str] = set()
        lines = {line.strip() for value in known_values for line in value.splitlines()}
        self._known = [line for line in lines if len(line) >= _SHORTEST_KNOWN]
        self._learned = frozenset[str]()  # Replaced and never changed, so that reading needs no lock.
        self._key = b""
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """For a process that masks on our behalf."""
        return Secrets, (self.key_file, self._known), {"_learned": self._learned}

    def learn(self, environment: Mapping[str, str]) -> None:
        """From now on, mask the values that have a secret's name wherever they appear."""
        self._learn(variables.secret_values(environment.items()))

    def learn_dotenv(self, text: str) -> None:
        """The same as `learn`, for the text of a .env file."""
        self._learn(variables.secret_values(variables.parse_dotenv(text)))

    def disclose(self, text: str) -> list[str]:
        """Stop masking the secrets in `text`, which the model wrote. Returns the new ones' placeholders."""
        spans = sorted([*chain(*_recognised(text)), *_occurrences(self._learned, text)])
        values = (text[start:end] for start, end in spans)
        placeholders = dict.fromkeys(self._placeholder(value) for value in values if value not in self._known)
        with self._lock:
            new = [placeholder for placeholder in placeholders if placeholder not in self.disclosed]
            self.disclosed.update(new)
        return new

    def mask(self, text: str) -> str:
        """Replace every secret, and every lone surrogate, which no log or request can hold."""
        if not text.isascii():
            try:
                text.encode()  # Only a test, so that a large text is not kept twice.
            except UnicodeEncodeError:
                text = text.encode(errors="replace").decode()
        return self.hide(text)[0]

    def mask_excerpts(self, excerpts: list[str], wholes: Iterable[str]) -> list[str]:
        """Mask the secrets of `wholes` in texts that were cut from them, perhaps without their names."""
        values, telling = set[str](), set[str]()
        for masked, hidden in map(self.hide, wholes):
            if hidden:
                values.update(hidden.values())
                # A plain word, or a part of a secret, is masked here if its file has it nowhere else.
                words = compiled(_WORD).findall
                telling |= set(words(" ".join(hidden.values()))) - set(words(masked))
        if not values:
            return excerpts
        quoted = (value for value in values if any(value in text for text in excerpts))
        self._learn(variables.secret_values(("password", value) for value in quoted))

        def mask_word(word: Match[str]) -> str:
            return self._placeholder(word[0]) if word[0] in telling else word[0]

        return [compiled(_WORD).sub(mask_word, self.mask(text)) for text in excerpts]

    def hide(self, text: str) -> tuple[str, dict[str, str]]:
        """The masked text, and the value behind each placeholder that was put in it."""
        pieces, placeholders, position = [], dict[str, str](), 0
        for start, end in self.find(text):
            value = text[start:end]
            if value not in placeholders:
                placeholders[value] = self._placeholder(value)
            pieces += [text[position:start], placeholders[value]]
            position = end
        masked = "".join([*pieces, text[position:]])
        return masked, {placeholder: value for value, placeholder in placeholders.items()}

    def find(self, text: str) -> list[Span]:
        """Where the secrets are, in order, with those that overlap joined. Some of them are learned."""
        return self._find(text, with_learned=True)

    def evident(self, text: str) -> set[str]:
        """The secrets that a later process would find in `text` too, without having learned any."""
        return {text[start:end] for start, end in self._find(text, with_learned=False)}

    def _find(self, text: str, *, with_learned: bool) -> list[Span]:
        spans = list(self._in_utf16(text, with_learned)) if "\0" in text else []
        if not any(map(text.__contains__, _COLOUR_HINTS)):
            return _joined(spans + self._candidates(text, with_learned))
        from dsh_ask.safety.secrets.colours import Uncoloured

        plain = Uncoloured(text)
        spans += map(plain.original_span, self._candidates(plain.text, with_learned))
        # A colour code may be all that parts a token from the word before it.
        tokens = list(shapes.find_tokens(text, " ".join(plain.words_after_codes)))
        return _joined(spans + self._undisclosed(text, tokens))

    def _in_utf16(self, text: str, with_learned: bool) -> Iterator[Span]:
        """UTF-16 that was read as bytes is still legible, between the NULs."""
        for run in compiled(_UTF16).finditer(text):
            first = run.start() - 1 if run.start() else 1
            for start, end in self._candidates(text[first : run.end() + 1 : 2], with_learned):
                yield first + 2 * start, first + 2 * end - 1

    def _candidates(self, text: str, with_learned: bool) -> list[Span]:
        assigned, others = _recognised(text)
        spans = assigned + others
        if with_learned:
            if assigned and (room := _MOST_LEARNED - len(self._learned)) > 0:
                self._learn(variables.secret_values(islice(variables.worth_learning(text, assigned), room)))
            spans += _occurrences(self._learned, text)
        return [*self._undisclosed(text, spans), *_occurrences(self._known, text)]

    def _undisclosed(self, text: str, spans: list[Span]) -> list[Span]:
        if not self.disclosed:
            return spans
        return [span for span in spans if self._placeholder(text[slice(*span)]) not in self.disclosed]

    def _learn(self, values: set[str]) -> None:
        with self._lock:
            self._learned |= values

    def _placeholder(self, value: str) -> str:
        from hashlib import blake2b

        with self._lock:
            self._key = self._key or _load_key(self.key_file)
        digest = blake2b(value.encode(errors="surrogatepass"), key=self._key, digest_size=6)
        return f"{OPENING}{digest.hexdigest()}]"


def _recognised(text: str) -> tuple[list[Span], list[Span]]:
    """The secrets that the text itself gives away: those assigned to a name, and the others.

    Rules that it gives no cause for are not imported.
    """
    # One byte per character, so that positions carry over; `str.lower` can change the length.
    lowered = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    words = distinct_words(text)
    assigned, others = [], [*shapes.find_tokens(text, words), *shapes.find_by_place(text, lowered, words)]
    if named := sorted(set(names.find(text, lowered))):
        from dsh_ask.safety.secrets import assignments, columns

        assigned = list(assignments.find(text, named))
        others += columns.find(text, named)
    if "PRIVATE KEY" in text or "Private-Lines:" in text:
        from dsh_ask.safety.secrets import private_keys

        others += private_keys.find(text)
    return assigned, others


def _occurrences(values: Iterable[str], text: str) -> list[Span]:
    if any(map(text.__contains__, "\\%&+")):
        values = [spelling for value in values for spelling in variables.spellings(value)]
    return [(start, start + len(value)) for value in values for start in occurrences(value, text)]


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _load_key(path: Path) -> bytes:
    """Where no key can be saved, placeholders last only as long as this process."""
    fresh = os.urandom(32)
    with suppress(OSError):
        if not path.exists():
            draft = make_private_directory(path.parent) / f".{os.urandom(6).hex()}.key"
            write_private(draft, fresh, durable=True)
            try:
                os.link(draft, path)  # Unlike a rename, this loses to a process that got there first.
            except OSError:
                if not path.exists():  # The file system has no hard links.
                    draft.replace(path)
            draft.unlink(missing_ok=True)
        return path.read_bytes()[:32] or fresh
    return fresh
