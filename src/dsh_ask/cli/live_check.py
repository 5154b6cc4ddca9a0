"""`dsh-ask doctor --live`: a short exchange with the chosen model, and a report of what worked."""

import os
import platform
import time
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core import __version__
from dsh_ask.core.cancellation import Cancellation
from dsh_ask.core.errors import AskError
from dsh_ask.core.events import Event, ReasoningDelta, TextDelta
from dsh_ask.core.i18n import t
from dsh_ask.core.messages import Message, Reasoning, Source, ToolSpec, Usage, tool_message, user_message
from dsh_ask.core.routes import Reply, Request, Route
from dsh_ask.core.text import one_line
from dsh_ask.llm.client import Client
from dsh_ask.llm.embedded import files

Verdict = Literal["works", "fails", "not_seen"]

_TOOL = ToolSpec("get_code", "Get today's code.", {"type": "object", "properties": {}})
_ASK_FOR_CALL = "Call get_code, then tell me the code in a full sentence."
_ASK_FOR_TEXT = "Count from one to ten in words."
# No provider caches a short prompt. This is about ten tokens.
_FILLER = "This line is only here to fill the cache.\n"
_FILLER_LINES = 450


class Finding(Struct):
    """The outcome of one check."""

    check: Literal["streaming", "tool_call", "reasoning", "cache", "usage"]
    verdict: Verdict
    detail: str = ""


class _Exchange:
    """A conversation that grows as a session's does."""

    def __init__(self, route: Route) -> None:
        self.replies: list[Reply] = []
        self.deltas: list[TextDelta | ReasoningDelta] = []
        self._client = Client()
        self._route = replace(route, retries=0)  # A failure is a finding, and a wait would look like a hang.
        filler = _FILLER * min(_FILLER_LINES, route.window // 100)
        tools = [_TOOL] if route.tools else []
        self._request = Request(session=os.urandom(8).hex(), system=filler, messages=[], tools=tools)

    def send(self, *messages: Message) -> Reply:
        """Raises `AskError`."""
        route, request = self._route, self._request
        request.messages += messages
        reply = self._client.complete(route, request, self._hear, Cancellation())
        source = Source("model", route.logged_provider, route.model, replay=reply.replay)
        request.messages.append(Message("assistant", source, reply.content))
        self.replies.append(reply)
        return reply

    def _hear(self, event: Event) -> None:
        if isinstance(event, TextDelta | ReasoningDelta):
            self.deltas.append(event)


def run(route: Route, mask: Callable[[str], str]) -> int:
    """Print the report. Returns the exit code. Raises `AskError` rather than start a download."""
    if route.protocol == "embedded" and not files.on_disk(route.model):
        raise AskError("live.not_downloaded", model=route.model)
    print(f"dsh-ask {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}")
    print(
        mask(one_line(f"{route.provider}/{route.model} · {route.public_url} ({route.protocol})")),
        "",
        sep="\n",
    )
    verdicts = set()
    for finding in _check(route):
        verdicts.add(finding.verdict)
        line = f"{t(f'live.{finding.check}')}: {t(f'live.{finding.verdict}')}"
        print(mask(one_line(f"{line} · {finding.detail}" if finding.detail else line)), flush=True)
    return 1 if "fails" in verdicts else 0


def _check(route: Route) -> Iterator[Finding]:
    exchange, started = _Exchange(route), time.monotonic()
    try:
        exchange.send(user_message(_ASK_FOR_TEXT))
    except AskError as problem:
        yield Finding("streaming", "fails", str(problem))
        return
    pieces = len(exchange.deltas)
    timing = t("live.pieces", count=pieces, seconds=time.monotonic() - started)
    yield Finding("streaming", "works" if pieces > 1 else "not_seen" if pieces else "fails", timing)
    yield from _check_call(route, exchange)
    counts = [reply.usage for reply in exchange.replies if reply.usage and reply.usage.prompt_tokens]
    usage = sum(counts, Usage())
    cached = t("live.cached", count=usage.cache_read_tokens)
    yield Finding("cache", "works", cached) if usage.cache_read_tokens else Finding("cache", "not_seen")
    costs = [reply.cost for reply in exchange.replies if reply.cost is not None]
    spent = t("live.tokens", input=usage.prompt_tokens, output=usage.output_tokens)
    spent += f", ${sum(costs):.4f}" if costs else ""
    yield Finding("usage", "works", spent) if counts else Finding("usage", "fails", t("live.no_usage"))


def _check_call(route: Route, exchange: _Exchange) -> Iterator[Finding]:
    """The request with the call's result is the one that must also return the model's reasoning."""
    code = str(1000 + int.from_bytes(os.urandom(1)))
    try:
        reply = exchange.send(user_message(_ASK_FOR_CALL if route.tools else _ASK_FOR_TEXT))
        if not route.tools:
            yield Finding("tool_call", "not_seen", t("live.no_tools"))
        elif not reply.calls:
            yield Finding("tool_call", "fails", t("live.no_call"))
        else:
            exchange.send(
                *(tool_message(call, f"The code is {code}.", is_error=False) for call in reply.calls)
            )
            was_read = code in "".join(delta.text for delta in exchange.deltas)
            yield (
                Finding("tool_call", "works") if was_read else Finding("tool_call", "fails", t("live.unread"))
            )
    except AskError as problem:
        yield Finding("tool_call", "fails", str(problem))
        if _holds_reasoning(exchange.replies):
            yield Finding("reasoning", "fails", t("live.maybe_cause"))
        return
    if any(reply.replay and reply.replay.voids_earlier for reply in exchange.replies):
        yield Finding("reasoning", "fails", t("live.signatures"))
    elif _holds_reasoning(exchange.replies[:-1]):
        yield Finding("reasoning", "works")
    else:
        yield Finding("reasoning", "not_seen", t("live.no_reasoning"))


def _holds_reasoning(replies: list[Reply]) -> bool:
    return any(isinstance(block, Reasoning) for reply in replies for block in reply.content)
