"""Compares a model file's Jinja chat template with our rendering of the same prompts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment

from boltvoice.chat.dialect import Dialect, spell
from boltvoice.chat.dialects import BOLT, GEMMA
from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.chat.wire import message_to_wire, tool_to_wire

_SYSTEM, _USER = Message("system", "Be kind."), Message("user", "Is the lamp on?")
_TOOL = ToolSpec(
    "read_lamp",
    "Look at a lamp",
    {
        "type": "object",
        "properties": {
            "room": {"type": "string", "description": "Where it is", "enum": ["hall", "den"]},
            "Bulbs": {"type": "array", "items": {"type": "integer"}},
        },
        "required": ["room"],
    },
)
_CALL = Message("assistant", tool_calls=(ToolCall("c1", "read_lamp", {"room": "den", "Bulbs": [1, 2]}),))
_RESULT = Message("tool", '{"on": true}', tool_call_id="c1")
_LATER = (Message("assistant", "It is."), Message("user", "Thanks."))
_REASONED = (_SYSTEM, _USER, replace(_CALL, reasoning="I should look."), _RESULT)

_PLAIN_PROBES = {
    "a user message": Prompt((_USER,)),
    "a system prompt": Prompt((_SYSTEM, _USER)),
    "a second turn": Prompt((_SYSTEM, _USER, *_LATER)),
}
# None of these meets a trap of the published template, where we differ on purpose.
_BOLT_PROBES = _PLAIN_PROBES | {
    "thinking": Prompt((_SYSTEM, _USER), thinking=True),
    "conversational mode": Prompt((_SYSTEM, _USER), conversational=True),
    "a tool declaration": Prompt((_SYSTEM, _USER), (_TOOL,)),
    "a tool result": Prompt((_SYSTEM, _USER, _CALL, _RESULT), (_TOOL,)),
    "thinking after a result": Prompt(_REASONED, (_TOOL,), thinking=True),
    "a finished tool turn": Prompt((*_REASONED, *_LATER), (_TOOL,), thinking=True),
}
# Google's template has no conversational mode. We give Gemma the sentence that the mode gives Bolt.
_GEMMA_PROBES = {name: prompt for name, prompt in _BOLT_PROBES.items() if not prompt.conversational}
_PROBES = {BOLT: _BOLT_PROBES, GEMMA: _GEMMA_PROBES}
_WORDS = "One moment."
_WORDS_AND_A_CALL = Prompt((_USER, replace(_CALL, content=_WORDS), _RESULT), (_TOOL,))


def dialect_for(dialect: Dialect, template: str) -> Dialect:
    """Return Gemma's dialect in place of Bolt's if the template puts a call's text after its result."""
    if dialect is not BOLT:
        return dialect
    _, _, after_the_result = (_renderer(template)(_WORDS_AND_A_CALL) or "").partition(_RESULT.content)
    return GEMMA if _WORDS in after_the_result else BOLT


def differences(dialect: Dialect, template: str) -> list[str]:
    """The names of the probes that the Jinja `template` renders differently from `dialect`, or fails on."""
    theirs, probes = _renderer(template), _PROBES.get(dialect, _PLAIN_PROBES)
    return [
        name for name, prompt in probes.items() if theirs(prompt) != spell(dialect.render(prompt).segments)
    ]


def _renderer(template: str) -> Callable[[Prompt], str | None]:
    """Return a function that renders `template`, or gives None if the template raises."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    try:
        compiled = environment.from_string(template)
    except Exception:
        return lambda prompt: None

    def render(prompt: Prompt) -> str | None:
        try:
            return compiled.render(_variables(prompt))
        except Exception:
            return None

    return render


def _variables(prompt: Prompt) -> dict[str, Any]:
    messages = [message_to_wire(message) for message in prompt.messages]
    for wire, message in zip(messages, prompt.messages, strict=True):
        for listed, call in zip(wire.get("tool_calls", ()), message.tool_calls, strict=True):
            listed["function"]["arguments"] = call.arguments  # Templates take an object, not JSON text.
    return {
        "messages": messages,
        "tools": [tool_to_wire(tool) for tool in prompt.tools] or None,
        "add_generation_prompt": True,
        "bos_token": "<bos>",
        "enable_thinking": prompt.thinking,
        "conversational_mode": prompt.conversational,
    }
