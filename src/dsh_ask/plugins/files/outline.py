"""A looser copy of a regex in RE2's syntax, which rules out most text quickly and without masking it.

`grep` matches masked text only, or it could guess a secret one character at a time. But masking is slow,
so text that does not fit the outline is skipped unmasked. That shows nothing about its secrets as long
as whatever matches when masked fits the outline, whatever the secrets are. So a part of the regex that
could match the bracket of a placeholder becomes a gap, and so does what could lie between two brackets.
"""

import re
from array import array
from collections import deque
from functools import cache
from itertools import groupby

import regex
from msgspec import Struct, structs

from dsh_ask.plugins.files.sieve import Needles

_CHARACTER = r"(?:[^\\\[(){|?*+^$.\n]|\\[^\w\n]|\{(?![\d,]|[deis]\W))"
_COUNT = r"[?*+]|\{(?:\d+|\d*,\d*)\}"
_TOKEN = re.compile(
    rf"""(?P<text>(?:{_CHARACTER}(?!{_COUNT}))+|{_CHARACTER})
    |(?P<set>\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\\(?:[dDsSwWtnrfv]|x\w\w|u\w{{4}}|[pP]\{{.*?\}}))
    |(?P<count>(?:{_COUNT})[?+]?)
    |(?P<start>\^|\\A)|(?P<end>\$|\\[zZ])|(?P<gap>\\[1-9](?!\d))
    |(?:(?P<edge>\\b)|(?P<unsaid>\\B|\(\?[ims]+\)))(?!{_COUNT})
    |(?P<present>\(\?<?=)|(?P<absent>\(\?<?!)|(?P<group>\((?:\?(?:[ims]*:|>|P?<\w+>)|(?![?*])))
    |(?P<bar>\|)|(?P<close>\))|(?P<other>[\s\S])""",
    re.VERBOSE,
)
_INSIDE_PLACEHOLDER = "secret#0123456789abcdef"
_PLACEHOLDER_PIECE = r"(?i)(?:s?e?c?r?e?t?#)?[0-9a-f]{0,12}|s?e?c?r?e?t?"
_PLACEHOLDER_EDGE = r"(?i)\[(?=s|$)|(?:^(?:s?e?c?r?e?t?#)?[0-9a-f]*|[0-9a-f]{12})\]"
_MOST_RANGES = 50


class Outline(Struct, frozen=True):
    """Every line that matches the regex, or a part of it, fits `pattern`. The empty one rules nothing out."""

    pattern: str = ""
    # Such a line also holds one needle of each group.
    needles: Needles = ()
    has_gaps: bool = False
    # It cannot lie inside a placeholder.
    is_distinct: bool = False
    # It matches only ASCII words, beside which RE2's `\b` agrees with Unicode's.
    is_word: bool = False
    # The needles are then ASCII.
    ignores_case: bool = False


_GAP = Outline(has_gaps=True)
# A gap of at most one character, which is too narrow for a placeholder.
_NARROW_GAP = Outline(has_gaps=True)
_ANY_CHARACTER = Outline(r"\C{0,4}")
_WORD_EDGE = Outline(r"\b")
_PLAIN = {
    "start": Outline("^"),
    "end": Outline(r"\r?$"),
    "edge": _WORD_EDGE,
    "unsaid": Outline(),
    "gap": _GAP,
}


def outline_of(pattern: str) -> Outline:
    """`pattern` is valid. Its matches that lie inside a placeholder may not fit, unless it names one."""
    tokens = deque(_TOKEN.finditer(pattern))
    if "secret#" in pattern or any(token.lastgroup == "other" for token in tokens):
        return _GAP
    flags = "(?i)" if re.search(r"\(\?[ms]*i", pattern) else ""
    outline = _alternatives(tokens, flags)
    if outline.has_gaps and not outline.is_distinct:
        outline = structs.replace(outline, pattern="")
    if flags:
        needles = tuple(group for group in outline.needles if "".join(group).isascii())
        outline = structs.replace(outline, needles=needles, ignores_case=True)
    return structs.replace(outline, pattern=f"(?m){flags}{outline.pattern}")


def _alternatives(tokens: deque[re.Match[str]], flags: str) -> Outline:
    """Takes the tokens up to the end of the current group."""
    branches: list[list[Outline]] = [[]]
    while tokens and (token := tokens.popleft()).lastgroup != "close":
        parts = branches[-1]
        match token.lastgroup:
            case "bar":
                branches.append([])
            case "text":
                parts.append(_text(re.sub(r"\\(.)", r"\1", token[0])))
            case "set":
                parts.append(_set(token[0], flags))
            case "count":
                parts.append(_repeated(parts.pop(), token[0]))
            case "group":
                parts.append(_alternatives(tokens, flags))
            case "present" | "absent":
                needles = _alternatives(tokens, flags).needles
                parts.append(Outline(needles=needles if token.lastgroup == "present" else ()))
            case kind:
                parts.append(_PLAIN[str(kind)])
    choices = [_sequence(parts) for parts in branches]
    return Outline(
        f"(?:{'|'.join(each.pattern for each in choices)})",
        _needles_of_any(choices),
        any(each.has_gaps for each in choices),
        all(each.is_distinct for each in choices),
        all(each.is_word for each in choices),
    )


def _needles_of_any(choices: list[Outline]) -> Needles:
    if len(choices) == 1:
        return choices[0].needles
    if not all(each.needles for each in choices):
        return ()
    return (tuple(needle for each in choices for needle in each.needles[0]),)


def _sequence(parts: list[Outline]) -> Outline:
    parts = [_beside(*three) for three in zip([_GAP, *parts], parts, [*parts[1:], _GAP], strict=False)]
    # The longest are likely the rarest.
    needles = sorted(
        (group for part in parts for group in part.needles), key=lambda each: -min(map(len, each))
    )
    has_gaps = any(part.has_gaps for part in parts)
    stretches: list[list[Outline]] = []
    for is_loose, run in groupby(parts, lambda part: part.has_gaps):
        members = list(run)
        stretches += [[part] for part in members] if is_loose else [members]
    kept = [each for each in stretches if not has_gaps or any(part.is_distinct for part in each)]
    return Outline(
        ".*".join("".join(part.pattern for part in each) for each in kept),
        tuple(needles),
        has_gaps,
        any(part.is_distinct for part in parts),
        bool(parts) and all(part.is_word for part in parts),
    )


def _beside(before: Outline, part: Outline, after: Outline) -> Outline:
    """What `part` may be taken for between these two."""
    if part is _WORD_EDGE and not (before.is_word or after.is_word):
        return Outline()
    if part is _NARROW_GAP and all(each.is_distinct and not each.has_gaps for each in (before, after)):
        return _ANY_CHARACTER
    return part


def _repeated(part: Outline, count: str) -> Outline:
    count = re.sub(r"(?<=.)[?+]$", "", count).replace("{,", "{0,")
    is_optional = re.match(r"[?*]|\{0+\b", count) is not None
    if part is _NARROW_GAP:
        return part if count == "?" else _GAP
    if part.has_gaps:
        return _GAP if is_optional else part
    pattern = f"(?:{part.pattern}){count}"
    return Outline(pattern) if is_optional else structs.replace(part, pattern=pattern)


def _text(text: str) -> Outline:
    parts = []
    for piece in re.split(_PLACEHOLDER_EDGE, text):
        pattern = re.sub(r"\W", lambda sign: _escaped(sign[0]), piece)
        is_distinct = not re.fullmatch(_PLACEHOLDER_PIECE, piece)
        is_word = re.fullmatch(r"\w(.*\w)?", piece, re.ASCII) is not None
        parts += [_GAP, Outline(pattern, ((piece,),) if is_distinct else (), False, is_distinct, is_word)]
    return _sequence(parts[1:])


def _set(source: str, flags: str) -> Outline:
    """The two libraries disagree on what `\\d` or `\\s` holds, so `regex` is asked for the members."""
    runs = regex.compile(f"(?:{source}|{flags}{source})+")
    if runs.search("[]"):
        return _NARROW_GAP
    ranges = [(run.start(), run.end() - 1) for run in runs.finditer(_basic_plane())]
    # A property may hold only characters beyond that plane. A short program matters more than a tight fit.
    if len(ranges) > _MOST_RANGES:
        ranges = [*(each for each in ranges if each[0] < 0x80), (0x80, 0xFFFF)]
    is_ascii = source.isascii() and not re.search(r"\\[dDSwWpPUN]|\^|\[:", source)
    members = [*ranges, *([] if is_ascii else [(0x10000, 0x10FFFF)])]
    pattern = "".join(f"{_escaped(chr(first))}-{_escaped(chr(last))}" for first, last in members)
    is_word = is_ascii and all(re.fullmatch(r"\w+", _basic_plane()[a : b + 1], re.ASCII) for a, b in ranges)
    return Outline(f"[{pattern}]", is_distinct=not runs.search(_INSIDE_PLACEHOLDER), is_word=is_word)


def _escaped(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


@cache
def _basic_plane() -> str:
    return str(array("I", range(0x10000)), "utf-32", "surrogatepass")
