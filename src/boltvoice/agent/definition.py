"""An agent: who it is and what it can do."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from boltvoice.agent.events import ConversationEnded
from boltvoice.agent.idle import Idle
from boltvoice.agent.tools import Tool, tool
from boltvoice.agent.tools.context import ToolContext
from boltvoice.chat.unicode import valid_text
from boltvoice.errors import InputError
from boltvoice.settings import limits

if TYPE_CHECKING:
    from boltvoice.speech.recognition import Recogniser
    from boltvoice.speech.synthesis import Voice

logger = logging.getLogger(__name__)

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Agent:
    """An immutable definition. `dataclasses.replace` makes a variant, and many conversations can share one.

    Attributes:
        instructions: The system prompt. Bolt does best with the headings ROLE, PERSONALITY and TASK RULES.
        tools: What it may call. A plain function is taken as if it had `@tool`.
        name: What clients of the server call it.
        state: The facts that each conversation starts with. A function is asked for its value at each turn.
        thinking: Whether it thinks before it answers, or a function that decides from each turn's text.
        thinking_budget: Tokens after which a thought is closed.
        conversational: Bolt's switch for short, spoken answers.
        language: Picks the recogniser's language, the voice and the wording of numbers.
        voice: A Piper voice's name or file, a speech server's URL or a `Voice`, in place of the default.
        recogniser: A speech server's URL or a `Recogniser`, in place of Whisper.
        vocabulary: Names that the recogniser should expect.
        pronunciations: For each name that the voice gets wrong, a spelling that it reads rightly.
        patience: The least seconds of silence that end the user's turn.
        promote_after: Seconds after which an ordinary tool is treated as a background one.
        reset_after: Idle seconds after which the conversation starts afresh, or None for never.
        apology: What it says when the model produces no answer at all, in place of the language's default.
        greeting: The exact words with which it opens a conversation, or takes one over.
        idle: What it does about a user who says nothing.
        summarise: Whether turns that leave the context are summarised, or just dropped.
        on_start: Called when a conversation begins. The model's first reply waits for it.
        on_end: Called when it ends for any reason, with its transcript and timings.
    """

    instructions: str
    _: KW_ONLY
    tools: Sequence[Tool] = ()
    name: str | None = None
    state: Mapping[str, object] = field(default_factory=dict)
    thinking: bool | Callable[[str], bool] = False
    thinking_budget: int = 256
    conversational: bool = True
    language: str = "en"
    voice: "str | Voice | None" = None
    recogniser: "str | Recogniser | None" = None
    vocabulary: Sequence[str] = ()
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    patience: float = 0.0
    promote_after: float = 2.0
    reset_after: float | None = None
    apology: str | None = None
    greeting: str | None = None
    idle: Idle | None = None
    summarise: bool = True
    on_start: Callable[[ToolContext], object] | None = None
    on_end: Callable[[ToolContext, ConversationEnded], object] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.instructions, str):
            raise InputError("An agent's first argument is its instructions, as a string.")
        for name in ("tools", "vocabulary"):
            if isinstance(given := getattr(self, name), str | Tool) or callable(given):
                raise InputError(f"An agent's `{name}` is a list. Put [brackets] round it.")
        if isinstance(self.state, str) or callable(self.state):
            raise InputError(
                "An agent's `state` is a dict of the facts to start with. "
                "A value in it may be a function. Change them with a conversation's `set_state`."
            )
        if self.thinking_budget < 0 or self.promote_after < 0:
            raise InputError("An agent's `thinking_budget` and `promote_after` cannot be negative.")
        if self.reset_after is not None and not self.reset_after > 0:
            raise InputError("An agent's `reset_after` is a number of seconds above zero, or None.")
        if self.greeting is not None and not (isinstance(self.greeting, str) and self.greeting.strip()):
            raise InputError("An agent's `greeting` is the words to speak, or None.")
        if not isinstance(self.idle, Idle | None):
            raise InputError(
                'An agent\'s `idle` is, for example, Idle(after=10, say="Are you still there?").'
            )
        if not all(hook is None or callable(hook) for hook in (self.on_start, self.on_end)):
            raise InputError("An agent's `on_start` and `on_end` are functions.")
        _check_speech(self)
        settle = object.__setattr__
        for name in ("thinking", "conversational"):
            if isinstance(given := getattr(self, name), str) and given:
                logger.warning("An agent's %s=%r counts as True. Write True or False.", name, given)
                settle(self, name, True)
        settle(self, "instructions", inspect.cleandoc(self.instructions))
        settle(self, "greeting", self.greeting and valid_text(self.greeting).strip())
        settle(self, "tools", _checked_tools(tuple(self.tools)))
        settle(self, "vocabulary", tuple(self.vocabulary))
        settle(self, "pronunciations", MappingProxyType(dict(self.pronunciations)))
        settle(self, "state", MappingProxyType(dict(self.state)))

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


def for_one_question(agent: Agent) -> Agent:
    """Return the agent for a caller that asks, takes the answer and leaves."""
    return replace(agent, greeting=None, idle=None, reset_after=None)


def _check_speech(agent: Agent) -> None:
    for name, method in (("voice", "synthesise"), ("recogniser", "transcribe")):
        given = getattr(agent, name)
        is_named = isinstance(given, str | None) or (name == "voice" and isinstance(given, Path))
        if not is_named and (inspect.isclass(given) or not callable(getattr(given, method, None))):
            raise InputError(f"A `{name}` is a string, or an object that has the method `{method}`.")
    if not isinstance(names := agent.pronunciations, Mapping) or not all(
        isinstance(text, str) and text.strip() for text in (*names, *names.values())
    ):
        raise InputError('An agent\'s `pronunciations` are, for example, {"Siobhan": "shiv-awn"}.')
    if not (isinstance(agent.patience, int | float) and 0 <= agent.patience <= 60):
        raise InputError("An agent's `patience` is a number of seconds from 0 to 60.")


def _checked_tools(given: Sequence[Any]) -> tuple[Tool, ...]:
    for entry in given:
        if isinstance(entry, list | tuple):
            raise InputError("There is a list inside `tools`. Unpack it, as in tools=[mine, *others].")
        if not (isinstance(entry, Tool) or callable(entry)) or inspect.isclass(entry):
            raise InputError(f"{entry!r} is not a tool. Give a function, with or without @tool.")
    tools = tuple(entry if isinstance(entry, Tool) else tool(entry) for entry in given)
    if len(tools) > (most := limits().tools):
        raise InputError(f"The agent has {len(tools)} tools. The limit, BOLTVOICE_MAX_TOOLS, is {most}.")
    for name, count in Counter(entry.name for entry in tools).items():
        if count > 1:
            raise InputError(f"The agent has {count} tools called {name}. Rename one with @tool(name=...).")
    return tools
