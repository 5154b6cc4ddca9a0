"""Lines that only say that work is going well."""

import re
from itertools import groupby

from dsh_ask.plugins.condense.rules.view import View, drop

_PASS = re.compile(
    r"""
      \S+::.*\ PASSED(?:\ +\[[ \d]+%\])?            # pytest -v
    | \[gw\d+\]\ \[[ \d]+%\]\ PASSED\ .*            # pytest-xdist
    | (?:\S+\ )?\.++\ +\[[ \d]+%\]                  # pytest
    | \S.*\ \.\.\.\ ok(?:\ \(\d+m?s\))?             # cargo, unittest, deno
    | \s+[✓✔√]\ .*                                  # vitest, jest, mocha, Playwright
    | [✓✔]\ .*\ [(\[][\d.]+m?s[)\]] | \(pass\)\ .*  # node, bun
    | \s+PASS\ \[\ *[\d.]+s\]\ .*                   # nextest
    | \ ?PASS\ +\S+(?:\ \(.*\))?                    # jest
    | \s*---\ PASS:\ .* | ===\ (?:PAUSE|CONT)\ .*   # go
    | \s*\d+/\d+\ Test\ +\#\d+:\ .*\ Passed\ .*     # ctest
    | \s*Passed\ \S+\ \[.*\] | \s*\[\+\]\ .*\dms.*  # dotnet, Pester
    | \[\ +OK\ \]\ .*                               # GoogleTest
    | \S+\ >\ .*\ PASSED                            # Gradle
    | \[INFO\]\ Tests\ run:\ \d+,\ Failures:\ 0,\ Errors:\ 0,\ Skipped:\ 0,\ Time\ .*
    | \s*ok\ \d+\ (?!.*\#\ (?i:skip|todo)).*        # TAP
    """,
    re.VERBOSE,
)
# These belong to the pass next to them: the line that announces a test, and the details under a TAP result.
_ANNOUNCEMENT = re.compile(r"=== RUN |\[ RUN +\] |\s*# Subtest: |\s*Start +\d+: |\[INFO\] Running ")
_TAP_DETAIL = re.compile(r"\s+(?:---|\.\.\.|duration_ms: [\d.]+|type: '\w+')")
_TEST_SUMMARY = re.compile(
    r"\d (?:passed|failed)\b|\b(?:Tests run:|Passed:) +\d|^(?:Ran \d+ tests? |ok\s|PASS$|FAIL\b)"
    r"|^ *\d+ pass(?:ing \(.*)?$|^[#ℹ] pass \d|\d tests? (?:ran|run:|completed)",
    re.MULTILINE,
)
# The summaries of the runners that print ticks.
_TICKS_PASSED = re.compile(
    r"^ *(?:Tests:? .*?\b(\d+) passed|(\d+) pass(?:(?:ed|ing) \([\d.]+\w+\))?$|ℹ pass (\d+))", re.MULTILINE
)
_TICK = re.compile(r"\s*[✓✔√]")
_ROUTINE = (
    # pip
    r"\s*(?:Collecting \S+|(?:Downloading|Using cached) \S+ \(.*B\)|Processing \S+\.whl)(?: \(from .*\))?$",
    r"Requirement already satisfied: .* \(from (?!-r )",
    r"\s+(?:Building wheel|Preparing metadata|Installing build|Getting req).*(?:done'?|started)$",
    r"\s+(?:Created wheel for |Stored in directory: |━+ [\d.]+/[\d.]+ \w?B)",
    # cargo, go, npm, pnpm
    r"\s+(?:Compiling|Checking|Download(?:ed|ing)|Fresh|Documenting) \S+ v\d",
    r"go: downloading |npm (?:http|timing) |Progress: resolved \d",
    # Maven, Gradle
    r"(?:\[INFO\] )?Download(?:ing|ed) from \S+: |\[INFO\] ?-*$|\[INFO\] --- .* ---$",
    r"> Task :\S+(?: (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE))?$",
    # apt
    r"(?:Get|Hit):\d+ \w+://|\(Reading database|Selecting previously unselected ",
    r"(?:Preparing to unpack|Unpacking|Processing triggers for) .* \.\.\.$",
    # CMake, make
    r"\[(?:[ \d]+%|\d+/\d+)\] (?:Building|Compiling) ",
    r"(?:\S*[/-])?(?:cc|gcc|g\+\+|c\+\+|clang(?:\+\+)?) (?:.* )?-c |  (?:CC|CXX) +\S+$",
    # Docker
    r"[0-9a-f]{12}: (?:Pull|Waiting|Verifying|Download|Already)|#\d+ (?:sha256:|extracting )",
    # git status
    r'  \(use "git (?:add|restore|add/rm) (?:--staged )?<file>',
)
_CHATTER = re.compile("|".join(_ROUTINE))
_FEWEST = 4
_LONGEST = 4000


def fold_passes(lines: list[str], view: View) -> list[str]:
    passes = {at for at, line in enumerate(lines) if len(line) < _LONGEST and _PASS.fullmatch(line)}
    ending = "\n".join(lines[-400:])
    ticks = [at for at in passes if _TICK.match(lines[at])]
    # Ticks that no runner's summary accounts for may be a checklist that was the point of the command.
    if len(ticks) > sum(int("".join(counts)) for counts in _TICKS_PASSED.findall(ending)):
        passes.difference_update(ticks)
    if len(passes) < _FEWEST or not _TEST_SUMMARY.search(ending):
        return lines
    # Go announces all the subtests before it reports on any.
    passes |= _but_last({at for at, line in enumerate(lines) if line.startswith("=== RUN ")})
    for at in sorted(passes):
        if at and at - 1 not in passes and _ANNOUNCEMENT.match(lines[at - 1]):
            passes.add(at - 1)
        while (at := at + 1) < len(lines) and at not in passes and _TAP_DETAIL.fullmatch(lines[at]):
            passes.add(at)
    return drop(lines, passes, view.omitted(len(passes), "lines of passing tests"))


def fold_chatter(lines: list[str], view: View) -> list[str]:
    """Steps of a download or a build. After a failure, the last of each run stays: it may be the culprit."""
    steps = {at for at, line in enumerate(lines) if _CHATTER.match(line[:_LONGEST])}
    if not view.succeeded:
        steps = _but_last(steps)
    return drop(lines, steps, view.omitted(len(steps), "routine lines")) if len(steps) >= _FEWEST else lines


def _but_last(indexes: set[int]) -> set[int]:
    """Without the last of each run of neighbours."""
    return {at for at in indexes if at + 1 in indexes}


def fold_repeats(lines: list[str], view: View) -> list[str]:
    result: list[str] = []
    for line, copies in groupby(lines):
        count = len(list(copies))
        is_worthwhile = count > _FEWEST and len(line) * count > 200
        result += [line, view.omitted(count - 1, "identical lines")] if is_worthwhile else [line] * count
    return result
