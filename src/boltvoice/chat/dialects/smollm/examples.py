"""Few-shot turns that teach SmolLM2 when to call a tool, made from the tools' declarations alone.

The model takes these turns for things that really happened. So their values are ones that nobody will ask
about, and never those of a tool's description.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boltvoice.chat.messages import TOOL_UPDATE, Message, ToolCall, ToolSpec
from boltvoice.chat.notation import compact, name_in_words
from boltvoice.chat.schema import flat_parameters

# One for each tool that gets an example. An example costs about 60 tokens of the prefix.
_MADE_UP_NAMES = ("Acme", "Zeta", "Orin", "Vela", "Kato", "Brix", "Nuvo", "Tarn")
_OTHER_VALUES: dict[str, object] = {"integer": 3, "number": 3, "boolean": True, "null": None}
# The grammar allows nothing else in a string of such a format.
_FORMATTED = {
    "date": "1999-04-17",
    "time": "04:17:00",
    "date-time": "1999-04-17T04:17:00",
    "uuid": "00000000-0000-4000-8000-000000000017",
}


def examples(tools: Sequence[ToolSpec]) -> list[Message]:
    """Return small talk, then a call of each tool. The last of several fails, to show an error reported."""
    if not tools:
        return []
    shown = sorted(tools[: len(_MADE_UP_NAMES)], key=lambda tool: not tool.background)
    messages = [Message("user", "Hello!"), Message("assistant", "Hello! How can I help?")]
    for index, (tool, made_up) in enumerate(zip(shown, _MADE_UP_NAMES, strict=False)):
        messages += _example(tool, made_up, fails=0 < index == len(shown) - 1)
    return messages


def _example(tool: ToolSpec, made_up: str, *, fails: bool) -> Iterator[Message]:
    arguments = _invented(flat_parameters(tool.parameters), made_up, "")
    subject = f" for {', '.join(_leaves(arguments))}" if arguments else ""
    yield Message("user", f"Can you {name_in_words(tool.name)}{subject}?")
    yield Message("assistant", tool_calls=(ToolCall("example", tool.name, arguments),))

    outcome: dict[str, object]
    if fails:
        outcome, reply = {"error": "Not found."}, "Sorry, I couldn't find that."
    elif tool.background:  # A reply that repeats the update teaches it to pass on details, and failures too.
        outcome, reply = {"result": f"Done{subject}."}, f"I have an update. Done{subject}."
    else:
        outcome, reply = {"result": 12}, "It is 12."
    if tool.background:
        task = {"task_id": f"task_{made_up.lower()}"}
        yield Message("tool", compact({"status": "pending", **task}))
        yield Message("assistant", "I'm working on it.")
        yield Message("user", f"{TOOL_UPDATE} {compact({**task, 'tool': tool.name, **outcome})}")
    else:
        yield Message("tool", compact(outcome))
    yield Message("assistant", reply)


def _invented(flat: Mapping[str, Any], made_up: str, name: str) -> Any:
    """Return a value that fits, with only the properties that are required."""
    if "enum" in flat:
        return flat["enum"][0]
    if flat["type"] == "object":
        properties, required = flat.get("properties", {}).items(), set(flat.get("required", ()))
        return {key: _invented(part, made_up, key) for key, part in properties if key in required}
    if flat["type"] == "array":
        return [_invented(flat["items"], made_up, name)] if "items" in flat else []
    if flat["type"] == "string":
        return _FORMATTED.get(flat.get("format", ""), f"{made_up} {name.replace('_', ' ')}")
    return _OTHER_VALUES[flat["type"]]


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
