"""Secrets that only their name gives away: `DB_PASSWORD=...` in a config file, a command or code.

Each secret's name in the text is tried against a table of the ways to give a name a value.
"""

from collections.abc import Iterator
from functools import cache

from dsh_ask.safety.secrets import values
from dsh_ask.safety.secrets.names import Kind, could_be_secret
from dsh_ask.safety.secrets.scanning import (
    ARGUMENT,
    BARE,
    BARE_CHARACTER,
    LINE_END,
    LINE_PREFIX,
    QUOTED,
    Span,
    compiled,
    value_span,
)


class _Syntax:
    """One way to give a name a value, which is a secret if it passes `test`.

    `after` starts where the name ends, with one of `signs` (see `_sign_at`). `before` ends where the name
    starts, and is looked for in the `reach` characters up to there. `name` limits the names. `leads` has
    all that `before` can end with, blanks aside; it spares prose the compiling of a long `after`.
    """

    def __init__(
        self,
        signs: str,
        test: values.Test,
        after: str,
        *,
        before: str = "",
        reach: int = 250,
        name: str = "",
        leads: str = "",
    ) -> None:
        self.signs, self.test, self._after, self._name = signs, test, after, name
        self._before, self._reach = rf"(?:{before})\Z", reach if before else 0
        self._leads = tuple(leads)

    def value(self, text: str, start: int, end: int) -> Span | None:
        """Where the value of the name from `start` to `end` is, if `fits` agrees."""
        if self._name and not compiled(self._name).fullmatch(text, start, end):
            return None
        if self._leads and not text[max(start - self._reach, 0) : start].rstrip(" \t").endswith(self._leads):
            return None
        match = compiled(self._after).match(text, end)
        if match and not match.lastindex:  # The value comes before the name.
            match = compiled(self._before).search(text, max(start - self._reach, 0), start)
        return value_span(match) if match else None

    def fits(self, text: str, start: int) -> bool:
        """Whether `before` holds. It is asked last, as it costs most."""
        lead = text[start - self._reach : start] if start > self._reach else "\n" + text[:start]
        return compiled(self._before).search(lead) is not None


_CLOSE = r"[\"'\]\\]{0,3}"
_QUOTE = r"\\?[\"']?"
_SPACE = r"[ \t]{0,64}+"
_UNINDENTED = rf"(?:\n|\\n){LINE_PREFIX}(?:[#;] ?)?"
_INDENTED = rf"{_UNINDENTED}{_SPACE}"
_NEXT_LINE = rf"{_SPACE}(?:\r?\n|\\n){LINE_PREFIX}{_SPACE}"
_BELOW = rf":{_SPACE}(?:\r?\n|\\n){LINE_PREFIX}  {_SPACE}"
_GAP = rf"(?:{_NEXT_LINE}|{_SPACE})"
_TYPE = r"(?:: ?[&\w][\w.\[\]<>|?&' ]{0,40}?| [Ss]tring| As String|\[\d*\])"
_SIGN = r"(?:[:?!=]?==?|=>|:|<-|\|\||\?\?|or(?= ))"
_STRING_PREFIX = r"(?:[bruNL@]|\[\]byte\(|[\w:]{0,12}(?:Str|String|from)\()?"
_PHRASE = r"(?P<bare>[\w!@$%^*-]{1,40}+(?: [\w!@$%^*-]{1,40}+){1,11}+)"
_NAME_FIELD = rf"(?i:name|key){_QUOTE}{_SPACE}[:=]{_SPACE}{_QUOTE}"
_VALUE_FIELD = rf"{_QUOTE}(?i:(?:parameter)?value|default){_QUOTE}{_SPACE}[:=]{_SPACE}"
_OTHER_FIELD = rf"{_QUOTE}(?i:type|description|sensitive){_QUOTE}{_SPACE}[:=][^\n]{{1,120}}?"
_ELEMENT_TEXT = rf"{_GAP}(?:<!\[CDATA\[)?(?P<bare>[^<\r\n]{{0,4096}}?[^<\s])(?:\]\]>)?{_GAP}</"
# A heading such as `[client]`, with no call after it.
_SECTION = r"\[(?<![\w\])]\[)(?<![=a-z,] \[)[\w .:/\"-]++\]\r?\n[^(]*+"
_NETRC_LINE = rf"{_INDENTED}(?:machine|login|user|account)[ \t]+\S+{_NEXT_LINE}"
_UPPER_CASE = r"[A-Z\d_]+"
_NETRC_ENTRY = r"(?:machine\s+\S+|default\s+login\s+\S+)(?:\s+(?:login|account|port)\s+\S+){0,3}\s+"
_SETTER = r"\b(?:ENV|[Ss]et[Ee]nv|setx|set -\w+|(?i:config|configure) (?i:set)|\w+_(?:header|param)) +"
_DIRECTIVE = rf"[ \t]+(?!=){ARGUMENT};?{LINE_END}"


def _bare_until(end: str) -> str:
    return rf"(?P<bare>(?:(?!{end}){BARE_CHARACTER})++)"


# The first that yields a secret counts.
# fmt: off
_SYNTAXES = (
    # ${DB_PASSWORD:-x}
    _Syntax(":", values.is_string, r":[-=]?(?P<bare>[^\s}?+][^\s}]{0,256})\}", before=r"\$\{", reach=2),

    # A URL's query, and a connection string.
    _Syntax("=", values.is_argument, "=" + _bare_until("[&;)<]"), before="[?&]", reach=1),
    _Syntax("=", values.is_literal, r"=\{(?P<bare>[^}\r\n]{1,256})\}", before=";", reach=1, name="PWD|Pwd"),
    _Syntax("=", values.is_setting, r" ?= ?(?P<bare>[^\s;\"'][^;\"'\\\r\n]{0,256}+)(?=[;\"'\\])",
            before=r"=(?:(?<=[A-Za-z]{2}=)|(?<=Source =|Server =))[^\r\n;]*+; ?", reach=120),

    # DB_PASSWORD=x, unless it is a keyword argument.
    _Syntax("=", values.is_literal, rf"={QUOTED}(?![,)\w])",
            before=r"(?<![(.\"'])", reach=2, name=_UPPER_CASE),
    _Syntax("=", values.is_whole_literal, "=(?![=~])" + _bare_until(r";(?:\s|$|\w{1,64}=)"),
            before=r"(?<![(.])(?<!, )", reach=2, name=_UPPER_CASE),

    # password: str = "x", in any language or format.
    _Syntax("=:<[ ", values.is_string,
            rf"{_CLOSE}{_TYPE}?{_SPACE}{_SIGN}{_SPACE}{_STRING_PREFIX}(?:\"\"(?=\"\w))?{QUOTED}"),

    # --password x, also as two items of a list.
    _Syntax("= ", values.is_argument, rf"(?:[ =]| \\{_NEXT_LINE}){ARGUMENT}", name=r"--.*|-[A-Za-z.-]+"),
    _Syntax(", ", values.is_argument, rf"{_QUOTE}(?:,{_GAP}|{_NEXT_LINE}- )(?![\"']-){QUOTED}", name="--.*"),
    _Syntax(" ", values.is_argument, rf"{_NEXT_LINE}- {ARGUMENT}", before="- ", reach=2, name="--.*"),

    # setenv("DB_PASSWORD", "x") and setPassword("x")
    _Syntax(",", values.is_string, rf"{_QUOTE},{_GAP}(?:default=)?{QUOTED}",
            before=rf"(?i:define|env|set|put|add|get|fetch|config)\w{{0,20}}[ (]\s*{_QUOTE}", reach=60),
    _Syntax("(", values.is_string, rf"\({QUOTED}[).]", name=r"(?i)(?:.*\.)?(?:(?:set|with)\w+|password)"),

    # The name and the value as two fields, in either order, and a Terraform variable's default.
    _Syntax(", ", values.is_string,
            rf"{_CLOSE}(?:,| \{{)?{_GAP}(?:{_OTHER_FIELD}{_GAP}){{0,3}}{_VALUE_FIELD}"
            rf"(?:{QUOTED}|(?P<bare>\S{{1,4096}}?)(?: ?\}})?{LINE_END})",
            before=rf"{_NAME_FIELD}|variable \"|<", reach=80, leads=":=\\\"'<"),
    _Syntax(" ", values.is_string, r"\\?[\"']\s{0,64}(?:\}|/>)",
            before=rf"{_VALUE_FIELD}{QUOTED},?\s*{_QUOTE}{_NAME_FIELD}"),

    # XML: <password>x<, <entry key="password">x<, and <name>password</name><value>x<.
    _Syntax("> ", values.is_string, rf"(?: [^<>]{{0,200}})?>{_ELEMENT_TEXT}",
            before=r"<(?:\w+:)?", reach=20, leads="<:"),
    _Syntax(">", values.is_string, rf"[\"']>(?:{_GAP}<value>)?{_ELEMENT_TEXT}", before=_NAME_FIELD, reach=20),
    _Syntax("<", values.is_string, rf"</[\w:-]{{1,20}}>{_GAP}<(?:[\w-]{{0,9}}value|string)>{_ELEMENT_TEXT}"),

    # A space for a sign: .netrc, `ENV NAME x`, `config set name x`, `requirepass x`.
    _Syntax(" ", values.is_literal, rf"(?:{_NEXT_LINE}|[ \t]+){ARGUMENT}",
            before=_NETRC_ENTRY, name="password"),
    _Syntax(" ", values.is_literal, _DIRECTIVE, before=_NETRC_LINE, name="password"),
    _Syntax(" ", values.is_argument, rf"[ \t]+{ARGUMENT}(?={_GAP}(?:login|machine)\s)",
            before=rf"{_INDENTED}(?:login\s+\S+\s+)?", name="password"),
    _Syntax(" ", values.is_phrase, rf" +{_PHRASE}{LINE_END}", before="ENV ", reach=4),
    _Syntax(" ", values.is_argument, rf"[ \t]+{ARGUMENT}", before=_SETTER, reach=40),
    _Syntax(" ", values.is_string, rf"[ \t]+{QUOTED};?{LINE_END}",
            before=rf"{_INDENTED}(?:#define |set \$)?"),
    _Syntax(" ", values.is_setting, _DIRECTIVE,
            before=_INDENTED, name=r"[a-z]+[_.-][a-z_.-]+|requirepass|masterauth|rootpw|bindpw"),
    _Syntax(" ", values.is_no_variable, _DIRECTIVE, before=_INDENTED, name="password"),
    _Syntax(" ", values.is_unmistakable, _DIRECTIVE, before=_INDENTED),

    # YAML, with the value on the same line or the next.
    _Syntax(":", values.is_yaml_value,
            rf"{_CLOSE} ?:(?: [|>][-+]?{_NEXT_LINE}|[ \t]+(?:&\w+ |!!str )?){BARE}{LINE_END}"),
    _Syntax(":", values.is_yaml_value, rf"{_BELOW}{BARE}{LINE_END}", before=rf"{_INDENTED}(?:- )?"),
    _Syntax(":", values.is_string, rf"{_CLOSE}{_BELOW}{QUOTED},?{LINE_END}", before=_INDENTED + _QUOTE),
    _Syntax(":", values.is_no_variable, ": " + _bare_until(r"[,\[}]") + r"(?=, |\}| \})",
            before=r"\{(?:[^\n({]*,)? ?"),
    _Syntax(":", values.is_phrase, rf": +{_PHRASE}{LINE_END}",
            before=_INDENTED, name=rf"[a-z].*|{_UPPER_CASE}"),

    # INI and .properties. In a section, or at the margin, a word is not a variable.
    _Syntax("=", values.is_no_variable, rf"{_SPACE}\??={_SPACE}{BARE}{LINE_END}"),
    _Syntax(":", values.is_no_variable, rf":(?!:)(?:= )?{BARE}{LINE_END}", before=_UNINDENTED),
    _Syntax("=", values.is_setting, rf"{_SPACE}={_SPACE}{BARE}{LINE_END}",
            before=_UNINDENTED, name=r"(?!self\.|this\.).+\..+"),
    _Syntax("=", values.is_setting, rf"{_SPACE}={_SPACE}{BARE}{LINE_END}", before=_SECTION, reach=1500),
    _Syntax("=", values.is_setting, rf"(?:=|{_SPACE}= (?=[a-z]{{6,64}}\b)){BARE}{LINE_END}",
            before=_UNINDENTED),
    _Syntax("=", values.is_phrase, rf" = {_PHRASE}{LINE_END}", before=_SECTION, reach=1500),
    _Syntax("=", values.is_phrase, rf"={_PHRASE}{LINE_END}", before=_INDENTED, name="[a-z].*"),

    # One of several name=value pairs: libpq, mount options, a log line.
    _Syntax("=", values.is_setting,
            r"=(?![\w.]{0,64}\()" + _bare_until(r"[,;&][\w. ]{1,20}=|;[\"']"),
            before=r"\w=[^\s,(]*[ ,;]|(?<![\w)])[\"']|\w |/:|-literal=", reach=100),

    # Anywhere else.
    _Syntax("=:", values.is_unmistakable,
            rf"{_CLOSE}{_SPACE}(?::=|=>|:(?!:)|=(?![=~])){_SPACE}[\"']?" + _bare_until(r"[,;)\]}]")),
)
# fmt: on

# Only the end of a long value is searched for further names, which keeps the work linear.
_SEARCHED_TAIL = 256


def find(text: str, named: list[tuple[Span, Kind]]) -> Iterator[Span]:
    """The secrets that belong to the names at `named`, which are in order."""
    examined = 0
    for (start, end), kind in named:
        if start < examined:
            continue
        for syntax in _syntaxes_with(_sign_at(text, end)):
            if not (span := syntax.value(text, start, end)):
                continue
            value, name = text[span[0] : span[1]], text[start:end]
            examined = max(examined, span[1] - _SEARCHED_TAIL)
            if could_be_secret(value) and syntax.test(value, name, kind) and syntax.fits(text, start):
                examined = span[1]
                yield span
                break


def _sign_at(text: str, end: int) -> str:
    """The punctuation that follows a name, past quotes and blanks, or a space if there is none."""
    sign = text[end : end + 70].lstrip("\"'\\]? \t")[:1]
    return sign if sign and sign in "=:,([<>" else " "


@cache
def _syntaxes_with(sign: str) -> list[_Syntax]:
    return [syntax for syntax in _SYNTAXES if sign in syntax.signs]
