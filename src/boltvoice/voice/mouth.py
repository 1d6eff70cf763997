"""The agent's side of a spoken conversation: the reply that is drafted, and those that are being played."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable

import numpy as np

from boltvoice.agent.draft import Draft
from boltvoice.agent.events import (
    ApprovalNeeded,
    Event,
    ReplyText,
    ToolStarted,
    TurnFinished,
    TurnStarted,
)
from boltvoice.chat.output import Words
from boltvoice.speech.audio import Samples
from boltvoice.voice.reply import SpokenReply


class Mouth:
    """A drafted reply is synthesised ahead, and sounds only once the conversation has taken it as its own."""

    def __init__(self, new_reply: Callable[[], SpokenReply], on_change: Callable[[], None]) -> None:
        self.paused = False
        self.replies: deque[SpokenReply] = deque()
        """Oldest first. There is more than one only if the application sent a message during a reply."""
        self._new_reply = new_reply
        self._on_change = on_change
        self._drafted: tuple[Draft, SpokenReply, asyncio.Task[None]] | None = None
        self._open: SpokenReply | None = None
        self._streamed = 0

    @property
    def draft_has_output(self) -> bool:
        return self._drafted is not None and self._drafted[0].has_output

    @property
    def draft_ready(self) -> bool:
        """Whether nothing is gained by drafting further before the turn is final."""
        if self._drafted is None:
            return False
        _, reply, following = self._drafted
        return reply.has_sound or (following.done() and not reply.synthesising)

    def draft(self, draft: Draft) -> None:
        self.drop_draft()
        reply = self._new_reply()
        following = asyncio.create_task(self._follow(draft, reply))
        following.add_done_callback(lambda _: self._on_change())
        self._drafted = (draft, reply, following)

    def drop_draft(self) -> None:
        if self._drafted:
            (draft, reply, following), self._drafted = self._drafted, None
            following.cancel()
            reply.cancel()
            if not draft.adopted:
                draft.cancel()

    def take(self, event: Event) -> None:
        """Follow the conversation."""
        if isinstance(event, TurnStarted):
            self._open, self._streamed = self._new_reply(), 0
            self.replies.append(self._open)
        elif self._open and isinstance(event, ReplyText | ToolStarted | ApprovalNeeded | TurnFinished):
            reply = self._adopt_draft(self._open)
            if isinstance(event, ReplyText):
                # A drafted reply already holds the start of what the conversation now streams.
                self._streamed += len(event.text)
                if (new := self._streamed - len(reply.text)) > 0:
                    reply.add(event.text[-new:])
            elif isinstance(event, TurnFinished):
                reply.finish()
                self._open = None
            else:
                reply.flush()  # "One moment" is said while the tool runs.

    def play(self, count: int) -> Samples:
        """The next samples, at most `count`. It may be called from a sound card's thread."""
        with contextlib.suppress(IndexError):
            if not self.paused:
                return self.replies[0].play(count)
        return np.zeros(0, dtype=np.float32)

    def stop(self) -> list[SpokenReply]:
        """Drop the replies under way, and return them."""
        stopped, self.replies = list(self.replies), deque()
        self._open, self.paused = None, False
        for reply in stopped:
            reply.cancel()
        return stopped

    def _adopt_draft(self, empty: SpokenReply) -> SpokenReply:
        if self._drafted and self._drafted[0].adopted and not self._streamed:
            (_, self._open, following), self._drafted = self._drafted, None
            following.cancel()
            self.replies[-1] = self._open
            return self._open
        return empty

    async def _follow(self, draft: Draft, reply: SpokenReply) -> None:
        with contextlib.suppress(Exception):  # The turn that takes the draft over reports its failure.
            async for output in draft:
                if isinstance(output, Words):
                    reply.add(output.text)
                self._on_change()
        reply.flush()
