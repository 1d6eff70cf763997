"""Example turns that teach SmolLM2 when to call, made from nothing but the tools' own declarations."""

from collections.abc import Sequence

from boltvoice.chat.messages import Message, ToolCall, ToolSpec
from boltvoice.chat.schema import flatten, object_schema


def examples(tools: Sequence[ToolSpec]) -> list[Message]:
    if not tools:
        return []
    messages = [Message("user", "Hello!"), Message("assistant", "Hello! How can I help?")]
    for tool in tools[:8]:
        flat = flatten(object_schema(tool.parameters))
        arguments = {
            name: flat["properties"].get(name, {}).get("enum", [f"blue {name}"])[0]
            for name in flat["required"]
        }
        messages += [
            Message("user", " ".join([tool.description, *map(str, arguments.values())])),
            Message("assistant", tool_calls=(ToolCall("example", tool.name, arguments),)),
            Message("tool", '{"result": 14}'),
            Message("assistant", "It is 14."),
        ]
    return [*messages, Message("user", "Thanks."), Message("assistant", "You're welcome.")]
