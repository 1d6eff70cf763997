"""The contract of a prompt format: render it, parse what comes back, and constrain that with a grammar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from boltvoice.chat.messages import Prompt, Schema, ToolCall, ToolSpec
from boltvoice.chat.output import Parsed


@dataclass(frozen=True, slots=True)
class Control:
    """A control token, by its spelling. Plain text that is spelled the same stays plain text."""

    token: str


Segment = Control | str
TokenId = Callable[[str], int]


def spell(segments: Sequence[Segment]) -> str:
    """Return the segments as one string, for people to read. Never tokenize the result."""
    return "".join(segment.token if isinstance(segment, Control) else segment for segment in segments)


def after(segments: Sequence[Segment], count: int) -> list[Segment]:
    """Return the segments without the first `count` characters of their spelling."""
    rest: list[Segment] = []
    for segment in segments:
        length = len(spell([segment]))
        if count < length:
            rest.append(segment if isinstance(segment, Control) else segment[max(count, 0) :])
        count -= length
    return rest


@dataclass(frozen=True, slots=True)
class Rendered:
    segments: tuple[Segment, ...]
    starts_in_thought: bool = False


@dataclass(frozen=True, slots=True)
class Constraint:
    """What the model may write once it has finished thinking.

    With `schema`, the reply is one JSON value of that shape and there are no calls. To force one tool, list
    it alone and set `calls` to "required".
    """

    tools: tuple[ToolSpec, ...] = ()
    calls: Literal["auto", "none", "required"] = "auto"
    parallel: bool = True
    schema: Schema | None = None


@dataclass(frozen=True, slots=True)
class Grammar:
    """A GBNF grammar. With a `trigger` it is lazy: it applies from where the model writes that."""

    text: str
    trigger: Segment | None = None


@dataclass(frozen=True, slots=True)
class Shortcut:
    """Output that the grammar forces, so that it can be prefilled and not decoded (jump-forward decoding).

    `grammar` governs what follows `forced`. If it is None, nothing can follow and the output is complete.
    """

    forced: tuple[Segment, ...]
    grammar: Grammar | None


class Parser(Protocol):
    """Parses one generation as it streams, with control tokens spelled out.

    How it is split does not matter.
    """

    @property
    def in_thought(self) -> bool: ...

    def feed(self, text: str) -> list[Parsed]: ...

    def finish(self) -> list[Parsed]: ...


@dataclass(frozen=True, slots=True)
class Sampling:
    temperature: float
    top_p: float = 1.0
    top_k: int = 0


class Dialect(Protocol):
    name: str
    sampling: Sampling
    """What the model's publisher recommends."""
    stop_tokens: tuple[Control, ...]
    end_of_thought: tuple[Segment, ...]
    """What closes a thought. Empty for a model that has no thinking mode."""

    def render(self, prompt: Prompt, *, unfinished: bool = False) -> Rendered:
        """Return the prompt, up to where the model starts to write.

        With `unfinished`, the last message is a user's that is still being spoken, and the result ends
        right after its text.
        """

    def write_calls(self, calls: Sequence[ToolCall]) -> Iterator[Segment]:
        """Yield the calls as the model writes them."""

    def parser(self, tools: Sequence[ToolSpec], *, starts_in_thought: bool = False) -> Parser: ...

    def grammar(
        self, constraint: Constraint, token_id: TokenId, *, may_think: bool = False, in_thought: bool = False
    ) -> Grammar | None:
        """Return the grammar that holds the output to `constraint`, or None if anything goes."""

    def shortcut(self, output: str, constraint: Constraint, token_id: TokenId) -> Shortcut | None:
        """Return the text forced after `output`, if it is several tokens long. Called after every token."""
