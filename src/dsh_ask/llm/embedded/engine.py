"""The embedded model as the client sees it: a request goes in, and a chat completions stream comes out."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.debug import DebugLog
from dsh_ask.core.events import Listener, Notice, Status
from dsh_ask.core.i18n import t
from dsh_ask.core.messages import ToolCall
from dsh_ask.core.routes import Request, Route
from dsh_ask.llm.embedded import files, is_installed, looks, processes, prompt
from dsh_ask.llm.embedded.messages import Accepted, Downloading, Failed, Finished, Generation, Queued, Words
from dsh_ask.llm.failures import AttemptError

_LONGEST_ANSWER = 2048
# A small model can loop for ever. A reply is cut off once its last characters have come this often.
_LOOP_LENGTH, _LOOP_REPEATS = 80, 4


class _Call(msgspec.Struct):
    tool: str
    arguments: msgspec.Raw


def stream(
    route: Route, request: Request, on_event: Listener, cancellation: Cancellation, debug: DebugLog
) -> Generator[bytes]:
    """Raises `AttemptError` or `Cancelled`."""
    if not is_installed():
        raise AttemptError("local_missing")
    callable_tools = request.tools
    if route.is_small:
        if calls := looks.due_calls(request):
            yield _encoded({"choices": [{"delta": _calling(calls), "finish_reason": "tool_calls"}]})
            return
        request = replace(request, tools=list(map(prompt.simplified, request.tools)))
        callable_tools = looks.allowed_tools(request)
    try:
        folder = files.quantised(route.model)
        if not folder.is_dir():
            _prepare(route.model, on_event, cancellation)
        longest = route.max_tokens or min(_LONGEST_ANSWER, files.window(folder) // 4)
        job = Generation(prompt.turns(request), prompt.grammar(request, callable_tools), longest)
        debug.write("request: embedded", msgspec.json.encode(job))
        with closing(_reply(route.model, folder, job, on_event, cancellation)) as reply:
            yield from map(_encoded, _events(reply, may_call=bool(callable_tools)))
    except OSError as error:
        raise AttemptError("local_disk", str(error)) from None


def _prepare(model: str, on_event: Listener, cancellation: Cancellation) -> None:
    if os.environ.get("DSH_ASK_DEPTH") and not files.original(model):
        raise AttemptError("local_nested")
    on_event(Status("loading", model))
    for report in processes.prepare(model, cancellation):
        if not isinstance(report, Downloading):
            on_event(Status("loading", t("llm.local_quantising")))
        elif report.total:
            size = f"{report.total / 1e9:.1f} GB"
            if not report.done:
                on_event(Notice(t("llm.local_download", model=model, size=size)))
            on_event(Status("downloading", size, report.done / report.total))


def _reply(
    model: str, folder: Path, job: Generation, on_event: Listener, cancellation: Cancellation
) -> Generator[Words | Finished]:
    with closing(processes.submit(folder, job, cancellation)) as reports:
        for report in reports:
            match report:
                case Queued():
                    on_event(Status("queued"))
                case Accepted(is_loaded=False):
                    on_event(Notice(t("llm.local_notice", model=model)))
                    on_event(Status("loading", model))
                case Accepted():
                    on_event(Status("requesting"))
                case Failed(kind, detail):
                    raise AttemptError(kind, f"{folder}: {detail}" if kind == "local_damaged" else detail)
                case _:
                    yield report


def _events(reply: Iterator[Words | Finished], *, may_call: bool) -> Iterator[dict[str, Any]]:
    """Text is held back for as long as it may be a call."""
    held = written = ""
    while isinstance(report := next(reply), Words):
        written += report.text
        if written and written.count(written[-_LOOP_LENGTH:]) >= _LOOP_REPEATS:
            yield {"choices": [{"delta": {}, "finish_reason": "length"}]}
            return
        held += report.text
        may_call = may_call and prompt.CALL_OPENING.startswith(held[: len(prompt.CALL_OPENING)])
        text, held = ("", held) if may_call else (held, "")
        yield {"choices": [{"delta": {"content": text, "reasoning": report.reasoning}}]}
    delta: dict[str, Any] = {"content": held}
    with suppress(msgspec.DecodeError):  # The limit on tokens has cut it off.
        call = msgspec.json.decode(held, type=_Call)
        delta = _calling([ToolCall("", call.tool, bytes(call.arguments).decode())])
    usage = {"prompt_tokens": report.prompt_tokens, "completion_tokens": report.completion_tokens}
    yield {"choices": [{"delta": delta, "finish_reason": report.reason}], "usage": usage}


def _calling(calls: list[ToolCall]) -> dict[str, Any]:
    functions = ({"name": call.name, "arguments": call.arguments} for call in calls)
    return {"tool_calls": [{"index": index, "function": each} for index, each in enumerate(functions)]}


def _encoded(event: dict[str, Any]) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(event)
