"""A request as plain turns, and the grammar that holds a reply to an answer or one valid call.

Chat templates differ in how they write tools, and many have no way. So every model gets the same short
form, and learns it from worked examples, which a small model follows far better than rules.
"""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec import Struct

from dsh_ask.core.messages import Message, ToolSpec
from dsh_ask.core.routes import Request

CALL_OPENING = '{"tool"'
_LONGEST_REMINDER = 200
_WANTS_JSON = r"(?i)\b(as|in|into|to|with|only|valid) json\b|\bjson (object|value|schema|only|for)\b"
_RULES = (
    "Answer general questions from your own knowledge. Only if a question is about the user's own files or "
    "project, reply with a tool call. Tools:"
)
# Calls are spaced as in the examples. A keyword that the engine cannot enforce is left to the tool to check.
_JSON_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


class ChatMessage(Struct):
    """One message, as a chat template takes it."""

    role: str
    content: str


class _Example(Struct):
    question: str
    answer: str
    tool: str = ""
    arguments: dict[str, str] = {}
    result: str = ""


_EXAMPLES = (
    _Example("what does git fetch do", "It downloads new commits from a remote, without merging them."),
    _Example(
        "What port is set in config.yml?", "Port 8080.", "read", {"file_path": "config.yml"}, "port: 8080"
    ),
    _Example("Are there any images here?", "Only logo.png.", "glob", {"pattern": "*.{png,jpg}"}, "logo.png"),
    _Example(
        "What does LineParser extend?",
        "It extends Reader.",
        "search",
        {"query": "What does LineParser extend?"},
        "In lib/lines.js:\nclass LineParser extends Reader {",
    ),
    _Example(
        "what is in the bin folder",
        "It has run.py and stop.sh.",
        "read",
        {"file_path": "bin"},
        "bin is a directory. Entries: 2\nrun.py\nstop.sh",
    ),
    _Example("How do I count lines in a shell?", "Use `wc -l FILE`."),
)


def simplified(tool: ToolSpec) -> ToolSpec:
    """With only its required arguments, as a small model fills any other with a guess."""
    required = tool.parameters.get("required", [])
    properties = {name: tool.parameters["properties"][name] for name in required}
    return ToolSpec(
        tool.name, tool.description.partition(". ")[0], tool.parameters | {"properties": properties}
    )


def turns(request: Request) -> list[ChatMessage]:
    """Those of one role in a row are joined, since some templates insist on strict turns."""
    system = request.system
    if request.tools:
        system = "\n".join([system, _RULES, *map(_signature, request.tools)])
    every = [ChatMessage("system", system), *_examples(request.tools), *_conversation(request.messages)]
    runs = groupby((turn for turn in every if turn.content), lambda turn: turn.role)
    return [ChatMessage(role, "\n\n".join(turn.content for turn in run)) for role, run in runs]


def grammar(request: Request, tools: list[ToolSpec]) -> str | None:
    """An answer, or a call of one of `tools`. In the Lark dialect of llguidance, which the engine uses."""
    if not request.tools:
        return None
    calls = [f'{json.dumps(_opening(tool.name))} %json {json.dumps(_schema(tool))} "}}"' for tool in tools]
    starts = " | ".join(["ANSWER", *calls])
    # A model that may not call a tool would write something like a call as its answer.
    wants_json = any(re.search(_WANTS_JSON, each.text) for each in request.messages if each.role == "user")
    banned = CALL_OPENING if tools or wants_json else "{"
    return f"start: {starts}\nANSWER: /(?s:.+)/ & ~/\\{banned}(?s:.*)/"


def _schema(tool: ToolSpec) -> dict[str, Any]:
    return {"additionalProperties": False, **tool.parameters, "x-guidance": _JSON_OPTIONS}


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    names = (name if name in required else f"{name}?" for name in tool.parameters.get("properties", ()))
    return f"{tool.name}({', '.join(names)}): {tool.description}"


def _examples(tools: list[ToolSpec]) -> Iterator[ChatMessage]:
    offered = {tool.name for tool in tools}
    for each in _EXAMPLES if offered else ():
        if not each.tool or each.tool in offered:
            yield ChatMessage("user", each.question)
            if each.tool:
                yield ChatMessage("assistant", _call(each.tool, each.arguments))
                yield _result(each.result, each.question)
            yield ChatMessage("assistant", each.answer)


def _conversation(messages: list[Message]) -> Iterator[ChatMessage]:
    question = ""
    for message in messages:
        question = message.typed if message.source.kind == "user" else question
        if message.role == "tool":
            yield _result(message.text, question)
        else:
            yield ChatMessage("assistant" if message.role == "assistant" else "user", message.text)
        for call in message.calls:
            yield ChatMessage("assistant", _call(call.name, json.loads(call.arguments or "{}")))


def _opening(tool: str) -> str:
    return f'{CALL_OPENING}: "{tool}", "arguments": '


def _call(tool: str, arguments: object) -> str:
    return _opening(tool) + json.dumps(arguments, ensure_ascii=False) + "}"


def _result(text: str, question: str) -> ChatMessage:
    """The question comes again, or a small model describes the result instead of answering."""
    return ChatMessage("user", f"<result>\n{text}\n</result>\n{question[:_LONGEST_REMINDER]}")
