import random

import pytest
import regex

from dsh_ask.plugins.files.outline import outline_of
from dsh_ask.plugins.files.placeholders import is_inside_placeholder
from dsh_ask.plugins.files.sieve import Sieve

PIECES = r"""
    x yz X é s e t 1 a = # \[ \] ] { } | | ( (?: (?! (?= (?<= (?<! (?i) (?i: ) ) ) ? * + +? {2} {,1} {e<=1}
    . .? [xy] [^x] []x] [[:alpha:]] \w \W \d \s \S \p{Han} \b \B ^ $ \A \z \1
""".split()  # noqa: SIM905
CHARACTERS = "xyzXéÉ中٣😀 =1ast[]{}"
PLACEHOLDER = "[secret#0123456789ab]"


def sieve_of(pattern):
    outline = outline_of(pattern)
    return Sieve(outline.pattern, outline.needles, outline.ignores_case, 0)


def fits(sieve, line):
    return sieve.first_suspect(line.encode()) == 0 and bool(sieve.search(line.encode()))


@pytest.mark.slow
def test_a_line_that_matches_when_masked_fits_the_outline_whatever_its_secret():
    chance, checked = random.Random(0), 0
    while checked < 2000:
        pattern = "".join(chance.choices(PIECES, k=chance.randint(1, 6)))
        try:
            compiled = regex.compile(pattern)
        except regex.error:
            continue
        outline, sieve = outline_of(pattern), sieve_of(pattern)
        for _ in range(20):
            before, secret, after = (
                "".join(chance.choices(CHARACTERS, k=chance.randrange(4))) for _ in "123"
            )
            line = masked = before + after
            if secret:
                line, masked = f"{before}={secret} {after}", f"{before}={PLACEHOLDER} {after}"
            spans = [match.span() for match in compiled.finditer(masked)]
            if any(outline.has_gaps or not is_inside_placeholder(masked, span, line) for span in spans):
                checked += 1
                assert fits(sieve, line), (pattern, line)


@pytest.mark.parametrize(
    ("pattern", "near_miss"),
    [
        (r"\b(load|store)_\w+\(", "reload_all("),
        (r"class \w+Error", "class Error"),
        (r"\d{4}-\d\d", "一二三四-五六 123-45"),
        (r"\p{Han}", "plain é"),
        (r"retry.?after", "retry soon, or after"),
        (r"catch\s*\([^)]*\)\s*\{\s*\}", "catch (e) { log(e) }"),
        (r"items\[0\]", "items[1]"),
        (r"(?i)^select .* from {table}$", "select a from {table};"),
        (r"(?=.*alpha)(?=.*beta)", "gamma"),
    ],
)
def test_the_outline_of_a_usual_pattern_rules_out_a_near_miss(pattern, near_miss):
    assert not fits(sieve_of(pattern), near_miss)
