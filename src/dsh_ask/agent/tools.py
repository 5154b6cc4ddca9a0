"""The tool contract. A tool is declared once, as a typed function; its schema and checks follow from that."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dsh_ask.agent.context import ToolContext
from dsh_ask.agent.output import Output
from dsh_ask.core.errors import ToolError
from dsh_ask.core.messages import ToolSpec
from dsh_ask.core.routes import Route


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
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    wants_context = bool(parameters) and parameters[0].annotation is ToolContext
    fields = [_field(parameter) for parameter in (parameters[1:] if wants_context else parameters)]
    shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True, rename=rename)
    schema = _schema(shape)
    required = schema.get("required", ())

    def run(context: ToolContext, arguments: dict[str, Any]) -> str | Output:
        # Models send null for an argument that they mean to leave out.
        given = {key: value for key, value in arguments.items() if value is not None or key in required}
        try:
            checked = msgspec.structs.asdict(msgspec.convert(given, shape, strict=False))
        except msgspec.ValidationError as problem:
            names = ", ".join(schema["properties"]) or "none"
            raise ToolError(f"Invalid arguments: {problem}. The parameters are: {names}.") from None
        result = function(context, **checked) if wants_context else function(**checked)
        return result if isinstance(result, str | Output) else msgspec.json.encode(result).decode()

    summary = description or " ".join((function.__doc__ or "").split())
    spec = ToolSpec(name or function.__name__, summary, schema)
    return Tool(spec, run, parallel, repeatable, shown, for_small_models=for_small_models)


def _field(parameter: inspect.Parameter) -> tuple[str, Any, Any]:
    annotation: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    if notes := getattr(annotation, "__metadata__", ()):
        notes = [Meta(description=note) if isinstance(note, str) else note for note in notes]
        annotation = Annotated[annotation.__origin__, *notes]
    return (
        parameter.name,
        annotation,
        msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default,
    )


def _schema(shape: type) -> dict[str, Any]:
    """The schema without what a model does not need: it is paid for on every request."""
    definitions = msgspec.json.schema(shape)["$defs"]
    generated = definitions.pop("Arguments")
    for field in generated["properties"].values():
        if not field.get("default"):
            field.pop("default", None)
        choices = [choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}]
        if len(choices) == 1:
            del field["anyOf"]
            field.update(choices[0])
        if "enum" in field and all(isinstance(choice, str) for choice in field["enum"]):
            field["type"] = "string"  # Gemini and Kimi refuse an enum without a type.
    extras = {"required": generated["required"], "$defs": definitions}
    return {"type": "object", "properties": generated["properties"]} | {k: v for k, v in extras.items() if v}
