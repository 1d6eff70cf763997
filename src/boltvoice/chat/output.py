"""The events of a streamed generation: reasoning, text, tool calls and the finish."""

from dataclasses import dataclass
from typing import Literal

from boltvoice.chat.messages import ToolCall


@dataclass(frozen=True, slots=True)
class Thought:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class Words:
    """The next piece of the reply."""

    text: str


@dataclass(frozen=True, slots=True)
class MalformedCall:
    """A call that was cut off or is beyond repair. It is never run and never spoken."""

    text: str


@dataclass(frozen=True, slots=True)
class Usage:
    """Prompt tokens that were `cached` in the KV cache and `read` in prefill, and tokens `generated`."""

    cached: int = 0
    read: int = 0
    generated: int = 0


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of every generation."""

    reason: Literal["stop", "length"]
    usage: Usage


Parsed = Thought | Words | ToolCall | MalformedCall
Output = Parsed | Finished
