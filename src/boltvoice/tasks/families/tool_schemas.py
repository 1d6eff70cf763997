"""Filling in a tool's schema: numbers, choices, switches, lists, nested objects and optional arguments."""

from typing import Any

from boltvoice.chat.messages import Message, Prompt, Schema, ToolCall, ToolSpec
from boltvoice.tasks.calls import call_verifier
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw

KINDS = tuple(
    kind
    for kind in ("integer", "several", "enum", "optional", "boolean", "several", "list", "nested")
    for _ in range(2)
)


def make(kind: str, setting: Draw, draw: Draw) -> tuple[Prompt, Verifier]:
    entry = setting.one(f"schemas.{kind}")
    parameters = _schema(entry["arguments"], optional=entry.get("optional"))
    tool = ToolSpec(entry["name"], entry["does"], parameters)

    request, spoken = draw.random.choice(entry["requests"]), dict[str, object]()
    arguments = _invented(entry["arguments"], draw, spoken)
    if (optional := entry.get("optional")) and f"{{{optional}}}" not in request:
        del arguments[optional]
    messages = Message("system", setting.say("personas.desk")), Message("user", request.format(**spoken))
    return Prompt(messages, (tool,)), call_verifier(ToolCall("call_1", tool.name, arguments))


def _schema(shape: Any, optional: str | None = None) -> Schema:
    """A shape names a kind of value, or is a list of one kind, several choices, or a table of shapes."""
    match shape:
        case dict():
            properties = {name: _schema(part) for name, part in shape.items()}
            return {
                "type": "object",
                "properties": properties,
                "required": [n for n in shape if n != optional],
            }
        case [item]:
            return {"type": "array", "items": _schema(item)}
        case list():
            return {"type": "string", "enum": shape}
    return {"type": {"number": "integer", "switch": "boolean"}.get(shape, "string")}


def _invented(shapes: dict[str, Any], draw: Draw, spoken: dict[str, object]) -> dict[str, Any]:
    """Return values of those shapes, and add the words for each to `spoken`, by its name."""
    values: dict[str, Any] = {}
    for name, shape in shapes.items():
        match shape:
            case dict():
                values[name] = _invented(shape, draw, spoken)
            case [item]:
                values[name] = draw.some(f"values.{item}", 2)
                spoken[name] = " and ".join(values[name])
            case list():
                values[name] = spoken[name] = draw.random.choice(shape)
            case "switch":
                values[name] = draw.random.random() < 0.5
                spoken[name] = "on" if values[name] else "off"
            case _:
                values[name] = spoken[name] = draw.value(shape)
    return values
