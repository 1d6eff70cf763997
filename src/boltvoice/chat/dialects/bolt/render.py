"""Renders Bolt's prompt as its published chat template does, but keeps text from becoming control tokens."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from boltvoice.chat.dialect import Rendered, Segment
from boltvoice.chat.dialects.bolt import tokens
from boltvoice.chat.dialects.bolt.tokens import NOTATION, QUOTE, TURN, TURN_END
from boltvoice.chat.history import Step, steps
from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.chat.notation import Written, joined
from boltvoice.chat.schema import flat_parameters
from boltvoice.chat.type_hints import hint

SPOKEN = (
    "You are having a spoken conversation with the user. "
    "Respond as briefly as possible while still addressing their questions fully."
)

_CLOSE_TURN = (TURN_END, "\n")
_QUOTED_KEYS = replace(NOTATION, key=lambda name: (QUOTE, name, QUOTE))


def render(prompt: Prompt, *, unfinished: bool = False) -> Rendered:
    history = steps(prompt.messages)
    system = history.pop(0).message if history and history[0].message.role == "system" else None
    segments = [tokens.BOS, *_system_turn(prompt, system), *_turns(history, prompt.preserve_thinking)]
    if unfinished:
        return Rendered(joined(segments))
    if history and history[-1].results:  # The model goes on in the turn that made the calls.
        return Rendered(joined([*segments, *(tokens.THOUGHT if prompt.thinking else ())]), prompt.thinking)
    return Rendered(joined([*segments, *(_CLOSE_TURN if history else ()), TURN, "model\n"]))


def write_calls(calls: Sequence[ToolCall]) -> Iterator[Segment]:
    for call in calls:
        yield from (tokens.CALL, f"call:{call.name}", *NOTATION.write(call.arguments), tokens.CALL_END)


def _system_turn(prompt: Prompt, system: Message | None) -> Iterator[Segment]:
    if not (system or prompt.tools or prompt.thinking or prompt.conversational):
        return
    yield from (TURN, "system\n")
    if prompt.thinking:
        yield from (tokens.THINK, "\n")
    text = ("".join(f"{part.strip()} " for part in system.parts) or system.content.strip()) if system else ""
    yield text
    if prompt.conversational and text.strip() != SPOKEN:
        yield f"\n\n{SPOKEN}" if text else SPOKEN
    for tool in prompt.tools:
        yield from _declaration(tool)
    yield from _CLOSE_TURN


def _turns(history: Sequence[Step], preserve_thinking: bool) -> Iterator[Segment]:
    """Yield every turn, with the last one left open. Assistant messages in a row share a turn."""
    last_user = max((at for at, step in enumerate(history) if step.message.role == "user"), default=-1)
    for index, step in enumerate(history):
        message = step.message
        if not index or not message.role == history[index - 1].message.role == "assistant":
            yield from _CLOSE_TURN if index else ()
            yield from (TURN, "model\n" if message.role == "assistant" else f"{message.role}\n")
        if message.role == "assistant":
            yield from _assistant(step, index > last_user or (preserve_thinking and bool(message.tool_calls)))
        else:
            yield from (part.strip() for part in message.parts or [message.content])


def _assistant(step: Step, with_reasoning: bool) -> Iterator[Segment]:
    message = step.message
    if with_reasoning and message.reasoning:
        yield from (*tokens.THOUGHT, message.reasoning, *tokens.THOUGHT_END)
    yield from (_without_thoughts(part) for part in message.parts or [message.content])
    yield from write_calls(message.tool_calls)
    for call, result in zip(message.tool_calls, step.results, strict=True):
        yield from (
            tokens.RESULT,
            f"response:{call.name}",
            *NOTATION.write({"value": result}),
            tokens.RESULT_END,
        )


def _without_thoughts(text: str) -> str:
    pieces = text.split(tokens.CHANNEL_END.token)
    return "".join(piece.partition(tokens.CHANNEL.token)[0] for piece in pieces).strip()


def _declaration(tool: ToolSpec) -> Iterator[Segment]:
    fields: dict[str, object] = {"description": tool.description}
    if tool.parameters:
        flat = _declared(_with_one_type(flat_parameters(tool.parameters)))
        fields["parameters"] = {key: flat[key] for key in ("properties", "required", "type") if flat.get(key)}
    yield from (tokens.TOOL, f"declaration:{tool.name}", *NOTATION.write(fields), tokens.TOOL_END)


def _with_one_type(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The template has no way to write a union, so the further types go into the description."""
    node = {key: value for key, value in flat.items() if key not in ("others", "any")}
    if others := "|".join(map(hint, flat.get("others", ()))):
        node["description"] = f"{flat.get('description', '')} (or {others})".strip()
    if "items" in flat:
        node["items"] = _with_one_type(flat["items"])
    if "properties" in flat:
        node["properties"] = {name: _with_one_type(part) for name, part in flat["properties"].items()}
    return node


def _declared(flat: Mapping[str, Any], *, is_item: bool = False) -> dict[str, object]:
    """Return the fields that the template keeps.

    It treats an array's items a little differently from a property.
    """
    fields = {key: flat[key] for key in ("description", "nullable", "required") if flat.get(key)}
    fields["type"] = flat["type"].upper()
    if "enum" in flat and (is_item or flat["type"] == "string"):
        fields["enum"] = flat["enum"]
    if "items" in flat and is_item:
        fields["items"] = Written(tuple(_QUOTED_KEYS.write(_without_blanks(flat["items"]))))
    elif "items" in flat:
        fields["items"] = _declared(flat["items"], is_item=True)
    if flat.get("properties") or (flat["type"] == "object" and not is_item):
        fields["properties"] = {name: _declared(part) for name, part in flat.get("properties", {}).items()}
    return fields


def _without_blanks(flat: Mapping[str, Any]) -> dict[str, object]:
    return {key: value for key, value in flat.items() if value}
