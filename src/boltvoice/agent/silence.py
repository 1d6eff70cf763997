"""Timing a silence, which leads to an idle prompt, the end of the conversation or a reset."""

import asyncio
from collections.abc import Callable
from functools import partial

from boltvoice.agent.idle import Idle


class Silence:
    """The time runs from the last reply, so a cough or a radio does not put it off."""

    def __init__(
        self, say: Callable[[str], None], end: Callable[[], None], reset: Callable[[], None]
    ) -> None:
        self.prompts = 0
        """How often the user has been asked since they last spoke."""
        self._say, self._end, self._reset = say, end, reset
        self._since: float | None = None

    def restart(self) -> None:
        self._since = None

    def timer(self, idle: Idle | None, reset_after: float | None) -> asyncio.TimerHandle | None:
        """Return a timer for whichever comes first. Its owner cancels it when anything happens."""
        due: list[tuple[float, Callable[[], None]]] = [(reset_after, self._reset)] if reset_after else []
        due += [(idle.after, partial(self._prompt, idle))] if idle else []
        if not due:
            return None
        loop, (seconds, action) = asyncio.get_running_loop(), min(due, key=lambda pair: pair[0])
        self._since = self._since or loop.time()
        return loop.call_at(self._since + seconds, action)

    def _prompt(self, idle: Idle) -> None:
        self.prompts += 1
        if words := idle.say if self.prompts <= idle.times else idle.goodbye:
            self._say(words)
        if self.prompts > idle.times:
            self._end()
