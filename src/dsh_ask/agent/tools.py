"""The tool contract. A tool is declared once, as a typed function; its schema and checks follow from that."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct

from dsh_ask.agent.context import ToolContext
from dsh_ask.agent.output import Output
from dsh_ask.core.messages import ToolSpec
from dsh_ask.core.paths import PACKAGE
from dsh_ask.core.routes import Route

if TYPE_CHECKING:
    from dsh_ask.agent.signature import Signature

# Written by `scripts/update_schemas.py`. A test fails when it is stale.
SCHEMAS_FILE = PACKAGE / "plugins" / "schemas.json"


class Tool(Struct):
    """What the model is told of a tool, and the function that runs it."""

    spec: ToolSpec
    run: Callable[[ToolContext, dict[str, Any]], str | Output]
    # May run beside the other parallel calls of its step.
    parallel: bool = False
    # May be called again and again with the same arguments, as when polling.
    repeatable: bool = False
    # The arguments shown in the activity line; by default, the first.
    shown: tuple[str, ...] = ()
    # Whether it can work for an agent on this route. Where it cannot, it is not offered.
    suits: Callable[[Route], bool] = lambda route: True
    # Also offered to a small model, which can handle only a few simple tools.
    for_small_models: bool = False
    # If false, requests do not describe it. The model has to learn of it in some other way.
    listed: bool = True
    # A question goes on without it if the provider refuses its schema.
    optional: bool = False
    # Given a call's arguments, the tool and arguments that the call stands for. Hooks and events see those.
    forward: Callable[[dict[str, Any]], tuple[str, dict[str, Any]] | None] | None = None

    def is_offered_on(self, route: Route) -> bool:
        return route.tools and self.suits(route) and (self.for_small_models or not route.is_small)

    def summarise(self, arguments: Mapping[str, Any]) -> str:
        names = self.shown or list(self.spec.parameters.get("properties", ()))[:1]
        values = (arguments[name] for name in names if arguments.get(name) is not None)
        return " ".join(", ".join(map(str, each)) if isinstance(each, list) else str(each) for each in values)


def tool_from_function(
    function: Callable[..., object],
    *,
    name: str | None = None,
    description: str | None = None,
    rename: Mapping[str, str] | None = None,
    parallel: bool = False,
    repeatable: bool = False,
    shown: tuple[str, ...] = (),
    for_small_models: bool = False,
) -> Tool:
    """The docstring describes the tool, and `Annotated[int, "text"]` describes a parameter.

    `rename` maps Python's parameter names to the model's. A result that is not text is sent as JSON.
    """

    @cache
    def signature() -> "Signature":
        from dsh_ask.agent.signature import Signature

        return Signature(function, rename)

    def run(context: ToolContext, arguments: dict[str, Any]) -> str | Output:
        result = signature().call(context, arguments)
        return result if isinstance(result, str | Output) else msgspec.json.encode(result).decode()

    summary = description or " ".join((function.__doc__ or "").split())
    spec = ToolSpec(name or function.__name__, summary, _schema_of(function, signature))
    return Tool(spec, run, parallel, repeatable, shown, for_small_models=for_small_models)


def _schema_of(function: Callable[..., object], signature: Callable[[], "Signature"]) -> dict[str, Any]:
    """Deriving those of our own tools would add a tenth to each question's start, so they are shipped."""
    shipped = _shipped_schemas().get(full_name(function))
    return msgspec.json.decode(shipped, type=dict) if shipped else signature().schema()


def full_name(function: object) -> str:
    return f"{function.__module__}.{getattr(function, '__qualname__', '')}".replace(".<locals>", "")


@cache
def _shipped_schemas() -> dict[str, Raw]:
    return msgspec.json.decode(SCHEMAS_FILE.read_bytes(), type=dict[str, Raw])
