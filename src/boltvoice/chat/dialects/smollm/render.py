"""SmolLM2's prompt: plain ChatML, with tools taught by one-line signatures and example turns."""

from collections.abc import Iterator, Sequence

from boltvoice.chat.dialect import Rendered, Segment, spell
from boltvoice.chat.dialects.smollm.examples import examples
from boltvoice.chat.dialects.smollm.tokens import CALLS, CALLS_END, TURN, TURN_END
from boltvoice.chat.history import Step, steps
from boltvoice.chat.messages import CURRENT_STATE, Prompt, ToolCall, ToolSpec
from boltvoice.chat.notation import JSON, joined
from boltvoice.chat.schema import flat_parameters
from boltvoice.chat.type_hints import fields

_DEFAULT_SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
_SPOKEN = "You are speaking aloud. Answer in one short sentence."
_TOOLS_HEADING = "You have access to the following tools:"
# Without the sample of the syntax, the examples alone do not bring it to call.
_TOOL_RULES = (
    "You know nothing that a tool could tell you, so call the tool first, like this: "
    f'{CALLS}[{{"name": "tool_name", "arguments": {{...}}}}]{CALLS_END}\n'
    "Then tell the user its result. If no tool fits, just reply."
)


def render(prompt: Prompt, *, unfinished: bool = False) -> Rendered:
    history = steps(prompt.messages)
    has_system = bool(history) and history[0].message.role == "system"
    instructions = history.pop(0).message.content if has_system else _DEFAULT_SYSTEM
    turns = [
        ("system", _system_text(instructions, prompt)),
        *_with_state_before_results(_turns([*steps(examples(prompt.tools)), *history])),
    ]
    if not unfinished:
        turns.append(("assistant", ""))
    segments: list[Segment] = []
    for role, text in turns:
        segments += (*((TURN_END, "\n") if segments else ()), TURN, f"{role}\n{text}")
    return Rendered(joined(segments))


def write_calls(calls: Sequence[ToolCall]) -> Iterator[Segment]:
    listed = [{"name": call.name, "arguments": call.arguments} for call in calls]
    yield from (CALLS, *JSON.write(listed), CALLS_END)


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
        if calls := step.message.tool_calls:
            text += f"{' ' if text else ''}{spell(list(write_calls(calls)))}"
        yield step.message.role, text
        if step.results:
            yield "tool", "\n".join(step.results)


def _with_state_before_results(turns: Iterator[tuple[str, str]]) -> list[tuple[str, str]]:
    """The model takes a user's turn that follows a result for a new request, and calls the tool again."""
    placed: list[tuple[str, str]] = []
    for role, text in turns:
        if role == "user" and text.startswith(CURRENT_STATE) and placed and placed[-1][0] == "tool":
            placed[-1] = ("tool", f"{text}\n{placed[-1][1]}")
        else:
            placed.append((role, text))
    return placed


def _signature(tool: ToolSpec) -> str:
    flat = flat_parameters(tool.parameters)
    notes = [
        f"{name}: {part['description']}" for name, part in flat["properties"].items() if "description" in part
    ]
    return " ".join(" ".join([f"- {tool.name}({fields(flat)}):", tool.description, *notes]).split())
