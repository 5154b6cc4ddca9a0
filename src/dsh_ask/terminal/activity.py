"""The lasting lines on stderr: thoughts, tool calls and their results, subagents' endings and long waits."""

import time

from dsh_ask.core.events import (
    Done,
    Doubt,
    Event,
    ReasoningDelta,
    Replied,
    Status,
    TextDelta,
    ToolFinished,
    ToolStarted,
)
from dsh_ask.core.i18n import t
from dsh_ask.core.text import one_line
from dsh_ask.terminal.cells import clip, most_cells
from dsh_ask.terminal.labels import Labels
from dsh_ask.terminal.screen import Screen
from dsh_ask.terminal.styles import Style
from dsh_ask.terminal.thoughts import Thoughts

_COLUMNS_IN_A_LOG = 200
# The width of every heading.
MARGIN = " " * 7
_LONGEST_THOUGHT = 160
_ROOT_OPENING_LINES = 3
# Between two thoughts of subagents, however many there are.
_CHILD_THOUGHT_SECONDS = 0.5
_ROUTINE_STATES = ("preparing", "requesting", "waiting")


def describe_status(status: Status) -> str:
    parts = [t(f"terminal.state.{status.state}"), one_line(status.detail)]
    if status.progress is not None:
        parts.append(f"{int(status.progress * 100)}%")
    return " · ".join(filter(None, parts))


class Activity:
    """Writes a line for each event that deserves one."""

    def __init__(self, screen: Screen, style: Style, labels: Labels, here: str) -> None:
        self._here = here
        self._labels = labels
        self._screen = screen
        self._style = style
        self._thoughts: dict[str, Thoughts] = {}
        self._next_child_thought = 0.0
        self._last_wait: object = None
        # The line of each running call, by its session and id, and the screen's count of writes after it.
        self._calls: dict[tuple[str, str], tuple[str, int]] = {}

    def show(self, event: Event) -> None:
        if isinstance(event, ReasoningDelta):
            if event.session not in self._thoughts:
                columns = self._columns()
                start = t("terminal.thought") + self._labels.of(event, columns // 2)
                cells = min(columns - 1 - most_cells(start), _LONGEST_THOUGHT)
                self._thoughts[event.session] = Thoughts(cells, 1 if event.agent else _ROOT_OPENING_LINES)
            self._think(event, self._thoughts[event.session].add(event.text))
        elif isinstance(event, TextDelta):
            if event.session in self._thoughts:
                self._think(event, self._thoughts[event.session].finish())
        elif isinstance(event, Doubt):
            if event.session in self._thoughts:
                self._thoughts[event.session].omit(event.text)
        elif isinstance(event, Replied):
            if thoughts := self._thoughts.pop(event.session, None):
                self._think(event, thoughts.finish())
        elif isinstance(event, ToolStarted):
            # Joined by spaces alone, two commands would read as one.
            line = f"{event.name} {event.summary.strip()}".replace("\n", " ↵ ")
            self._write(event, "operation", line, "operation")
            self._calls[event.session, event.id] = line, self._screen.writes
        elif isinstance(event, ToolFinished):
            self._show_result(event)
        elif isinstance(event, Status):
            self._log_wait(event)
        elif isinstance(event, Done) and event.agent and event.outcome != "cancelled":
            self._write(event, event.outcome, event.error or "", "attention" if event.error else "status")

    def remark(self, text: str) -> None:
        """What the root said before a call, where that is kept out of stdout."""
        if line := one_line(text):
            self._screen.write_line(self._style.paint(t("terminal.remark") + line, "status"))

    def note_refusal(self, session: str, call_id: str) -> None:
        """The user has just said no to this call, and need not be told that it failed."""
        self._calls.pop((session, call_id), None)

    def _think(self, event: Event, lines: list[str]) -> None:
        for line in lines:
            if event.agent:
                if time.monotonic() < self._next_child_thought:
                    return
                self._next_child_thought = time.monotonic() + _CHILD_THOUGHT_SECONDS
            self._write(event, "thought", line, "thinking")

    def _show_result(self, call: ToolFinished) -> None:
        """Under the call's own line, which is repeated if anything has come between."""
        line, writes = self._calls.pop((call.session, call.id), ("", 0))
        has_failed = call.is_error or call.details.exit_code
        is_notable = has_failed or call.details.diff or call.details.timed_out
        if not (line and is_notable and self._screen.err.is_terminal):
            return
        from dsh_ask.terminal.results import result_rows

        if writes != self._screen.writes:
            kind = "failed" if has_failed else "wait" if call.details.timed_out else "completed"
            self._write(call, kind, line, "status")
        for row in result_rows(call, self._style, self._columns() - 1 - len(MARGIN), self._here):
            self._screen.write_line(MARGIN + row)

    def _log_wait(self, status: Status) -> None:
        """With no spinner, an unusual wait gets a line, and progress one for each tenth."""
        if self._style.is_plain and status.state not in _ROUTINE_STATES:
            step = status.detail if status.progress is None else int(status.progress * 10)
            wait = (status.session, status.state, step)
            if wait != self._last_wait:
                self._last_wait = wait
                self._write(status, "wait", describe_status(status), "status")

    def _write(self, event: Event, kind: str, text: str, role: str) -> None:
        columns = self._columns()
        heading, label = t(f"terminal.{kind}"), self._labels.of(event, columns // 2 if text else columns - 12)
        line = heading + (label + one_line(text[: columns * 8]) if text else label.removesuffix(" › "))
        if not isinstance(event, Done):  # The cause of a failure is worth more than one row.
            line = clip(line, columns - 1)
        start, label, rest = line.partition(label) if label else (line, "", "")
        paint = self._style.paint
        self._screen.write_line(paint(start, role) + paint(label, "status") + paint(rest, role))

    def _columns(self) -> int:
        return self._screen.err.size()[0] if self._screen.err.is_terminal else _COLUMNS_IN_A_LOG
