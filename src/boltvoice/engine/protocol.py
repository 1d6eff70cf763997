"""What every engine does. Unstable: it may change in any release."""

import enum
from collections.abc import AsyncGenerator, Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from boltvoice.chat.dialect import Constraint
from boltvoice.chat.messages import Prompt, Schema
from boltvoice.chat.output import Output
from boltvoice.errors import ContextOverflowError


class Priority(enum.IntEnum):
    """The most urgent comes first."""

    TURN = enum.auto()
    SPECULATION = enum.auto()
    BACKGROUND = enum.auto()


@dataclass(eq=False, slots=True)
class Ticket:
    """A request's standing with the scheduler."""

    priority: Priority = Priority.TURN
    preempt: Callable[[], object] = lambda: None
    """Cancels the request. The scheduler calls it when a more urgent one needs the slot."""
    on_promotion: Callable[[], None] = lambda: None

    def promote(self) -> None:
        """Make it a turn, whether it is running or still waiting."""
        self.priority = Priority.TURN
        self.on_promotion()


@dataclass(frozen=True, slots=True)
class Request:
    """One generation. Sampling values left at None are those that the model's publisher recommends."""

    prompt: Prompt
    max_tokens: int | None = None
    """Thought and reply together. It is clamped to the space left in the context."""
    thinking_budget: int | None = None
    """A thought is closed after this many tokens, and the reply follows."""
    calls: Literal["auto", "none", "required"] = "auto"
    only_tool: str | None = None
    parallel: bool = True
    schema: Schema | None = None
    grammar: str | None = None
    """GBNF for the whole output, in place of the grammar made from the tools or the schema."""
    stop: tuple[str, ...] = ()
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    owner: Hashable = None
    """Requests of one owner return to the same slot, where their KV cache is."""
    keep_prefix: bool = True
    """Whether the system prompt and tools are worth keeping on disk."""
    ticket: Ticket | None = field(default=None, compare=False)
    """None is a turn."""

    @property
    def constraint(self) -> Constraint:
        tools = tuple(tool for tool in self.prompt.tools if self.only_tool in (None, tool.name))
        return Constraint(tools, self.calls, self.parallel, self.schema)


class Engine(Protocol):
    @property
    def name(self) -> str:
        """The model that really answers."""

    @property
    def context(self) -> int: ...

    @property
    def can_think(self) -> bool: ...

    @property
    def metered(self) -> bool:
        """Whether requests may cost money, so that none is made on a guess."""

    def count(self, prompt: Prompt) -> int:
        """How many tokens of the context the prompt takes."""

    def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        """Stream the output, ending with `Finished`. Closing the stream stops the work."""

    async def prefill(self, request: Request) -> None:
        """Put into the KV cache a prompt whose last message, a user's, is still being spoken."""

    async def aclose(self) -> None: ...


def room_left(prompt_tokens: int, context: int) -> int:
    """How many tokens can be generated after a prompt. Raises if that is none."""
    room = context - prompt_tokens - 1
    if room < 1:
        raise ContextOverflowError(
            f"The prompt takes {prompt_tokens:,} tokens and the context holds {context:,}. "
            "Shorten it, or raise --context."
        )
    return room
