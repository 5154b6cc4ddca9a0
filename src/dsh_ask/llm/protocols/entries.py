"""A logged conversation, made fit to send on one route, whichever routes wrote it.

What is sent for a message depends only on the messages before it, so each request extends the last.
"""

import os
import re
from binascii import b2a_base64
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.messages import Block, Message, Reasoning, Text, ToolCall
from dsh_ask.core.routes import Replay, Reply, Request, Route

Opaque = dict[str, Any]


class EncodedImage(Struct, frozen=True):
    """An image as it is sent."""

    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class UserEntry(Struct, gc=False):
    """A user's message or, with a `call_id`, a tool's result. `text` is never empty."""

    text: str
    images: list[EncodedImage]
    call_id: str = ""
    is_error: bool = False


class AssistantEntry(Struct, gc=False):
    """An assistant's message. Another model's has neither reasoning nor opaque data."""

    blocks: list[tuple[Block, Opaque]]
    # Its signatures are void, because it or what precedes it has changed.
    stale: bool


def prepare(route: Route, request: Request) -> Iterator[UserEntry | AssistantEntry]:
    replays = [_replay(message, route) for message in request.messages]
    voiding = (at for at, replay in enumerate(replays) if replay and replay.voids_earlier)
    stale = max([request.stale, *voiding])
    as_text = not request.tools  # Several providers refuse calls in a request that offers no tools.
    ids = _CallIds()
    for at, (message, replay) in enumerate(zip(request.messages, replays, strict=True)):
        if message.role != "assistant":
            yield _user_entry(message, route, ids, as_text=as_text)
        elif blocks := list(_blocks(message, replay, route, ids, as_text=as_text)):
            yield AssistantEntry(blocks, at < stale or (as_text and bool(message.calls)))


def finalise(reply: Reply, request: Request, *, voids_earlier: bool) -> Reply:
    """Give a reader's reply call ids that are new to the session, and drop a `replay` that says nothing."""
    if reply.calls:
        _make_ids_unique(reply.calls, request)
    if reply.replay and (voids_earlier or any(reply.replay.blocks)):
        return replace(reply, replay=replace(reply.replay, voids_earlier=voids_earlier))
    return replace(reply, replay=None)


def join_user_messages(request: Request) -> Request:
    """For chat templates that insist on strict turns."""
    messages: list[Message] = []
    for role, run in groupby(request.messages, lambda message: message.role):
        first, *rest = group = list(run)
        if role == "user" and rest:
            source = replace(first.source, images=[image for each in group for image in each.source.images])
            group = [replace(first, source=source, content=[Text("\n\n".join(each.text for each in group))])]
        messages += group
    return replace(request, messages=messages)


class _CallIds:
    """Ids as sent. Another model's may be too long, hold characters that this one refuses, or repeat."""

    def __init__(self) -> None:
        self._sent: set[str] = set()
        self._latest: dict[str, str] = {}

    def assign(self, logged: str, *, is_own: bool) -> str:
        is_valid = logged if is_own else len(logged) <= 40 and _is_plain(logged)
        sent = logged if is_valid and logged not in self._sent else f"earlier_call_{len(self._sent)}"
        self._sent.add(sent)
        self._latest[logged] = sent
        return sent

    def sent_as(self, logged: str) -> str:
        return self._latest.get(logged, logged)


def _is_plain(name: str) -> bool:
    return name.isascii() and name.replace("_", "x").replace("-", "x").isalnum()


def _is_own(message: Message, route: Route) -> bool:
    return message.source.model == route.model and message.source.provider == route.logged_provider


def _replay(message: Message, route: Route) -> Replay | None:
    source = message.source
    if not (source.replay or source.replay_state) or not _is_own(message, route):
        return None
    try:
        replay = msgspec.convert(source.replay or _from_dsh(source.replay_state), Replay)
    except msgspec.DecodeError:
        return None
    fits = replay.protocol == route.protocol and len(replay.blocks) == len(message.content)
    return replay if fits else None


def _from_dsh(state: Any) -> dict[str, Any] | None:
    """DSH's record of a message's opaque data, in the shape of ours. Raises `msgspec.DecodeError`."""
    match state:
        case {"response": {"kind": "deepseek-messages"}, "blocks": blocks}:
            return {"protocol": "anthropic-messages", "blocks": blocks}
        case {"response": {"kind": "pi-ai", "api": protocol}, "blocks": list(blocks)}:
            return {"protocol": protocol, "blocks": [_from_pi(protocol, block) for block in blocks]}
    return None


def _from_pi(protocol: str, block: Any) -> Any:
    """pi-ai has one field for what each protocol attaches to reasoning."""
    match protocol, block:
        case "anthropic-messages", {"thinkingSignature": str(sealed), "redacted": True}:
            return {"data": sealed}
        case "anthropic-messages", {"thinkingSignature": str(signature)}:
            return {"signature": signature}
        case "openai-responses", {"thinkingSignature": str(item)}:
            return msgspec.json.decode(item)
        case "openai-completions", {"thinkingSignature": "reasoning" | "reasoning_content" as field}:
            return {"field": field}
    return {}


def _user_entry(message: Message, route: Route, ids: _CallIds, *, as_text: bool) -> UserEntry:
    text, images = _text_and_images(message, route)
    if message.role != "tool":
        return UserEntry(text if text.strip() else "(empty message)", images)
    if as_text:
        return UserEntry(f"[Result of an earlier tool call]\n{text}", images)
    call_id = ids.sent_as(message.tool_call_id or "")
    return UserEntry(text if text.strip() else "(no output)", images, call_id, bool(message.is_error))


def _blocks(
    message: Message, replay: Replay | None, route: Route, ids: _CallIds, *, as_text: bool
) -> Iterator[tuple[Block, Opaque]]:
    is_own = _is_own(message, route)
    for at, block in enumerate(message.content):
        opaque = replay.blocks[at] if replay else {}
        if not isinstance(block, ToolCall):
            if is_own or not isinstance(block, Reasoning):
                yield block, opaque
        elif as_text:
            yield Text(f"\n[Called the tool {block.name} with {block.arguments}]"), {}
        else:
            name = block.name if _is_plain(block.name) else re.sub(r"[^\w-]", "_", block.name, flags=re.ASCII)
            yield ToolCall(ids.assign(block.id, is_own=is_own), name[:64], _valid(block.arguments)), opaque


def _valid(arguments: str) -> str:
    """DSH logs arguments that do not parse as they came, and providers refuse them."""
    try:
        msgspec.json.decode(arguments, type=dict)
    except msgspec.DecodeError:
        return "{}"
    return arguments


def _text_and_images(message: Message, route: Route) -> tuple[str, list[EncodedImage]]:
    text, images = message.text, []
    for image in message.source.images:
        if not route.vision:
            text += "\n[An image is left out here: this model cannot see images.]"
            continue
        try:
            content = Path(image.path).read_bytes()
        except OSError:
            text += "\n[An image is left out here: its file no longer exists.]"
        else:
            images.append(EncodedImage(image.media_type, b2a_base64(content, newline=False).decode()))
    return text, images


def _make_ids_unique(calls: list[ToolCall], request: Request) -> None:
    taken = {"", *(call.id for message in request.messages for call in message.calls)}
    # Ids such as "0" and "read:3" count from the start of the prompt, and compaction hides their twins.
    is_compacted = any(message.source.compaction_id for message in request.messages)
    for call in calls:
        if call.id in taken or (is_compacted and re.search(r"(^|[_:-])\d+$", call.id)):
            call.id = f"call_{os.urandom(12).hex()}"
        taken.add(call.id)
