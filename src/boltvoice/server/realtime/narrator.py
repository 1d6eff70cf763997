"""Tells a client, in the protocol's events, what happens in its conversation."""

import asyncio
import dataclasses
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from boltvoice.agent.events import (
    ConversationReset,
    Event,
    ReplyText,
    ToolResult,
    ToolStarted,
    TurnFinished,
)
from boltvoice.agent.steered import SteeredConversation
from boltvoice.agent.steering import Responding
from boltvoice.agent.tools import Tool
from boltvoice.chat.messages import ToolCall
from boltvoice.server.metrics import Metrics
from boltvoice.server.realtime.formats import Format
from boltvoice.server.realtime.items import Item, Items
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.realtime.response import Response
from boltvoice.server.refusals import as_refusal
from boltvoice.voice.events import Heard, ReplyPlayed, SpeechFailed, Timeline
from boltvoice.voice.remote import Sound, SpeechBegan, SpeechEnded

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Bookmark(Event):
    reached: asyncio.Event = field(default_factory=asyncio.Event)


class Narrator:
    def __init__(
        self, conversation: SteeredConversation, outbox: Outbox, items: Items, metrics: Metrics
    ) -> None:
        self.response: Response | None = None
        """The one that is under way."""
        self.audio_format = Format()
        self._conversation = conversation
        self._outbox = outbox
        self._items = items
        self._metrics = metrics
        self._began: SpeechBegan | None = None
        self._unfinished: set[str] = set()
        self._earlier_visits: set[str] = set()
        """Calls that outlived a reset. The next person is not to see what became of them."""

    async def follow(self, events: AsyncIterator[Event]) -> None:
        async for event in events:
            self._tell(event)
            if self.response:
                self._tell_of_reply(self.response, event)

    async def catch_up(self) -> None:
        """Wait until all that has happened has been told."""
        bookmark = _Bookmark()
        self._conversation.post(bookmark)
        await bookmark.reached.wait()

    def _tell(self, event: Event) -> None:
        match event:
            case _Bookmark(reached):
                reached.set()
            case SpeechBegan(message_id, at_ms):
                self._began = event
                self._outbox.send(
                    "input_audio_buffer.speech_started", item_id=message_id, audio_start_ms=at_ms
                )
            case Heard(text, final=False):
                self._outbox.extra("transcript", text=text)
            case SpeechEnded():
                self._tell_of_speech(event)
            case Responding():
                self._close_response()
                self.response = Response(event, self._outbox, self._items)
            case ToolStarted(call):
                self._tell_of_call(call, "running", None)
                if (tool := self._tool(call)) and tool.run_by_application:
                    self._hand_over(call)
            case ToolResult(call, status, result):
                self._tell_of_call(call, status, result)
            case Timeline():
                self._outbox.extra("timeline", **dataclasses.asdict(event))
                if event.transcript_ms >= 1:  # A typed turn has no end of speech.
                    self._metrics.first_sound.observe(event.first_sound_ms / 1000)
            case SpeechFailed(error):
                # Not an `error` event: that would end Pipecat's connection, and the conversation can go on.
                logger.warning("Speech failed with %s.", type(error).__name__)
                self._outbox.extra("speech_failed", error=as_refusal(error).body["error"])
            case ConversationReset():
                self._close_response()
                self._items.clear()
                self._earlier_visits |= self._unfinished
                self._outbox.extra("reset")

    def _tell_of_reply(self, response: Response, event: Event) -> None:
        match event:
            case ReplyText(text):
                response.write(text)
            case Sound():
                response.sound(event, self.audio_format)
            case TurnFinished():
                response.finished = event
            case ReplyPlayed():
                response.played = event
        if response.finished and response.played:
            self._close_response()

    def _close_response(self) -> None:
        if self.response:
            self.response.close()
        self.response = None

    def _tell_of_speech(self, ended: SpeechEnded) -> None:
        began, self._began = self._began, None
        about = {"item_id": ended.message_id}
        if began:
            self._outbox.send("input_audio_buffer.speech_stopped", **about, audio_end_ms=ended.at_ms)
        if ended.text is None:
            return
        self._outbox.send("input_audio_buffer.committed", **about, previous_item_id=self._items.last_id)
        part: dict[str, str | None] = {"type": "input_audio", "transcript": None}
        item = Item(ended.message_id, {"type": "message", "role": "user", "content": [part]})
        self._items.add(item)
        part["transcript"] = ended.text
        self._items.announce(item, "done")
        self._outbox.send(
            "conversation.item.input_audio_transcription.completed",
            **about,
            content_index=0,
            transcript=ended.text,
            usage={"type": "duration", "seconds": (ended.at_ms - began.at_ms) / 1000 if began else 0},
        )

    def _tell_of_call(self, call: ToolCall, status: str, result: object) -> None:
        if call.id in self._earlier_visits:
            return
        if status in ("held", "running", "pending"):
            self._unfinished.add(call.id)
        else:
            self._unfinished.discard(call.id)
        tool = self._tool(call)
        approver = tool and {True: "user", "application": "application"}.get(tool.confirm)
        about = {"call_id": call.id, "name": call.name, "arguments": dict(call.arguments)}
        self._outbox.extra("call", **about, status=status, result=result, approver=approver)

    def _hand_over(self, call: ToolCall) -> None:
        if self.response:
            self.response.call(call)
            return
        # It was approved between turns, and a call can reach a client only inside a response.
        response = Response(Responding(self._conversation.steering), self._outbox, self._items)
        response.call(call)
        response.finished, response.played = TurnFinished(), ReplyPlayed("", interrupted=False)
        response.close()

    def _tool(self, call: ToolCall) -> Tool | None:
        steering = self.response.steering if self.response else self._conversation.steering
        return next((tool for tool in steering.agent.tools if tool.name == call.name), None)
