"""What a response answers, if not the history as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from boltvoice.agent.history import Item
from boltvoice.agent.tools.runner import ToolRun


@dataclass(frozen=True, slots=True)
class UserMessage:
    item: Item
    text: str
    answerable: Sequence[ToolRun]
    """The held calls whose question the user had just heard."""


@dataclass(frozen=True, slots=True)
class Opening:
    """The agent speaks first: these exact `words`, or if there are none, the model's."""

    cause: Literal["say", "handover"]
    words: str = ""
