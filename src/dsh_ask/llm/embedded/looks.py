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
_NOT_A_PATH = re.compile(r"\w+://\S+|\b(e\.g|i\.e)\b|\.\.\.|\S*\*\S*")
_PATH = re.compile(
    r"""(?ax)
    (?<![\w./\\~-]) (?:
        (?:[A-Z]:)? [\w./\\~-]* \.[a-z][\w/-]* (?:\.\w+)*
      | [\w./\\~-]* (?: README | LICENSE | CHANGELOG | [A-Z][a-z]+file ) \b
      | [\w./~-]+ / (?!\w)
    )
    | [^\x00-\x7f]+ \.[a-z]\w*
    """
)
_ABOUT_THE_PROJECT = re.compile(
    r"(?ai)\w_\w|\b(this|my|our) (project|repo|repository|package|library|codebase)\b"
    r"|(这个|本|我的)(项目|仓库)"
)
_MAYBE_ABOUT_THE_PROJECT = re.compile(
    r"(?a)[a-z][A-Z][a-z]|\w/\w|`|这|文件|目录|代码|(?i:\b(this|these|here|my|our|we|where|defined|readme"
    r"|(the|which|what) (files?|folders?|code|tests?|project|repo|app|script|config|licen[cs]e))\b)"
)


def due_calls(request: Request) -> list[ToolCall]:
    """The calls that a new question plainly needs, which are made without asking the model."""
    _, question, since = _around_the_question(request.messages)
    if since or question.attachments:
        return []
    calls = [_call("read", file_path=path) for path in _paths(question)[:_MOST_CALLS]]
    if not calls and _ABOUT_THE_PROJECT.search(question.typed):
        calls = [_call("search", query=question.typed)]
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
    else:
        follows_a_look = (
            any(message.calls for message in _around_the_question(before)[2]) if before else False
        )
        may_look = follows_a_look or bool(_MAYBE_ABOUT_THE_PROJECT.search(question.typed))
    return [tool for tool in request.tools if may_look or tool.name not in _LOOKING_TOOLS]


def _around_the_question(messages: list[Message]) -> tuple[list[Message], Message, list[Message]]:
    at = max((at for at, message in enumerate(messages) if message.source.kind == "user"), default=0)
    return messages[:at], messages[at], messages[at + 1 :]


def _paths(question: Message) -> list[str]:
    return list(dict.fromkeys(_PATH.findall(_NOT_A_PATH.sub(" ", question.typed))))


def _call(tool: str, **arguments: str) -> ToolCall:
    return ToolCall("", tool, json.dumps(arguments))
