"""Sending nothing twice: lines that an earlier result holds are pointed to.

A result is compared with the messages that its agent can see, and nothing else is remembered. So a pointer
cannot lead to what compaction has removed, to what another agent saw, or to another pointer.
"""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from dsh_ask.core.messages import Message, ToolCall
from dsh_ask.plugins.condense.repeats import FEWEST_LINES, find_repeats
from dsh_ask.safety.secrets import find_placeholder
from dsh_ask.workspace.numbering import without_numbers

_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]*\.[A-Za-z]\w*(?![\w./\\-])|\b[A-Z][a-z]+file\b")
# As `cat -n`, `nl` and `grep -n` write it.
_LINE_NUMBER = re.compile(r" *(\d{1,9})[\t:-]")
_VERDICT = re.compile(
    r"\b\d+ (?:pass(?:ed|ing)?|fail(?:ed|ing|ures?)?|errors?|problems?)\b|^\W*(?:FAIL|OK\b|BUILD |Tests run)"
    r"|^_+ [^_ ].* _+$"  # The title of a failure in pytest.
)
_SED_RANGE = re.compile(r"\b(\d{1,9}),(\d{1,9})p\b")
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ *(?:&&|;|\n)")
_LONGEST_LABEL = 70


class Invocation:
    """A tool call, as far as it matters for telling one result from another."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.is_read = name == "read"
        self.subject = str(arguments.get("file_path") or arguments.get("command") or arguments.get("job_id"))
        self.first, self.end = _lines_wanted(arguments)

    @cached_property
    def files(self) -> set[str]:
        """The names of those that it seems to concern."""
        return {re.split(r"[/\\]", self.subject)[-1]} if self.is_read else {*_FILE_NAME.findall(self.subject)}

    @cached_property
    def label(self) -> str:
        if self.is_read:
            path = "/".join(re.split(r"[/\\]", self.subject)[-2:])
            return f"read of {path}" + (f" from line {self.first}" if self.first > 1 else "")
        command = " ".join(_CHANGE_OF_FOLDER.sub("", self.subject).split())
        half = _LONGEST_LABEL // 2
        return f"`{command[:half]}…{command[-half:]}`" if len(command) > _LONGEST_LABEL else f"`{command}`"

    def is_like(self, other: "Invocation") -> bool:
        return self.subject == other.subject or bool(self.files & other.files)

    def overlaps(self, other: "Invocation") -> bool:
        shared = min(self.end, other.end) - max(self.first, other.first)
        return self.is_like(other) and shared > FEWEST_LINES


class SeenResult(msgspec.Struct):
    """A result that the model has read, and how many of its replies have come since."""

    call: Invocation
    message: Message
    age: int

    @property
    def has_pointers(self) -> bool:
        return bool(self.message.source.details and self.message.source.details.points_to)


class Earlier:
    """The results that one call's result may point to."""

    def __init__(self, messages: Sequence[Message], call: Invocation) -> None:
        self._call = call
        results = _results_in(messages)
        self._results = [] if _is_asked_again(call, results) else results
        # The ids of the calls that have been pointed to.
        self.used: set[str] = set()

    def point(self, text: str, handle: str, *, is_file: bool) -> str:
        """`text`, with markers for what it repeats. A command's verdict and last lines always stay."""
        # Lines that two files merely have in common are easier to read, and to edit, in their place.
        results = [each for each in self._results if not is_file or each.call.is_like(self._call)]
        sources = [_bare(each.message.text.split("\n"), each.call.is_read) for each in results]
        lines, ending = text.split("\n"), text.rstrip().count("\n") - 1

        def must_stay(at: int) -> bool:
            if self._call.is_read:  # A later question tells by placeholders which files held secrets.
                return bool(find_placeholder(lines[at]))
            return at >= ending or bool(_VERDICT.search(lines[at]))

        shown: list[str] = []
        at = 0
        for repeat in find_repeats(_bare(lines, self._call.is_read), sources, must_stay):
            source = results[repeat.source]
            extent = f"{repeat.end - repeat.start} lines"
            if self._call.is_read and (first := re.match(r"\d+", text)):
                extent = f"lines {int(first[0]) + repeat.start}-{int(first[0]) + repeat.end - 1}"
            shown += [*lines[at : repeat.start], f"[{extent} as in {self._name(source)}; recall {handle}]"]
            at = repeat.end
            self.used.add(source.message.tool_call_id or "")
        return "\n".join([*shown, *lines[at:]])

    def _name(self, source: SeenResult) -> str:
        label = source.call.label
        alike = [each for each in self._results if each.call.label == label]
        if source is alike[-1]:
            return f"the previous {label}"
        return f"the first {label}" if source is alike[0] else f"{label} number {alike.index(source) + 1}"


def _results_in(messages: Sequence[Message]) -> list[SeenResult]:
    """Those of the current step are left out: their order is not settled, and they may yet be cut."""
    results = []
    calls: dict[str, Invocation] = {}
    age = sum(message.role == "assistant" for message in messages)
    for message in messages:
        if message.role == "assistant":
            age -= 1
            calls = {
                call.id: Invocation(call.name, _arguments(call))
                for call in message.calls
                if call.name in ("read", "bash", "pwsh", "job_output")
            }
        elif age and message.tool_call_id in calls:
            results.append(SeenResult(calls[message.tool_call_id], message, age))
    return results


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except msgspec.DecodeError:  # DSH logs a call as the model wrote it.
        return {}


def _lines_wanted(arguments: dict[str, Any]) -> tuple[int, float]:
    """The first, and the one after the last. All of them, unless a read or a lone `sed -n` says otherwise."""
    if len(ranges := _SED_RANGE.findall(str(arguments.get("command")))) == 1:
        return int(ranges[0][0]), int(ranges[0][1]) + 1
    offset, limit = (str(arguments.get(key)) for key in ("offset", "limit"))
    first = int(offset) if offset.isdecimal() else 1
    return first, first + int(limit) if limit.isdecimal() else math.inf


def _is_asked_again(call: Invocation, results: list[SeenResult]) -> bool:
    """Whether the model has just been given a pointer for this, or keeps making the same call."""
    if any(each.age == 1 and each.has_pointers and each.call.overlaps(call) for each in results):
        return True
    return {1, 2} <= {each.age for each in results if each.call.label == call.label}


def _bare(rows: list[str], is_page: bool) -> list[str]:
    """Without line numbers, which an edit shifts. A command's go only where they follow from the last."""
    if is_page:
        return without_numbers(rows)
    lines, expected = [], None
    for row in rows:
        found = _LINE_NUMBER.match(row)
        lines.append(row[found.end() :] if found and int(found[1]) == expected else row)
        expected = int(found[1]) + 1 if found else None
    return lines
