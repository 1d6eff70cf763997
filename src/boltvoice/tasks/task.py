"""A task, a reply to it, and the verdict on that reply."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Self

from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.output import Finished, MalformedCall, Output, Thought, Words

Split = Literal["train", "held_out"]


@dataclass(frozen=True, slots=True)
class Reply:
    """One whole generation."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    malformed: tuple[str, ...] = ()
    """The text of each call that could not be read."""
    cut_off: bool = False
    """Whether the token limit ended it."""

    @classmethod
    def of(cls, output: Iterable[Output]) -> Self:
        events = list(output)
        return cls(
            text="".join(event.text for event in events if isinstance(event, Words)).strip(),
            reasoning="".join(event.text for event in events if isinstance(event, Thought)).strip(),
            calls=tuple(event for event in events if isinstance(event, ToolCall)),
            malformed=tuple(event.text for event in events if isinstance(event, MalformedCall)),
            cut_off=any(isinstance(event, Finished) and event.reason == "length" for event in events),
        )

    @property
    def tried_to_call(self) -> bool:
        return bool(self.calls or self.malformed)

    @property
    def message(self) -> Message:
        return Message("assistant", self.text, self.reasoning, self.calls)


@dataclass(frozen=True, slots=True)
class Verdict:
    """Evaluation counts `passed` alone. `credit`, from 0 to 1, tells training a near miss from a far one."""

    passed: bool
    credit: float
    reason: str = ""
    """Why it failed, in a sentence."""


PASSED = Verdict(True, 1.0)


def failed(reason: str, credit: float = 0.0) -> Verdict:
    return Verdict(False, credit, reason)


Verifier = Callable[[Reply], Verdict]


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    family: str
    kind: str
    """What it tests within its family, such as `call` or `no_call`."""
    prompt: Prompt
    verify: Verifier
    principle: str | None = None
    """If set, no rule can score the reply: a judge ranks replies by this, and `verify` only screens them."""
