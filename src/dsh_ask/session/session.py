"""An open session: the only writer of its log, and the keeper of DSH's rules about order.

Whatever state a writer stops in, `end_turn` brings the log back to one that DSH loads. An error,
Ctrl-C and the repair after a crash all take that same path.
"""

import threading
from collections.abc import Reversible, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from dsh_ask.core.errors import AskError
from dsh_ask.core.lock import Lock
from dsh_ask.core.messages import Details, Message, Source, Text, ToolSpec, own_kind, tokens_in, tool_message
from dsh_ask.core.routes import Route
from dsh_ask.core.text import clip_end, one_line
from dsh_ask.safety.permissions import Mode
from dsh_ask.session.history import (
    ACCEPTED,
    RETRACTED,
    EndReason,
    History,
    Item,
    TurnEndData,
    last_question,
    read_message,
)
from dsh_ask.session.log import Appender, Damaged, Entry, Log, Replace

Note = TypeVar("Note")

# The note that extends the system prompt: `--system`, or a subagent's persona.
PERSONA = "persona"
# The note that holds `Limits`.
LIMITS = "limits"
# The note that marks where a garbled end was cut off, and holds its size.
LOST = "lost"

_TITLE_LENGTH = 80
_OUTCOME_UNKNOWN = "Interrupted while running. It may have taken effect: check before repeating it."
_NOT_STARTED = "Interrupted before this call started."


class Limits(Struct, rename="camel"):
    """What a session's latest question was held to. A retry, or a turn from the web page, gets no more."""

    permission: Mode = "guarded"
    no_tools: bool = False
    max_cost: float | None = None


def last_note(entries: Reversible[Entry], name: str, shape: type[Note]) -> Note | None:
    kind = own_kind(name)
    entry = next((each for each in reversed(entries) if each.type == kind), None)
    return msgspec.convert(entry.read(dict)["value"], shape) if entry else None


class Session:
    """A locked log and its history. Entries are added in memory, and written by `save`."""

    def __init__(self, log: Log, lock: Lock) -> None:
        """Raises `Damaged`."""
        self.log = log
        self.id = log.header.id
        # The id as a safe file name.
        self.folder_name = log.path.parent.name
        try:
            self.history = History(log.entries)
        except (ValueError, msgspec.DecodeError) as problem:
            raise Damaged(log.path, problem) from None
        self._lock = lock
        self._appender = Appender(log)
        self._saved = len(log.entries)
        self._writing = threading.RLock()  # Parallel tools and the user's input come from other threads.
        if log.garbled:
            self.set_note(LOST, len(log.garbled))

    def add(self, kind: str, data: object, **envelope: Any) -> int:
        """Add an event and return its seq. It reaches the file at the next `save`."""
        with self._writing:
            entry = Entry.now(kind, len(self.log.entries), data, **envelope)
            self.history.apply(entry)
            self.log.entries.append(entry)
            return entry.seq

    def save(self, *, durable: bool = False) -> None:
        """Write what was added, all or nothing. That survives a kill; `durable` also survives a power cut."""
        with self._writing:
            try:
                self._appender.append(self.log.entries[self._saved :], durable=durable)
            except OSError as problem:
                raise AskError("session.cannot_save", path=self.log.path, cause=problem.strerror) from None
            self._saved = len(self.log.entries)

    def close(self) -> None:
        self._appender.close()
        self._lock.release()

    def set_note(self, name: str, value: object) -> None:
        """Keep a value with the session, in an event that DSH skips. DSH may upload it: no secrets."""
        self.add(own_kind(name), {"value": value}, ignorable=True)

    def note(self, name: str, shape: type[Note]) -> Note | None:
        return last_note(self.history.latest.values(), name, shape)

    def start_turn(self) -> None:
        self.add("turn/start", {"turn": self.history.turn + 1})

    def start_step(self) -> None:
        self.add("step/start", {"turn": self.history.turn, "step": self.history.step + 1})

    def end_step(self) -> None:
        for call in list(self.history.unanswered.values()):
            may_have_run = call.id in self.history.begun or self.log.garbled
            text = _OUTCOME_UNKNOWN if may_have_run else _NOT_STARTED
            result = tool_message(call, text, is_error=True)
            result.source.details = Details(halt="stopped")
            self.add_result(result)
        self.add("step/end", self._position())

    def end_turn(self, reason: EndReason) -> None:
        """Close whatever is open. After an early end, unread input joins the conversation here."""
        if self.history.is_open("compaction"):
            started = self.history.latest["compaction/start"].read(dict)
            self.add("compaction/end", started | {"error": "interrupted"})
        if self.history.is_open("step"):
            self.end_step()
        if self.history.is_open("turn"):
            if reason.kind != "completed" and self.history.items:
                for message in list(self.history.pending.values()):
                    self.add_input(message)
            self.add("turn/end", TurnEndData(self.history.turn, reason))

    def set_system_prompt(self, text: str) -> None:
        current = self.history.last_of_kind("system-prompt")
        if current is None or current.message.text != text:
            message = Message("system", Source("system-prompt"), [Text(text)])
            self._add_message("system/message", message, **(_replacing([current]) if current else {}))

    def set_request_header(self, route: Route, tools: list[ToolSpec]) -> None:
        config = {"provider": route.logged_provider, "model": route.model}
        config |= {"reasoningEffort": route.effort} if route.effort else {}
        encoded_tools = Raw(msgspec.json.encode(tools)) if tools else Raw()
        current = self.history.header
        if current is None or (current.config, current.tools) != (config, encoded_tools):
            header = {"config": config, "tools": encoded_tools} if tools else {"config": config}
            self.add("request/header", {"header": header, "reason": "change" if current else "initial"})

    def accept(self, message: Message) -> None:
        """Keep input that cannot join the conversation until the step is over. Safe in any thread."""
        self.add(ACCEPTED, message, ignorable=True)
        with suppress(AskError):  # The agent's own next save reports it.
            self.save()

    def add_input(self, message: Message) -> None:
        seq = self.add("user/message", message, surface_op="append")
        title = one_line(clip_end(message.text.strip().partition("\n")[0], _TITLE_LENGTH))
        if title and message.source.kind == "user" and "session/title" not in self.history.latest:
            self.add("session/title", {"title": title, "messageSeqs": [seq], "source": {"kind": "fallback"}})

    def add_reply(self, message: Message, **details: object) -> None:
        """`details` are the event's optional `usage`, `cost` and `interrupted`."""
        known = {name: value for name, value in details.items() if value is not None}
        self._add_message("assistant/message", message, {"stream": [], **known})

    def begin_call(self, call_id: str) -> None:
        if call_id not in self.history.begun:
            call = self.history.unanswered[call_id]
            data = {"callId": call.id, "name": call.name, "arguments": call.arguments}
            self.add("tool/call", self._position() | data)

    def add_result(self, message: Message) -> None:
        call_id = message.tool_call_id or ""
        self.begin_call(call_id)
        self._add_message("tool/result", message, source_event_seqs=[self.history.begun[call_id]])

    def replace(self, items: Sequence[Item], message: Message, route: Route) -> None:
        """Put `message` in the place of `items`: a shorter form of one result, or a checkpoint."""
        with self._writing:  # No other thread may save, or add, between the entries.
            if message.role == "tool":
                # DSH's pruning: the replacement may differ from the original in content alone.
                data = self.log.entries[items[0].seq].read(dict)
                data["message"]["content"] = message.content
                self.add("compaction/prune", _shadowing(items))
                self.add("tool/result", data, **_replacing(items))
                return
            identity = {"compactionId": message.source.compaction_id}
            summary = {"summary": message.content, "provider": route.logged_provider, "model": route.model}
            start = self.add("compaction/start", identity | {"turn": self.history.turn})
            noted = self.add("compaction/summary", identity | summary | _shadowing(items))
            self.add("user/message", message, **_replacing(items, start, noted))
            self.add("compaction/end", identity | {"turn": self.history.turn})

    def retract_question(self) -> Message:
        """Hide the last question and all that followed from the model, and return it to be asked again.

        The log only grows, so an empty message replaces them. DSH allows that only inside a step, so it gets
        a turn of its own. Raises `AskError` if there is no question.
        """
        if (entry := last_question(self.log.entries)) is None:
            raise AskError("conversation.nothing_to_retry")
        self.end_turn(EndReason("interrupted"))  # One that a crash left open.
        if items := self.history.items_from(entry.seq):
            self.start_turn()
            self.start_step()
            self._add_message(
                "developer/message", Message("developer", Source(RETRACTED), []), **_replacing(items)
            )
            self.end_turn(EndReason("completed"))
        question = read_message(entry).message
        return Message("user", question.source, question.content)

    def _add_message(
        self, kind: str, message: Message, details: dict[str, object] | None = None, **envelope: Any
    ) -> None:
        data = {**self._position(), "message": message, **(details or {})}
        self.add(kind, data, **{"surface_op": "append", **envelope})

    def _position(self) -> dict[str, Any]:
        return {"turn": self.history.turn, "step": self.history.step}


def _replacing(items: Sequence[Item], *causes: int) -> dict[str, Any]:
    seqs = [item.seq for item in items]
    return {"surface_op": Replace("replace", seqs[0], seqs[-1]), "source_event_seqs": [*causes, *seqs]}


def _shadowing(items: Sequence[Item]) -> dict[str, Any]:
    seqs = [item.seq for item in items]
    return {
        "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
        "shadowedSeqs": seqs,
        "shadowedTokenCount": tokens_in(item.message for item in items),
    }
