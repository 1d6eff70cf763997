"""What a model is shown: messages, tools, and the switches of a prompt."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
Schema = Mapping[str, Any]

TOOL_UPDATE = "TOOL UPDATE:"
CURRENT_STATE = "CURRENT STATE"


def new_id(prefix: str) -> str:
    """Return an id for a call, a message or an event, in the shape of OpenAI's."""
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema for an object.

    A `background` tool answers with a pending result, and its outcome comes later as a `TOOL UPDATE:`.
    """

    name: str
    description: str
    parameters: Schema
    background: bool = False


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the model wrote. `repaired` means that its syntax was wrong and could be mended."""

    id: str
    name: str
    arguments: Mapping[str, Any]
    repaired: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    parts: tuple[str, ...] = ()
    """The pieces of `content`, if a client sent it as a list. Bolt trims each piece by itself."""
    id: str | None = field(default=None, compare=False)
    """The application's own. The model never sees this."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """Everything that decides a prompt's tokens."""

    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    thinking: bool = False
    conversational: bool = False
    preserve_thinking: bool = False
