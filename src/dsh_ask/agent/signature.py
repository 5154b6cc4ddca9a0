"""What a typed function takes: the schema that a model is given, and the check of what it sends."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from dsh_ask.agent.context import ToolContext
from dsh_ask.core.errors import ToolError


class Signature:
    """`rename` maps Python's parameter names to the model's."""

    def __init__(self, function: Callable[..., object], rename: Mapping[str, str] | None) -> None:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        self._function = function
        self._wants_context = bool(parameters) and parameters[0].annotation is ToolContext
        fields = [_field(parameter) for parameter in (parameters[1:] if self._wants_context else parameters)]
        self._shape = msgspec.defstruct(
            "Arguments", fields, kw_only=True, forbid_unknown_fields=True, rename=rename
        )
        self._required = {each.encode_name for each in msgspec.structs.fields(self._shape) if each.required}

    def schema(self) -> dict[str, Any]:
        """The schema without what a model does not need: it is paid for on every request."""
        definitions = msgspec.json.schema(self._shape)["$defs"]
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
        return {"type": "object", "properties": generated["properties"]} | {
            k: v for k, v in extras.items() if v
        }

    def call(self, context: ToolContext, arguments: Mapping[str, Any]) -> object:
        """Raises `ToolError` if the arguments do not fit."""
        # Models send null for an argument that they mean to leave out.
        given = {key: value for key, value in arguments.items() if value is not None or key in self._required}
        try:
            checked = msgspec.structs.asdict(msgspec.convert(given, self._shape, strict=False))
        except msgspec.ValidationError as problem:
            names = ", ".join(self._shape.__struct_encode_fields__) or "none"
            raise ToolError(f"Invalid arguments: {problem}. The parameters are: {names}.") from None
        return self._function(context, **checked) if self._wants_context else self._function(**checked)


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
