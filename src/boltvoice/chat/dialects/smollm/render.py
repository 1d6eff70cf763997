"""SmolLM2's prompt: plain ChatML, with tools taught by one-line signatures and example turns."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boltvoice.chat.dialect import Rendered, Segment, spell
from boltvoice.chat.dialects.smollm.examples import examples
from boltvoice.chat.dialects.smollm.tokens import CALLS, CALLS_END, TURN, TURN_END
from boltvoice.chat.history import Step, steps
from boltvoice.chat.messages import Prompt, ToolSpec
from boltvoice.chat.notation import JSON, joined
from boltvoice.chat.schema import flat_parameters

_DEFAULT_SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
_SPOKEN = "You are speaking aloud. Answer in one short sentence."
_TOOLS_HEADING = "You have access to the following tools:"
# Without the sample of the syntax, the examples alone do not bring it to call.
_TOOL_RULES = (
    "You know nothing that a tool could tell you, so call the tool first, like this: "
    f'{CALLS}[{{"name": "tool_name", "arguments": {{...}}}}]{CALLS_END}\n'
    "Then tell the user its result. If no tool fits, just reply."
)
_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def render(prompt: Prompt, *, unfinished: bool = False) -> Rendered:
    history = steps(prompt.messages)
    has_system = bool(history) and history[0].message.role == "system"
    instructions = history.pop(0).message.content if has_system else _DEFAULT_SYSTEM
    turns = [
        ("system", _system_text(instructions, prompt)),
        *_turns([*steps(examples(prompt.tools)), *history]),
    ]
    if not unfinished:
        turns.append(("assistant", ""))
    segments: list[Segment] = []
    for role, text in turns:
        segments += (*((TURN_END, "\n") if segments else ()), TURN, f"{role}\n{text}")
    return Rendered(joined(segments))


def _system_text(instructions: str, prompt: Prompt) -> str:
    paragraphs = [instructions.strip()]
    if prompt.tools:
        paragraphs += ["\n".join([_TOOLS_HEADING, *map(_signature, prompt.tools)]), _TOOL_RULES]
    if prompt.conversational:
        paragraphs.append(_SPOKEN)
    return "\n\n".join(filter(None, paragraphs))


def _turns(history: Sequence[Step]) -> Iterator[tuple[str, str]]:
    for step in history:
        text = step.message.content.strip()
        if calls := [{"name": call.name, "arguments": call.arguments} for call in step.message.tool_calls]:
            text += f"{' ' if text else ''}{CALLS}{spell(list(JSON.write(calls)))}{CALLS_END}"
        yield step.message.role, text
        if step.results:
            yield "tool", "\n".join(step.results)


def _signature(tool: ToolSpec) -> str:
    flat = flat_parameters(tool.parameters)
    notes = [
        f"{name}: {part['description']}" for name, part in flat["properties"].items() if "description" in part
    ]
    return " ".join(" ".join([f"- {tool.name}({_fields(flat)}):", tool.description, *notes]).split())


def _fields(flat: Mapping[str, Any]) -> str:
    required = set(flat["required"])
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(part)}" for name, part in flat["properties"].items()
    )


def _type(flat: Mapping[str, Any]) -> str:
    if "enum" in flat:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in flat["enum"])
    if flat["type"] == "array":
        return f"list[{_type(flat['items'])}]" if "items" in flat else "list"
    if flat["type"] == "object":
        return f"{{{_fields(flat)}}}" if flat.get("properties") else "dict"
    return _PYTHON_TYPES[flat["type"]]
