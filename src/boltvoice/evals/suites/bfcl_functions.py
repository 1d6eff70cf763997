"""A function as BFCL declares it, which When2Call does too, and the tool that a model is shown for it."""

from collections.abc import Sequence
from typing import Any, Literal

import pydantic

from boltvoice.chat.messages import ToolSpec
from boltvoice.chat.wire import tools_from_wire
from boltvoice.evals.suites.published import Text

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}

TypeName = Literal[
    "string", "integer", "float", "boolean", "array", "tuple", "dict", "any", "number", "object"
]


class Parameter(pydantic.BaseModel, frozen=True, extra="allow"):
    """JSON Schema, but with some of Python's names for types."""

    type: TypeName = "any"
    items: "Parameter | None" = None
    properties: "dict[str, Parameter] | None" = None
    required: list[str] = []

    @property
    def json_type(self) -> str:
        return _JSON_TYPES.get(self.type, self.type)

    def as_json_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": self.json_type, **(self.model_extra or {})}
        schema.pop("optional", None)  # `required` says the same, and strict servers refuse unknown keywords.
        if self.json_type == "array":
            schema["items"] = self.items.as_json_schema() if self.items else {}
            if "enum" in schema:  # It is meant for the items: as written, no array would fit.
                schema["items"]["enum"] = schema.pop("enum")
        if self.properties is not None:
            schema["properties"] = {name: part.as_json_schema() for name, part in self.properties.items()}
        return schema | ({"required": self.required} if self.required else {})


class Function(pydantic.BaseModel, frozen=True):
    name: Text
    description: str = ""
    parameters: Parameter = Parameter(type="dict", properties={})


def tool_name(function_name: str) -> str:
    """Return a function's name without dots, which many servers refuse."""
    return function_name.replace(".", "_")


def tools_of(functions: Sequence[Function]) -> tuple[ToolSpec, ...]:
    """Raises `InputError` for what no engine could be given, such as two tools of one name."""
    declared = (
        {
            "name": tool_name(function.name),
            "description": function.description,
            "parameters": function.parameters.as_json_schema() | {"type": "object"},
        }
        for function in functions
    )
    return tools_from_wire([{"function": function} for function in declared])
