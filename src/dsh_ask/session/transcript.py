"""A session as a person reads it: everything that was said, even if the model has since lost sight of it."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from dsh_ask.core.lock import try_lock
from dsh_ask.core.messages import Message, ToolCall, Usage, own_kind, without_markers
from dsh_ask.core.text import one_line
from dsh_ask.session.history import ACCEPTED, HeaderData, MessageData, TurnEndData, ends_seed, read_message
from dsh_ask.session.listing import Listed
from dsh_ask.session.log import VERSION, Damaged, Entry, decode_entries, judge_ending, read_frames
from dsh_ask.session.session import LIMITS, LOST, Limits
from dsh_ask.session.store import LOCK_NAME, OtherVersion
from dsh_ask.session.subagents import DESCRIPTOR, Descriptor

_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "path", "description")
_LONGEST_SUMMARY = 200


class _DshChange(Struct, rename="camel"):
    old_text: str | None = None
    new_text: str = ""


class _DshMeta(Struct):
    """What DSH keeps of an edit, where we keep `Details`."""

    diffs: list[_DshChange] = []


class _LimitsNote(Struct):
    value: Limits


class Totals(Struct):
    """What a turn or a session has used itself, without what it inherited. `cost` covers known prices."""

    model: str = ""
    steps: int = 0
    usage: Usage = msgspec.field(default_factory=Usage)
    cost: float | None = None

    def plus(self, reply: MessageData) -> "Totals":
        source = reply.message.source
        cost = self.cost if reply.cost is None else (self.cost or 0) + reply.cost
        usage = self.usage + (reply.usage or Usage())
        return Totals(f"{source.provider}/{source.model}", self.steps + 1, usage, cost)


class Call(Struct, gc=False):
    """A tool call, with its result once that is logged."""

    request: ToolCall
    result: Message | None = None
    meta: Raw = Raw()

    @property
    def arguments(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.request.arguments, type=dict[str, Any])
        except msgspec.DecodeError:
            return {"arguments": self.request.arguments}

    @property
    def summary(self) -> str:
        arguments = self.arguments
        candidates = [*map(arguments.get, _TELLING_ARGUMENTS), *arguments.values()]
        return one_line(next((each for each in candidates if isinstance(each, str)), "")[:_LONGEST_SUMMARY])

    @property
    def flaw(self) -> Literal["failed", "refused", "stopped"] | None:
        if not (self.result and self.result.is_error):
            return None
        details = self.result.source.details
        return (details and details.halt) or "failed"

    @property
    def diff(self) -> list[str]:
        """The change that the call made, as the lines of a unified diff without the file names."""
        if self.result and self.result.source.details:
            return self.result.source.details.diff.split("\n")[2:]
        try:
            changes = msgspec.json.decode(self.meta, type=_DshMeta).diffs
        except msgspec.DecodeError:
            return []
        from dsh_ask.workspace.diffs import unified_diff

        diffs = (
            unified_diff("", each.old_text and f"{each.old_text}\n", f"{each.new_text}\n") for each in changes
        )
        return [line for diff in diffs for line in diff[2:]]


class QuestionItem(Struct, gc=False):
    """A message from the user, and its time in epoch milliseconds."""

    message: Message
    time: int
    # Its turn ended before the model was asked again.
    was_unread: bool = False

    @property
    def text(self) -> str:
        return self.message.text


class Aside(Struct, gc=False):
    """Told to the model by someone other than the user: context, a notice, a summary."""

    kind: str
    text: str


class ReplyItem(Struct, gc=False):
    """A message from the model, with its calls."""

    data: MessageData
    calls: list[Call]
    # What its turn has used up to here.
    turn: Totals

    @property
    def text(self) -> str:
        return without_markers(self.data.message.text)

    @property
    def reasoning(self) -> str:
        return without_markers(self.data.message.reasoning)


class Halt(Struct, gc=False):
    """A turn that did not run to its end. `kind` is DSH's reason, or `LOST`."""

    kind: str
    text: str


Item = QuestionItem | Aside | ReplyItem | Halt
Progress = Literal["going", "ended", "killed"]


class Transcript:
    """Follows a log of the current format as it grows."""

    def __init__(self, listed: Listed) -> None:
        self.items: list[Item] = []
        # How many leading items are a copy of the parent's.
        self.inherited = 0
        self.totals = Totals()
        self.limits = Limits()
        # The words that began the latest turn.
        self.question = ""
        # For the id of each message that began a turn, the index of the last item that came of it.
        self.endings: dict[str, int] = {}
        # What the user has sent that has yet to join the conversation, by its id.
        self.queued: dict[str, QuestionItem] = {}
        # The command that continues this session from any terminal.
        self.command = f"ask --session {shlex.quote(listed.id)}"
        # The log goes on past what could be read, and no writer has repaired it yet.
        self.is_garbled = False
        self._path = Path(listed.path)
        self._is_in_turn = self._is_in_step = self._has_limits = False
        self._turn = Totals()
        self._created = listed.created
        self._stamp = (listed.size, listed.updated)
        self._opening_id = ""
        self._length = 0
        self._seq = 0
        self._calls: dict[str, Call] = {}

    def is_start_of(self, listed: Listed) -> bool:
        """False if the log was begun again, or changed without growing, since this was read."""
        is_unchanged = (listed.size, listed.updated) == self._stamp
        return listed.created == self._created and (is_unchanged or listed.size > self._stamp[0])

    def progress(self) -> Progress:
        """A turn that is open in the log is still going only if some process holds the session."""
        if not self._is_in_turn:
            return "ended"
        with suppress(OSError):
            if (lock := try_lock(self._path.with_name(LOCK_NAME))) is None:
                return "going"
            lock.release()
        self.catch_up()  # It may have ended a moment ago.
        return "killed" if self._is_in_turn else "ended"

    def catch_up(self) -> None:
        """Read what was appended since the last call. Raises `Damaged`, after which this is of no use."""
        start = self._length
        with self._path.open("rb") as file:
            file.seek(start)
            content = file.read()
            self._stamp = (start + len(content), os.fstat(file.fileno()).st_mtime_ns // 1_000_000)
        found = list(read_frames(content))
        length = found[-1][1] if found else 0
        if (ending := judge_ending(content[length:])) == "damaged":
            raise Damaged(self._path, f"byte {start + length}")
        self.is_garbled = ending == "garbled"
        try:
            for entry in decode_entries(b"".join(lines for lines, _ in found[0 if start else 1 :])):
                self._apply(entry)
        except (ValueError, AttributeError) as problem:
            raise Damaged(self._path, problem) from None
        self._length += length

    def _apply(self, entry: Entry) -> None:
        if entry.seq != self._seq:
            raise ValueError(f"seq {entry.seq}")
        self._seq += 1
        if entry.type == "assistant/message" and entry.surface_op == "append":
            self._add_reply(read_message(entry))
        elif entry.type == "tool/result" and entry.surface_op == "append":
            data = read_message(entry)
            if call := self._calls.pop(data.message.tool_call_id or "", None):
                call.result, call.meta = data.message, data.meta.copy()
        elif entry.type == "user/message":
            self._add_input(read_message(entry).message, entry.time)
        elif entry.type == ACCEPTED:
            if (message := entry.read(Message)).source.kind == "user":
                self.queued[message.id] = QuestionItem(message, entry.time, was_unread=True)
        elif entry.type in ("step/start", "step/end"):
            self._is_in_step = entry.type == "step/start"
        elif entry.type == "turn/start":
            self._is_in_turn, self._turn = True, Totals()
        elif entry.type == "turn/end":
            self._end_turn(entry.read(TurnEndData))
        elif entry.type == own_kind(LOST):
            self.items.append(Halt(LOST, ""))
        elif ends_seed(entry):
            self.inherited, self.totals, self.queued = len(self.items), Totals(), {}
        else:
            self._apply_setting(entry)

    def _apply_setting(self, entry: Entry) -> None:
        if entry.type == own_kind(LIMITS):
            self.limits, self._has_limits = entry.read(_LimitsNote).value, True
        elif entry.type == "sandbox/mode" and entry.read(dict).get("mode") == "read-only":  # Set in DSH.
            self.limits.permission = "read-only"
        elif entry.type == "request/header":
            header = entry.read(HeaderData).header
            self.totals.model = f"{header.config.get('provider')}/{header.config.get('model')}"
            if not self._has_limits:
                self.limits.no_tools = not header.tools
        elif entry.type == DESCRIPTOR and (descriptor := entry.read(Descriptor)).agent_model:
            self.totals.model = f"{descriptor.agent_provider}/{descriptor.agent_model}"

    def _add_input(self, message: Message, time: int) -> None:
        kind = message.source.kind
        if kind == "user":
            was_queued = self.queued.pop(message.id, None) is not None
            self.items.append(QuestionItem(message, time, was_queued and not self._is_in_step))
            if self._is_in_step and not self._turn.steps:
                self._opening_id = message.id
                self.question = self.question if message.source.quote else message.typed
        else:
            self.items.append(Aside(kind, message.text))
        # In a log from before there were notes of limits, the mode is known from what the model was told.
        if kind == own_kind("environment") and not self._has_limits:
            self.limits.permission = "read-only" if "\nPermission: read-only" in message.text else "guarded"

    def _end_turn(self, data: TurnEndData) -> None:
        self._is_in_turn = False
        if data.reason.kind not in ("completed", "forked"):
            text = data.reason.error.message if data.reason.error else ""
            self.items.append(Halt(data.reason.kind, text))
        if self._opening_id:
            self.endings[self._opening_id] = len(self.items) - 1

    def _add_reply(self, data: MessageData) -> None:
        calls = [Call(request) for request in data.message.calls]
        self._calls = {call.request.id: call for call in calls}
        self.totals, self._turn = self.totals.plus(data), self._turn.plus(data)
        self.items.append(ReplyItem(data, calls, self._turn))


def open_transcript(listed: Listed, known: Transcript | None = None) -> Transcript:
    """`known` is an earlier reading to go on from. Raises `OtherVersion`, or `Damaged` after noting it."""
    if listed.version != VERSION:
        raise OtherVersion(listed.id, listed.version)
    transcript = known if known and known.is_start_of(listed) else Transcript(listed)
    try:
        if not listed.created:
            raise Damaged(Path(listed.path), "byte 0")
        transcript.catch_up()
        listed.is_damaged |= transcript.is_garbled
    except (OSError, Damaged) as problem:
        listed.is_damaged = True
        raise problem if isinstance(problem, Damaged) else Damaged(Path(listed.path), problem) from None
    return transcript
