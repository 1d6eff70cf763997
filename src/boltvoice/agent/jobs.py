"""Responses that were asked for, and have yet to be written."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from boltvoice.agent.causes import Opening, UserMessage
from boltvoice.agent.response import Response
from boltvoice.agent.window import Window


@dataclass(eq=False, frozen=True, slots=True)
class Job:
    """With no `cause`, it responds to the history as it then is."""

    cause: UserMessage | Opening | None = None
    window: Window | None = None
    on_written: Callable[[Response], None] | None = None
    place: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Its place in the server's queue."""
    prompted: bool = True
    """Whether a user or a client asked for it."""

    @property
    def words(self) -> str:
        return self.cause.words if isinstance(self.cause, Opening) else ""

    @property
    def outlasts_barge_in(self) -> bool:
        return isinstance(self.cause, UserMessage) or (
            isinstance(self.cause, Opening) and self.cause.cause == "say"
        )

    def complete(self, response: Response) -> None:
        self.place.close()
        if self.on_written:
            self.on_written(response)
