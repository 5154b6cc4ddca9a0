"""Credentials that their form gives away, such as a vendor's prefix, or their place, such as in a URL."""

from collections.abc import Iterator

from dsh_ask.safety.secrets.names import could_be_secret, is_stand_in, words
from dsh_ask.safety.secrets.scanning import (
    ARGUMENT,
    BARE_CHARACTER,
    LINE_END,
    QUOTED,
    Span,
    compiled,
    value_span,
)

# Each table is keyed by a substring that every match has. Each pattern starts with a literal, which `re`
# finds quickly.

_SHORTEST_TOKEN = 15
_TOKENS = {
    "sk-": r"sk-(?!ssh-|ecdsa-)(?=[\w-]{0,60}(?:[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]|\d{8}))[\w-]{20,}",
    "k_live_": r"[sr]k_live_[A-Za-z\d]{16,}",
    "k_test_": r"[sr]k_test_[A-Za-z\d]{16,}",
    "whsec_": r"whsec_[A-Za-z\d+/=]{24,}",
    "gh": r"gh[pousr]_[A-Za-z\d]{30,}",
    "github_pat_": r"github_pat_\w{40,}",
    "gl": r"gl(?:(?:pat|rt|dt|ptt|cbt|oas|agent)-|sa_|c_eyJ)(?=[\w.-]{0,40}[A-Z\d])[\w.-]{19,}[\w=-]",
    "xox": r"xox[abeprs]-\d[A-Za-z\d-]{9,}",
    "xapp-": r"xapp-\d-[A-Za-z\d-]{20,}",
    "hooks.slack.com/": r"hooks\.slack\.com/services/\w+/\w+/(\w{20,})",
    "AKIA": r"AKIA[A-Z\d]{16}\b",
    "ASIA": r"ASIA[A-Z\d]{16}\b",
    "LTAI": r"LTAI[A-Za-z\d]{12,20}\b",
    "AKID": r"AKID[A-Za-z\d]{32}\b",
    "AIza": r"AIza[\w-]{35,}",
    "ya29.": r"ya29\.[\w.-]{29,}[\w-]",
    "GOCSPX-": r"GOCSPX-[\w-]{24,}",
    "hf_": r"hf_[A-Za-z\d]{30,}\b",
    "gsk_": r"gsk_[A-Za-z\d]{40,}",
    "xai-": r"xai-[A-Za-z\d]{40,}",
    "npm_": r"npm_[A-Za-z\d]{36,}",
    "pypi-AgE": r"pypi-AgE[\w-]{50,}",
    "SG.": r"SG\.[\w-]{22}\.[\w-]{43}",
    "dop_v1_": r"dop_v1_[a-f\d]{64}",
    "dckr_": r"dckr_[po]at_[\w-]{24,}",
    "shp": r"shp(?:at|ca|pa|ss)_[a-fA-F\d]{32}",
    "sq0": r"sq0(?:atp|csp)-[\w-]{22,}",
    "hvs.": r"hvs\.(?=[\w-]{0,40}\d)[\w-]{24,}",
    ".atlasv1.": r"atlasv1\.([\w=-]{60,})",
    "dp.": r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]{1,35}\.)?[A-Za-z\d]{40,}",
    "dapi": r"dapi[a-f\d]{32}(?:-\d)?",
    "ATATT3": r"ATATT3[\w=-]{100,}",
    "AKCp": r"AKCp[A-Za-z\d]{69}",
    "ABSK": r"ABSK[A-Za-z\d+/]{100,}=*",
    "lin_api_": r"lin_api_[A-Za-z\d]{40}",
    "ntn_": r"ntn_\d{11}[A-Za-z\d]{35}",
    "PMAK-": r"PMAK-[a-f\d]{24}-[a-f\d]{34}",
    "NRAK-": r"NRAK-[A-Z\d]{27}",
    "pul-": r"pul-[a-f\d]{40}",
    "pplx-": r"pplx-[A-Za-z\d]{40,}",
    "r8_": r"r8_[A-Za-z\d]{37}",
    "nvapi-": r"nvapi-[\w-]{60,}",
    "pscale_": r"pscale_(?:tkn|pw|oauth)_[\w=.-]{32,}",
    "sbp_": r"sbp_[a-f\d]{40}",
    "sb_secret_": r"sb_secret_[\w-]{30,}",
    "sntry": r"sntry[su]_[\w+/=]{60,}",
    "rubygems_": r"rubygems_[a-f\d]{48}",
    "xkeysib-": r"xkeysib-[a-f\d]{64}-\w{16}",
    "tskey-": r"tskey-[a-z]+-\w{8,}-\w{20,}",
    "ops_eyJ": r"ops_eyJ[\w+/=-]{100,}",
    "sha256~": r"sha256~[\w-]{43}",
    "/api/webhooks/": r"webhooks/\d{17,20}/([\w-]{60,})",
    "$apr1$": r"\$apr1\$[\w./]{1,8}\$[\w./]{22}",
    "$2": r"\$2[abxy]\$\d\d\$[\w./]{53}",
    "$1$": r"\$1\$[\w./]{1,8}\$[\w./]{22}",
    "$5$": r"\$5\$[\w./=$]{43,}",
    "$6$": r"\$6\$[\w./=$]{86,}",
    "$y$": r"\$y\$[\w./$]{43,}",
    "$argon2": r"\$argon2(?:id|i|d)\$[\w+/=,$]{40,}",
    "SHA}": r"\{S?SHA\}[A-Za-z\d+/]{27,}=*",
    "AGE-SECRET-KEY-": r"AGE-SECRET-KEY-1[A-Z\d]{58}",
    "eyJ": r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}(?:\.[\w-]{8,}){0,2}",
}


def _argument(number: int) -> str:
    """A string that is this argument of a call, counting from 1."""
    other = r"""(?:'[^'\n]*+'|"[^"\n]*+"|\([^()\n]*+\)|[^,()'"]){1,256}+,"""
    return rf"(?:{other}){{{number - 1}}}\s*+{QUOTED}\s*+[,)]"


# Matched against lower-case text.
_PLACES = {
    "authorization": (
        r"authorization[\"'\]\\]{0,3} ?[:=, ] ?[\"'\\]{0,2}(?:(?:bearer|basic|token|bot|apikey) +"
        r"(?=[a-z_.-]{0,64}[\d+/=]|[a-z]{16})|(?=[a-z]{0,8}\d[\w-]{15}))([\w+/.~-]{8,}=*)"
    ),
    "bearer ": r"bearer (?=[a-z_.-]{0,64}\d)([\w+/.~-]{20,}=*)",
    "identified ": (
        rf"identified (?:with \S{{1,40}} )?(?:by|as) (?:password )?(?!`){QUOTED}(?!\.| (?:are|is) )"
    ),
    "identified by ": r"identified by ([\w#$]{4,64})(?=;| default | account )",
    "password '": rf"password (?=')(?!'[\s,)+.]){QUOTED}",
    "set password for ": rf"set password for \S{{1,200}} ?= ?{QUOTED}",
    "getconnection(": r"getconnection\(" + _argument(3),
    "pdo(": r"pdo\(" + _argument(3),
    "mysql": r"mysql(?:i|i?_p?connect)\(" + _argument(3),
    "dbi->connect(": r"dbi->connect\(" + _argument(3),
    "networkcredential(": r"networkcredential\(" + _argument(2),
    " on >": r"user \S{1,64} on >(\S{1,256})",
    "jdbc:oracle:": r"jdbc:oracle:\w{1,8}:\w{1,64}/([^\s@]{1,256})@",
    "@tcp(": r":([^\s:\"']{1,64})@tcp\(",
    "auth=(": rf"auth=\([\"'][^\"'\n]{{0,64}}[\"'], ?{QUOTED}\)",
    "basicauth(": rf"basicauth\([\"'][^\"'\n]{{0,64}}[\"'], ?{QUOTED}\)",
    "convertto-securestring": rf"convertto-securestring (?:-string |-asplaintext |-force )*{QUOTED}",
}

_OPTIONS = r"(?:(?:[ \t]|\\\r?\n)++[^\s|;&]++){0,24}?(?:[ \t]|\\\r?\n)++"


def _after_user(separator: str) -> str:
    """The password in `user:password`, which may be quoted as a whole."""
    user = rf"[^\s{separator}\"']{{0,128}}+{separator}"
    return rf"(?P<quote>[\"'])?{user}(?P<bare>(?(quote)[^\"'\r\n]|{BARE_CHARACTER}){{1,256}}+)"


def _piped_to(command: str) -> str:
    return rf"echo (?:-n )?{ARGUMENT} ?\| ?{command}"


# Matched against the text as it is, since `-p` is not `-P`.
_CASED_PLACES = {
    "mysql": rf"mysql[a-z]{{0,8}}{_OPTIONS}-p{ARGUMENT}",
    "mariadb": rf"mariadb[a-z-]{{0,8}}{_OPTIONS}-p{ARGUMENT}",
    "mongo": rf"mongo(?:sh|dump|restore|export|import|(?= -)){_OPTIONS}-p ?(?!\d+:){ARGUMENT}",
    "redis-cli": rf"redis-cli{_OPTIONS}-a {ARGUMENT}",
    "sqlcmd": rf"sqlcmd{_OPTIONS}-P ?{ARGUMENT}",
    "sqlplus": rf"sqlplus{_OPTIONS}\w+/([^\s@]{{1,256}})",
    "sshpass": rf"sshpass -p ?{ARGUMENT}",
    " login ": rf"login{_OPTIONS}-p {ARGUMENT}",
    "ldap": rf"ldap[a-z]{{3,6}}{_OPTIONS}-w {ARGUMENT}",
    "zip ": rf"zip{_OPTIONS}-P {ARGUMENT}",
    "7z": rf"7z[az]? [aextl]{_OPTIONS}-p{ARGUMENT}",
    "curl": rf"curl(?:\.exe)?{_OPTIONS}(?:-[A-Za-z]{{0,4}}u ?|--(?:proxy-)?user[ =]){_after_user(':')}",
    "smbclient": rf"smbclient{_OPTIONS}-U ?{_after_user('%')}",
    "pass:": rf"pass:(?<=[ntsd] pass:){ARGUMENT}(?:(?= -)|{LINE_END})",
    "htpasswd -": rf"htpasswd(?= -\w{{0,4}}b| -\w -b)(?: \S++){{2,5}} {ARGUMENT}{LINE_END}",
    "chpasswd": rf"echo {_after_user(':')}[\"']? ?\| ?(?:sudo )?chpasswd",
    "密码": r"密码 ?(?:[:=]|：) ?(?=[!-~]{0,64}\d)([A-Za-z\d][!-~]{5,63})",
    "sudo -S": _piped_to("sudo -S"),
    "--password-stdin": _piped_to(r"[^\n|]{0,200}--password-stdin"),
}

# The password runs to the @ that a host follows. It may hold a slash, unless it starts like a port.
_URL = (
    r"://[^\s:/\"'<>\[]{0,128}+:(?!(?:\d+|\$\w+|\$?\{[\w.]*\}|%\w)[/?#,\\])"
    r"((?:(?!://)[^\s\"'<>]){1,256}?)@(?![^\s\"'<>/]{0,256}@|\w{1,64}/[^\s\"'<>?]{0,64}@)[\w\[$-]"
)
_TOKEN_AS_USER = r"://(?<!ssh://)(?=[A-Za-z]{0,32}\d)([A-Za-z\d]{24,256})(?::x-oauth-basic)?@"
# host:port:database:user:password, but not an IPv6 address.
_PGPASS = (
    r":(?<=[\w*]:)(?:\d{4,5}|\*):(?![\da-f]{1,4}:[\da-f]{1,4}:)(?:[A-Za-z_][\w.@-]{0,63}:|\*:){2}"
    rf"(?!\*)((?:[^\s:\\]|\\[:\\]){{1,256}}+){LINE_END}"
)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_EXAMPLE_PASSWORDS = words("password passwd pass pwd pw secret token")


def find_tokens(text: str, vocabulary: str) -> Iterator[Span]:
    """The tokens in `text`, of the kinds that are in `vocabulary`, which holds its words."""
    long_words = " ".join([word for word in vocabulary.split() if len(word) >= _SHORTEST_TOKEN])
    for needle, pattern in _TOKENS.items():
        if needle in long_words and compiled(pattern).search(long_words):
            for match in compiled(pattern).finditer(text):
                if _starts_word(text, match.start()) and "xxxxxxxx" not in match[0].lower():
                    yield value_span(match)


def _starts_word(text: str, position: int) -> bool:
    """A prefix inside base64 is chance. One after an escape, such as a colour or `\\n`, is not."""
    before = text[max(position - 12, 0) : position]
    if not (before[-1:].isascii() and before[-1:].isalnum()):
        return True
    return compiled(r"(?:\\[nrt]|%[\dA-F]{2}|\x1b\[[\d;]*[mK])\Z").search(before) is not None


def find_by_place(text: str, lowered: str, vocabulary: str) -> Iterator[Span]:
    """`vocabulary` holds the words of `text`."""
    for start, end in _in_urls(text, vocabulary):
        if not (lowered[start:end] in _EXAMPLE_PASSWORDS or is_stand_in(text[start:end])):
            yield start, end
    spans = (
        *_in_table(_PLACES, lowered, vocabulary.lower()),
        *_in_table(_CASED_PLACES, text, vocabulary),
        *_in_pgpass(text, vocabulary),
    )
    for start, end in spans:
        if lowered[start:end] not in _EXAMPLE_PASSWORDS and could_be_secret(text[start:end]):
            yield start, end


def _in_table(table: dict[str, str], text: str, vocabulary: str) -> Iterator[Span]:
    for needle, pattern in table.items():
        if needle.split()[0] in vocabulary and needle in text:
            yield from _values(pattern, text)


def _in_urls(text: str, vocabulary: str) -> list[Span]:
    if "@" not in vocabulary or "://" not in vocabulary:
        return []
    return _values(_URL, text) + _values(_TOKEN_AS_USER, text)


def _in_pgpass(text: str, vocabulary: str) -> list[Span]:
    shape = vocabulary.encode("ascii", "replace").translate(_DIGITS_AS_ZERO)
    has_port = b":0000:" in shape or b":00000:" in shape or b":*:" in shape
    return _values(_PGPASS, text) if has_port else []


def _values(pattern: str, text: str) -> list[Span]:
    return [value_span(match) for match in compiled(pattern).finditer(text)]
