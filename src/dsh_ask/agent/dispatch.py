"""Running a step's tool calls. Every call gets a result, and the model can read each fault of its own."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from dsh_ask.agent.context import AgentContext, ToolContext
from dsh_ask.agent.hooks import Registry
from dsh_ask.agent.output import Output
from dsh_ask.agent.runtime import Runtime
from dsh_ask.agent.tools import Tool
from dsh_ask.core.errors import Abort, AskError, Cancelled, NotAllowed, ToolError, describe
from dsh_ask.core.events import Listener, ToolFinished, ToolStarted
from dsh_ask.core.messages import Details, ToolCall, tool_message
from dsh_ask.core.text import clip_middle
from dsh_ask.session.session import Session

MOST_AT_ONCE = 10
_EXCERPT = 30  # characters each side of a fault in JSON
_IN_CIRCLES = "Not run: this exact call gave the same result twice in a row. Try something else."

# The result of each call, by its name and arguments.
_Results = dict[tuple[str, str], str]


def parse_arguments(text: str) -> dict[str, Any]:
    """Raises `ToolError` saying what is wrong. Only what cannot change the meaning is forgiven."""
    try:
        return msgspec.json.decode(text.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        import json

    try:
        value = json.loads(text, strict=False)  # Allows real line ends and tabs inside strings.
        if isinstance(value, str):  # The object was encoded twice.
            value = json.loads(value, strict=False)
        return msgspec.json.decode(msgspec.json.encode(value), type=dict[str, Any])
    except json.JSONDecodeError as problem:
        if problem.pos >= len(problem.doc.rstrip()) or problem.msg.startswith("Unterminated"):
            fault = "were cut off, or lack a closing quote or bracket"
        else:
            near = problem.doc[max(problem.pos - _EXCERPT, 0) : problem.pos + _EXCERPT]
            fault = f"are not valid JSON: {problem.msg} at position {problem.pos}, in {near!r}"
    except UnicodeEncodeError:
        fault = "hold half of a surrogate pair"
    except (ValueError, RecursionError):
        fault = "are not a JSON object"
    raise ToolError(f"Not run: the arguments {fault}. Send them again.")


class Dispatcher:
    """Runs one agent's calls, with the hooks around each, and logs every result as it arrives."""

    def __init__(
        self,
        runtime: Runtime,
        registry: Registry,
        agent: AgentContext,
        session: Session,
        tools: Mapping[str, Tool],
        emit: Listener,
    ) -> None:
        self._runtime = runtime
        self._registry = registry
        self._agent = agent
        self._session = session
        self._tools = tools
        self._emit = emit
        self._starting = threading.Lock()
        self._call_ids: set[str] = set()
        # The last two steps and this one.
        self._steps: deque[_Results] = deque([{}, {}, {}], maxlen=3)

    def run(self, calls: list[ToolCall]) -> None:
        """Neighbouring parallel calls run side by side, and all others alone."""
        self._steps.append({})
        self._call_ids = {call.id for call in calls}
        self._agent.refused_call = ""
        for is_parallel, neighbours in groupby(map(self._forwarded, calls), self._is_parallel):
            waiting = deque(neighbours)
            workers = min(len(waiting), MOST_AT_ONCE) if is_parallel else 1
            _side_by_side(workers, self._work_through, waiting, on_failure=self._agent.cancellation.request)
            self._agent.cancellation.check()

    def _forwarded(self, call: ToolCall) -> ToolCall:
        tool = self._tools.get(call.name)
        with suppress(ToolError):  # `_begin` reports faulty arguments.
            if tool and tool.forward and (target := tool.forward(parse_arguments(call.arguments))):
                return ToolCall(call.id, target[0], msgspec.json.encode(target[1]).decode())
        return call

    def _is_parallel(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].parallel

    def _work_through(self, waiting: deque[ToolCall]) -> None:
        while True:
            with self._starting:  # So that calls are announced in their order.
                if not waiting or self._agent.cancellation.requested:
                    return
                call = waiting.popleft()
                context, fault = self._begin(call)
            self._finish(call, _error(fault) if fault else self._answer(call, context))

    def _begin(self, call: ToolCall) -> tuple[ToolContext, ToolError | None]:
        """The call's context, and why it cannot run, if it cannot."""
        tool, arguments, fault = self._tools.get(call.name), {}, None
        try:
            arguments = parse_arguments(call.arguments)
        except ToolError as problem:
            fault = problem
        if tool is None:
            listed = ", ".join(name for name, each in self._tools.items() if each.listed)
            fault = ToolError(f"Unknown tool {call.name!r}. Available: {listed or 'none'}.")
        elif self._agent.refused_call in self._call_ids:
            fault = NotAllowed("Not run: the user refused an earlier call of this step.")
        elif not (fault or tool.repeatable) and self._is_going_in_circles(call):
            fault = ToolError(_IN_CIRCLES)
        self._session.begin_call(call.id)
        self._save()
        self._emit(ToolStarted(call.id, call.name, arguments, tool.summarise(arguments) if tool else ""))
        return ToolContext(self._runtime, self._agent, call.id, call.name, arguments), fault

    def _answer(self, call: ToolCall, context: ToolContext) -> Output:
        try:
            for before in self._registry.before_tool:
                before(context)
            result = self._tools[call.name].run(context, context.arguments)
            output = Output(result) if isinstance(result, str) else result
        except (Cancelled, Abort):
            raise
        except (ToolError, AskError) as problem:
            output = _error(problem)
        except Exception as problem:  # One failing tool must not end the turn.
            if not isinstance(problem, OSError):
                self._runtime.report_bug(call.name, problem)
            output = Output(describe(problem), is_error=True)
        return self._after(context, replace(output, text=self._runtime.secrets.mask(output.text)))

    def _after(self, context: ToolContext, output: Output) -> Output:
        # After a stop there is only a moment left in which to log the result.
        for after in () if self._agent.cancellation.requested else self._registry.after_tool:
            try:
                if changed := after(context, output):
                    output = replace(changed, text=self._runtime.secrets.mask(changed.text))
            except ToolError as problem:
                output = Output(self._runtime.secrets.mask(str(problem)), is_error=True)
            except (Cancelled, Abort):
                raise
            except Exception as problem:
                self._runtime.report_bug("after_tool", problem)
        return output

    def _finish(self, call: ToolCall, output: Output) -> None:
        text = clip_middle(output.text, self._agent.result_limit) or "(no output)"
        self._steps[-1].setdefault((call.name, call.arguments), text)
        message = tool_message(call, text, is_error=output.is_error)
        message.source.images = output.images
        if output.details != Details():
            message.source.details = output.details
        self._session.add_result(message)
        self._save()
        self._emit(ToolFinished(call.id, call.name, text, output.is_error, output.details))

    def _save(self) -> None:
        self._session.save()
        self._runtime.on_saved(self._session.id)

    def _is_going_in_circles(self, call: ToolCall) -> bool:
        key = (call.name, call.arguments)
        earlier, last, current = self._steps
        # Any other call in between may have changed what this one would find.
        if key in last and earlier == last and current.keys() <= last.keys():
            current[key] = last[key]
            return True
        return False


def _error(problem: Exception) -> Output:
    details = Details(halt="refused" if isinstance(problem, NotAllowed) else None)
    return Output(str(problem), details=details, is_error=True)


def _side_by_side(
    workers: int,
    work: Callable[[deque[ToolCall]], None],
    calls: deque[ToolCall],
    on_failure: Callable[[], None],
) -> None:
    """Run `work` here and in `workers - 1` threads, wait for all, and raise what the first one raised.

    A pool from `concurrent.futures` takes 5 ms to import, and a stuck tool would keep the process alive.
    """
    problems: list[BaseException] = []

    def attempt() -> None:
        try:
            work(calls)
        except BaseException as problem:
            problems.append(problem)
            on_failure()

    threads = [threading.Thread(target=attempt, daemon=True) for _ in range(workers - 1)]
    for thread in threads:
        thread.start()
    attempt()
    for thread in threads:
        thread.join()
    if problems:
        raise problems[0]
