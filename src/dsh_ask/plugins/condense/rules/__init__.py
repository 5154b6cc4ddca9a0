"""The condenser: text in, shorter text out, with no I/O.

A rule maps lines to lines and leaves alone whatever it does not recognise. Rules that quote source mark it
`Verbatim`, which hides it from every later rule, and which no rule folds across.
What a rule leaves out, it says in a marker.
"""

from collections.abc import Callable
from itertools import groupby

from dsh_ask.plugins.condense.intent import Intent
from dsh_ask.plugins.condense.repeats import fold_blocks
from dsh_ask.plugins.condense.rules import (
    diagnostics,
    diffs,
    failures,
    frames,
    hits,
    listings,
    logs,
    noise,
    records,
    screen,
    sections,
    tables,
)
from dsh_ask.plugins.condense.rules.fitting import fit, size_of
from dsh_ask.plugins.condense.rules.view import Verbatim, View
from dsh_ask.plugins.condense.tokens import estimate_tokens

Rule = Callable[[list[str], View], list[str]]

_QUOTING: tuple[Rule, ...] = (diffs.protect, hits.group_by_file)
_RESHAPING: tuple[Rule, ...] = (records.tabulate_json, tables.tighten, listings.group_paths)
_FOLDING: tuple[Rule, ...] = (
    noise.fold_repeats,
    noise.fold_chatter,
    failures.group_by_cause,
    diagnostics.group_by_message,
    frames.fold_libraries,
    logs.fold_by_shape,
)
_RULES: dict[Intent, tuple[Rule, ...]] = {
    "read": (),
    "tail": (logs.fold_by_shape,),
    "search": (listings.group_paths,),
    "filter": _RESHAPING,
    "watch": (screen.fold_redraws, *_RESHAPING, *_FOLDING),
    "named": _RESHAPING + _FOLDING,
    "run": (*_RESHAPING, noise.fold_passes, *_FOLDING),
}

# A smaller saving is not worth the chance that the model asks for the raw text.
_LEAST_SHARE_SAVED = 0.08
_LONG_LOG = 10_000  # lines
_HUGE = 1_000_000  # characters
# A huge text's sample.
_RUNS, _RUN_LINES, _WIDEST = 5, 400, 500
_MOST_LEFT_OF_SAMPLE = 0.8
# Folding any lines is the slowest rule, and helps only if the text then about fits.
_MOST_LEFT_BY_LAST_RULE = 0.25


def condense(text: str, view: View) -> str:
    """Never longer than `text`, nor than `view.limit`."""
    shorter = _shorten(text, view)
    return fit(shorter, view, is_raw=shorter == text)


def _shorten(text: str, view: View) -> str:
    if view.intent == "read" or (view.intent == "tail" and not logs.is_log(text)):
        return text
    plain = screen.as_seen(text, view)
    rules, is_log = _RULES[view.intent], logs.is_log(plain)
    # Folding a long log first spares the other rules nearly every line.
    if is_log and logs.fold_by_shape in rules and plain.count("\n") > _LONG_LOG:
        lines = logs.fold_log(plain, view)
        rules = tuple(rule for rule in rules if rule is not logs.fold_by_shape)
    elif _is_huge(len(plain), view) and records.looks_like_json(plain) and not is_log:
        return plain  # A table would be cut too, and folding its lines would mix up the records.
    else:
        lines = plain.split("\n")
        if plain.endswith("\n"):
            lines.pop()
    if view.intent not in ("tail", "search") and _is_worth_running(sections.lift_prefixes, lines, view):
        lines = sections.lift_prefixes(lines, view)
    for rule in (*_QUOTING, sections.mark_dividers):
        lines = _apply(rule, lines, view, must_save=False)
    for rule in rules:
        if _is_worth_running(rule, lines, view):
            lines = _apply(rule, lines, view, must_save=True)
    if view.intent in ("watch", "named", "run") and _is_worth_running(_fold_blocks, lines, view):
        lines = _fold_blocks(lines, view)
    if size_of(lines) > view.limit and _is_worth_running(logs.fold_any_lines, lines, view):
        lines = _apply(logs.fold_any_lines, lines, view, must_save=True)
    return _if_clearly_smaller("\n".join([*lines, ""]), _if_clearly_smaller(plain, text))


def _is_huge(size: int, view: View) -> bool:
    return size > max(_HUGE, view.limit)


def _is_worth_running(rule: Rule, lines: list[str], view: View) -> bool:
    """Nearly all of a huge text will be cut, unless a rule folds a good part of it."""
    if not _is_huge(size_of(lines), view):
        return True
    if rule in _RESHAPING:  # These keep every value.
        return False
    sample = _sample(lines)
    most_left = _MOST_LEFT_BY_LAST_RULE if rule is logs.fold_any_lines else _MOST_LEFT_OF_SAMPLE
    return size_of(rule(sample, view)) < size_of(sample) * most_left


def _sample(lines: list[str]) -> list[str]:
    """Evenly spaced runs of lines. The last run ends the text, since that is where a summary is."""
    ends = reversed(range(len(lines), 0, -max(len(lines) // _RUNS, _RUN_LINES)))
    return [line[:_WIDEST] for end in ends for line in lines[max(end - _RUN_LINES, 0) : end]]


def _fold_blocks(lines: list[str], view: View) -> list[str]:
    return fold_blocks(lines, lambda count: view.note(f"{count} lines as they first came above"))


def _apply(rule: Rule, lines: list[str], view: View, *, must_save: bool) -> list[str]:
    result: list[str] = []
    for kind, neighbours in groupby(lines, type):
        before = list(neighbours)
        after = before if kind is Verbatim else rule(before, view)
        if must_save and after != before and _tokens(after) >= _tokens(before):
            after = before
        result += after
    return result


def _tokens(lines: list[str]) -> int:
    return estimate_tokens("\n".join(lines))


def _if_clearly_smaller(new: str, old: str) -> str:
    smaller = len(new) < len(old) and estimate_tokens(new) <= estimate_tokens(old) * (1 - _LEAST_SHARE_SAVED)
    return new if smaller else old
