"""A conversation's messages. Their JSON form is the one in DSH's session log."""

import re
from collections.abc import Iterable
from typing import Any, Literal
from uuid import uuid4

from msgspec import Struct, field

# What a model writes around a doubt, or around its own answer to one.
DOUBT_MARKER = "⟦(/?)([問问答])⟧"

BYTES_PER_TOKEN = 3.5
_TOKENS_PER_IMAGE = 1500


class Text(Struct, tag="text"):
    """A block of ordinary text."""

    text: str


class Reasoning(Struct, tag="reasoning"):
    """A block of the model's thinking."""

    text: str


class ToolCall(Struct, tag="tool-call"):
    """A block in which the model calls a tool. `arguments` is JSON text."""

    id: str
    name: str
    arguments: str


Block = Text | Reasoning | ToolCall


class Image(Struct, rename="camel"):
    """A picture that we keep under `$DSH_HOME/ask`, so that the log holds only its path."""

    path: str
    media_type: str


class Details(Struct):
    """What a tool call did, for front ends and hooks. The model does not see this."""

    # A unified diff, with secrets masked.
    diff: str = ""
    exit_code: int | None = None
    # Set for an error that was no failure of the tool's.
    halt: Literal["refused", "stopped"] | None = None
    # Why a command was halted. Its text starts with what it printed.
    stop_reason: str = ""
    # The command outlasted its time, and goes on as a job.
    timed_out: bool = False
    # Absolute paths.
    changed: list[str] = []
    read: list[str] = []
    # The calls whose results hold lines that this result only points to.
    points_to: list[str] = []
    # The URLs that a web search found.
    sources: list[str] = []


class Source(Struct, rename="camel", omit_defaults=True):
    """Who wrote a message. DSH tolerates extra keys here, so this is also where ours go."""

    kind: str
    provider: str | None = None
    model: str | None = None
    call_id: str | None = None
    compaction_id: str | None = None
    form: str | None = None
    summary: str | None = None
    sender_session_id: str | None = None
    # Opaque data (signatures, encrypted items) to return to the same route: DSH's record, then ours.
    replay_state: Any = None
    replay: Any = None
    images: list[Image] = []
    details: Details | None = None
    # The doubt that a user's message answers. It is quoted in a first block.
    quote: str | None = None
    # The names of what came with a user's message. Each is one of its last blocks.
    attachments: list[str] = []


class Message(Struct, rename="camel", omit_defaults=True):
    """One entry of a conversation."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    source: Source
    content: list[Block]
    tool_call_id: str | None = None
    is_error: bool | None = None
    id: str = field(default_factory=lambda: str(uuid4()))

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def typed(self) -> str:
        """The user's own words, without what they quote or attach."""
        start = 0 if self.source.quote is None else 1
        return text_of(self.content[start : len(self.content) - len(self.source.attachments)])

    @property
    def attachments(self) -> list[tuple[str, str]]:
        """The name and text of each."""
        names = self.source.attachments
        blocks = self.content[len(self.content) - len(names) :]
        return [(name, text_of([block]).strip()) for name, block in zip(names, blocks, strict=False)]

    @property
    def reasoning(self) -> str:
        return "".join(block.text for block in self.content if isinstance(block, Reasoning))

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.content)


class Usage(Struct, rename="camel"):
    """Token counts. `input_tokens` leaves out what was read from or written to the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))


class ToolSpec(Struct):
    """What a model is told about a tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


def text_of(blocks: list[Block]) -> str:
    return "".join(block.text for block in blocks if isinstance(block, Text))


def calls_in(blocks: list[Block]) -> list[ToolCall]:
    return [block for block in blocks if isinstance(block, ToolCall)]


def without_markers(text: str) -> str:
    return re.sub(DOUBT_MARKER, "", text) if "⟦" in text else text


def tokens_in(messages: Iterable[Message]) -> int:
    """An estimate, for use where the provider has not counted."""
    size = images = 0
    for message in messages:
        images += len(message.source.images)
        for block in message.content:
            size += len((block.arguments if isinstance(block, ToolCall) else block.text).encode())
    return round(size / BYTES_PER_TOKEN) + images * _TOKENS_PER_IMAGE


def own_kind(name: str) -> str:
    """A source kind or event type of ours, in the namespace that DSH leaves to plugins."""
    return f"plugin:dsh-ask/{name}"


def user_message(text: str, source: Source | None = None) -> Message:
    return Message("user", source or Source("user"), [Text(text)])


def user_input(text: str, quote: str | None = None) -> Message:
    """What the user typed, after the doubt that it answers, if any."""
    quoted: list[Block] = [] if quote is None else [Text(f"> {quote}\n\n")]
    return Message("user", Source("user", quote=quote), [*quoted, Text(text)])


def tool_message(call: ToolCall, text: str, *, is_error: bool) -> Message:
    return Message("tool", Source("tool", call_id=call.id), [Text(text)], call.id, is_error)
