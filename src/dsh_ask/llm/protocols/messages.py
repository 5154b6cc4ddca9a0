"""Anthropic's Messages."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from dsh_ask.core.messages import Reasoning, Text, ToolCall, ToolSpec, Usage
from dsh_ask.core.routes import Request, Route, SearchResult
from dsh_ask.llm.protocols.adapter import Adapter, Thinking
from dsh_ask.llm.protocols.entries import AssistantEntry, UserEntry, prepare
from dsh_ask.llm.protocols.reader import Part, ReplyReader

_CACHED = {"type": "ephemeral"}
# This protocol wants a limit on every request.
_DEFAULT_MAX_TOKENS = 32_000
_SMALLEST_BUDGET, _LARGEST_BUDGET = 1024, 16_384
_BUDGETS = {"minimal": _SMALLEST_BUDGET, "low": 2048, "medium": 8192}


def headers_for_key(key: str) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def build_body(route: Route, request: Request) -> dict[str, Any]:
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in request.tools
    ]
    system = {"type": "text", "text": request.system, "cache_control": _CACHED}
    messages = _messages(route, request)
    # Not at the top level, which Bedrock and Vertex refuse. The marker on the prompt serves new sessions.
    messages[-1]["content"][-1]["cache_control"] = _CACHED
    return {
        "model": route.model,
        "stream": True,
        "max_tokens": route.max_tokens or _DEFAULT_MAX_TOKENS,
        "tools": tools or None,
        "system": [system] if request.system else None,
        "messages": messages,
    }


def thinking_fields(route: Route, thinking: Thinking) -> dict[str, Any]:
    if not thinking.is_on:
        return {"thinking": {"type": "disabled"}}
    effort = {"output_config": {"effort": thinking.level}} if thinking.level else {}
    if route.compat.force_adaptive_thinking:
        return {"thinking": {"type": "adaptive", "display": "summarized"}, **effort}
    if not thinking.level:
        return {}
    if route.compat.thinking_format == "deepseek":
        return {"thinking": {"type": "enabled"}, **effort}
    room = max(_SMALLEST_BUDGET, (route.max_tokens or _DEFAULT_MAX_TOKENS) // 2)
    budget = min(_BUDGETS.get(thinking.level, _LARGEST_BUDGET), room)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def search_fields(uses: int) -> dict[str, Any]:
    tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": uses}
    return {"tools": [tool]}


def _messages(route: Route, request: Request) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for entry in prepare(route, request):
        role = "user" if isinstance(entry, UserEntry) else "assistant"
        blocks = _user(entry) if isinstance(entry, UserEntry) else _assistant(entry, route)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    return messages


def _user(entry: UserEntry) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [{"type": "text", "text": entry.text}]
    for image in entry.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    if not entry.call_id:
        return blocks
    content = blocks if entry.images else entry.text
    return [
        {"type": "tool_result", "tool_use_id": entry.call_id, "content": content, "is_error": entry.is_error}
    ]


def _assistant(entry: AssistantEntry, route: Route) -> list[dict[str, Any]]:
    wants_unsigned = route.compat.requires_reasoning_content
    blocks = list(_assistant_blocks(entry, wants_unsigned))
    while blocks and blocks[-1]["type"].endswith("thinking"):  # A message may not end in thinking.
        blocks.pop()
    if wants_unsigned and blocks and not any(block["type"] == "thinking" for block in blocks):
        blocks.insert(0, {"type": "thinking", "thinking": "", "signature": ""})
    return blocks


def _assistant_blocks(entry: AssistantEntry, wants_unsigned: bool) -> Iterator[dict[str, Any]]:
    for block, opaque in entry.blocks:
        signed = {} if entry.stale else opaque
        match block:
            case Text(text) if text.strip():
                yield {"type": "text", "text": text}
            case ToolCall(call_id, name, arguments):
                parsed = msgspec.json.decode(arguments)
                yield {"type": "tool_use", "id": call_id, "name": name, "input": parsed}
            case Reasoning() if "data" in signed:
                yield {"type": "redacted_thinking", "data": signed["data"]}
            case Reasoning(text) if signed.get("signature") or wants_unsigned:
                yield {"type": "thinking", "thinking": text, "signature": signed.get("signature", "")}


# In the order of `Usage`'s fields.
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Content(Struct, gc=False):
    """A block, or a piece of one."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    partial_json: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    content: Any = None
    citation: dict[str, Any] | None = None


class _WireMessage(Struct):
    content: list[_Content] | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class _MessageStart(Struct, tag="message_start"):
    message: _WireMessage


class _BlockStart(Struct, tag="content_block_start"):
    index: int
    content_block: _Content


class _BlockDelta(Struct, tag="content_block_delta", gc=False):
    index: int
    delta: _Content


class _MessageDelta(Struct, tag="message_delta"):
    delta: _WireMessage
    usage: dict[str, Any] | None = None


class _MessageStop(Struct, tag="message_stop"):
    pass


_Event = _MessageStart | _BlockStart | _BlockDelta | _MessageDelta | _MessageStop


class MessagesReader(ReplyReader[_Event]):
    """Reads a response in Messages."""

    decoder = msgspec.json.Decoder(_Event)

    def __init__(self, route: Route, tools: list[ToolSpec]) -> None:
        super().__init__(route, tools)
        self._open: dict[int, Part] = {}
        self._counts = dict.fromkeys(_COUNTS, 0)

    def _read_event(self, event: _Event) -> None:
        match event:
            case _BlockDelta():
                if part := self._open.get(event.index):
                    self._add(part, event.delta)
            case _BlockStart():
                self._start_block(event.index, event.content_block)
            case _MessageStart():
                self._read_message(event.message)
            case _MessageDelta():
                self._read_usage(event.usage)
                self._read_message(event.delta)
            case _MessageStop():
                self._end()

    def _read_whole(self, body: bytes) -> None:
        message = msgspec.json.decode(body, type=_WireMessage)
        if message.content is None:
            raise msgspec.ValidationError
        self._read_message(message)
        self._end()

    def _read_message(self, message: _WireMessage) -> None:
        for index, block in enumerate(message.content or ()):
            self._start_block(index, block)
        self._read_usage(message.usage)
        if message.stop_reason:
            self._read_finish(message.stop_reason)

    def _start_block(self, index: int, block: _Content) -> None:
        match block.type:
            case "text":
                part = self._start(Text)
            case "thinking" | "redacted_thinking":
                part = self._start(Reasoning)
            case "tool_use":
                part = self._start(ToolCall)
                part.id, part.name = block.id, block.name
                if block.input:
                    part.pieces.append(msgspec.json.encode(block.input).decode())
            case "web_search_tool_result" if isinstance(block.content, list):  # An error is an object.
                self._searches += 1
                pages = (page for page in block.content if page.get("url"))
                self._found += [SearchResult(page["url"], page.get("title") or "") for page in pages]
                return
            case _:
                return
        self._open[index] = part
        self._add(part, block)

    def _add(self, part: Part, piece: _Content) -> None:
        self._extend(part, piece.text or piece.thinking or piece.partial_json)
        if piece.signature:
            part.opaque["signature"] = part.opaque.get("signature", "") + piece.signature
        elif piece.data:
            part.opaque["data"] = piece.data
        elif (cited := piece.citation) and cited.get("url"):  # It goes before the pages that were only found.
            self._found.insert(
                0, SearchResult(cited["url"], cited.get("title") or "", cited.get("cited_text") or "")
            )

    def _read_usage(self, usage: dict[str, Any] | None) -> None:
        """Later counts replace earlier ones."""
        if usage:
            self._counts |= {name: usage[name] for name in _COUNTS if usage.get(name)}
            self._usage = Usage(*self._counts.values())


ADAPTER = Adapter(
    path="/messages",
    build_body=build_body,
    thinking_fields=thinking_fields,
    search_fields=search_fields,
    new_reader=MessagesReader,
    headers_for_key=headers_for_key,
    models_path="/models?limit=1000",
    default_max_tokens=_DEFAULT_MAX_TOKENS,
    largest_image=3.75,  # 5 MiB of base64.
)
