"""An agent: who it is and what it can do."""

from dataclasses import dataclass
from typing import Any, TypeVar, overload

from boltvoice.agent.config import AgentConfig

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Agent(AgentConfig):
    """An immutable definition. `dataclasses.replace` makes a variant, and many conversations can share one.

    Attributes:
        instructions: The system prompt. Bolt does best with the headings ROLE, PERSONALITY and TASK RULES.
        tools: What it may call. A plain function is taken as if it had `@tool`.
        name: What clients of the server call it.
        state: The facts that each conversation starts with; see `Conversation.set_state`.
        thinking: Whether it thinks before it answers, or a function that decides from each turn's text.
        thinking_budget: Tokens after which a thought is closed.
        conversational: Bolt's switch for short, spoken answers.
        language: Picks the recogniser's language, the voice and the wording of numbers.
        voice: A Piper voice's name or file, in place of the language's default.
        vocabulary: Names that the recogniser should expect.
        promote_after: Seconds after which an ordinary tool is treated as a background one.
        reset_after: Idle seconds after which the conversation starts afresh, or None for never.
        apology: What it says when the model produces no answer at all, in place of the language's default.
    """

    @overload
    def ask(self, text: str, *, as_type: None = None, model: str | None = None, **options: Any) -> str: ...
    @overload
    def ask(self, text: str, *, as_type: type[_T], model: str | None = None, **options: Any) -> _T: ...
    def ask(self, text: str, *, as_type: Any = None, model: str | None = None, **options: Any) -> Any:
        """Ask one question in a new conversation, and block until it and any background tools are done.

        Returns the reply, or an instance of `as_type`. `model` and `options` are those of `boltvoice.load`;
        the model stays loaded for the next call.
        """
        from boltvoice.agent.blocking import ask

        return ask(self, text, as_type, model, options)
