"""When a small model looks at the user's files. The question's words decide, as far as they can.

Left to itself, such a model invents what a file holds, and searches the project for the capital of Peru.
"""

import json
import re

from dsh_ask.core.messages import Message, ToolCall, ToolSpec
from dsh_ask.core.routes import Request

_LOOKING_TOOLS = ("read", "glob", "search")
# After so many calls for one question, a small model is going in circles, and has to answer.
_MOST_CALLS = 3
# The rest of a longer question is likely to be pasted text.
_LONGEST_QUESTION = 500
_NOT_A_PATH = re.compile(r"\w+://\S+|\b(e\.g|i\.e)\b|\.\.\.|\S*\*\S*")
_PATH = re.compile(
    r"""(?ax)
    (?<![\w./\\~-]) (?:
        (?:[A-Z]:)? [\w./\\~-]* \.[a-z][\w/-]* (?:\.\w+)*
      | [\w./\\~-]* (?: README | LICENSE | CHANGELOG | [A-Z][a-z]+file ) \b
      | [\w./~-]+ / (?!\w)
      | [A-Z]{7,} \b  # AUTHORS, but no acronym
    )
    | [^\x00-\x7f]+ \.[a-z]\w*
    """
)
_THIS_FOLDER = re.compile(r"(?i)\b(what|which|list)\b.* in (this|the current) (folder|directory)\W*$")
_THIS_PROJECT = re.compile(
    r"(?ai)\b(this|my|our) (project|repo|repository|package|library|codebase)\b|(这个|本|我的)(项目|仓库)"
)
# max_size, UserStore and toJSON, but not macOS or MySQL.
_NAME_IN_CODE = re.compile(r"(?a)\b(?:\w*_\w|\w*[a-z][A-Z][a-z]|[a-z]{2,}[A-Z]{3})\w*")
_PRODUCT = re.compile(r"(Java|Type)Script|Git(Hub|Lab)|PowerShell|(Num|Sci)Py|PyTorch|YouTube|iP(hone|ad)")
# Given the choice, the model nearly always looks, and then answers from whatever it found.
_MAYBE_THE_PROJECT = re.compile(
    r"(?ai)\b(here|we|our|defined|readme|changelog|(the|this|my|which|what) (files?|code|tests?|project|repo"
    r"|app|script|config|licen[cs]e))\b|这里|代码"
)
_REFERS_BACK = re.compile(r"(?ai)^and\b|\b(it|its|that|they|them)\b|它")


def due_calls(request: Request) -> list[ToolCall]:
    """The calls that a new question plainly needs, which are made without asking the model."""
    _, question, since = _around_the_question(request.messages)
    calls = [] if since else _first_calls(question)
    return [call for call in calls if any(tool.name == call.name for tool in request.tools)]


def allowed_tools(request: Request) -> list[ToolSpec]:
    """Those that the model may call at this step, if it would rather not answer yet."""
    before, question, since = _around_the_question(request.messages)
    calls = [call for message in since for call in message.calls]
    if len(calls) >= _MOST_CALLS:
        return []
    if calls:
        failed = {message.tool_call_id for message in since if message.is_error}
        may_look = calls[-1].id in failed or calls[-1].name == "glob"
    elif question.attachments:
        may_look = False
    elif _follows_a_look(before) and _REFERS_BACK.search(question.typed):
        may_look = True
    else:
        may_look = bool(_MAYBE_THE_PROJECT.search(question.typed))
    return [tool for tool in request.tools if may_look or tool.name not in _LOOKING_TOOLS]


def names_in_code(text: str) -> list[str]:
    """The words that are spelled as identifiers are."""
    return [name for name in _NAME_IN_CODE.findall(text) if not _PRODUCT.fullmatch(name)]


def _around_the_question(messages: list[Message]) -> tuple[list[Message], Message, list[Message]]:
    at = max((at for at, message in enumerate(messages) if message.source.kind == "user"), default=0)
    return messages[:at], messages[at], messages[at + 1 :]


def _first_calls(question: Message) -> list[ToolCall]:
    asked = question.typed[:_LONGEST_QUESTION]
    words = _NOT_A_PATH.sub(" ", asked)
    paths = [path for path in dict.fromkeys(_PATH.findall(words)) if path not in question.source.attachments]
    if paths or question.attachments:
        return [_call("read", file_path=path) for path in paths[:_MOST_CALLS]]
    if _THIS_FOLDER.search(words):
        return [_call("read", file_path=".")]
    if _THIS_PROJECT.search(words) or names_in_code(words):
        return [_call("search", query=asked)]
    return []


def _follows_a_look(earlier: list[Message]) -> bool:
    return bool(earlier) and any(message.calls for message in _around_the_question(earlier)[2])


def _call(tool: str, **arguments: str) -> ToolCall:
    return ToolCall("", tool, json.dumps(arguments))
