"""Turns a voice session's events and records into the protocol's server events, as they happen."""

import asyncio
import dataclasses
import logging
from typing import Any

from boltvoice.agent.core import VisitEnded
from boltvoice.agent.events import ConversationReset, Event, ReplyText, ToolResult, ToolStarted
from boltvoice.agent.history import Added, Item, Removed
from boltvoice.agent.response import Response, ResponseEnded, ResponseStarted
from boltvoice.chat.messages import Message, ToolCall, new_id
from boltvoice.server.http.refusals import as_refusal
from boltvoice.server.metrics import Metrics
from boltvoice.server.realtime.items import Items, View
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.realtime.response import ResponseEvents
from boltvoice.voice.events import Heard, SpeechFailed, Timeline, TurnRefused, UserStarted
from boltvoice.voice.session import VoiceSession

logger = logging.getLogger(__name__)


class ServerEvents:
    def __init__(self, voice: VoiceSession, outbox: Outbox, items: Items, metrics: Metrics) -> None:
        self.current: ResponseEvents | None = None
        self._voice = voice
        self._core = voice.core
        self._outbox = outbox
        self._items = items
        self._metrics = metrics
        self._speech_began: tuple[str, int] | None = None
        self._state_sent: dict[str, Any] = {}

    @property
    def tool_state(self) -> dict[str, Any]:
        """The facts that tools have set, which a reset forgets."""
        facts: dict[str, Any] = self._core.visit.snapshot()["tool_state"]
        return facts

    def follow(self, event: Event) -> None:
        match event:
            case UserStarted() if self._voice.policy.vad:
                self._speech_began = item_id, at_ms = new_id("item"), self._now_ms
                self._outbox.send("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=at_ms)
            case Heard(text, final=False):
                self._outbox.extra("transcript", text=text)
            case Heard(text, item=item):
                self._speech_stopped(text, item)
            case Added(item) if item.view:
                self._items.announce(item, "added", "done")
            case Removed(item) if item.view:
                self._outbox.send("conversation.item.deleted", item_id=item.id)
            case VisitEnded(visit):
                for item in visit.history.items:
                    self.follow(Removed(item))
            case ConversationReset():
                self._state_sent = {}
                self._outbox.extra("reset")
            case ResponseStarted(response):
                self.current = ResponseEvents(response, response.window.options, self._outbox, self._items)
            case ReplyText(text) if self.current:
                self.current.write(text)
            case ResponseEnded() if self.current:
                self.current.close()
                self.current = None
                self._send_state()
            case ToolStarted(call):
                self._call_changed(call, "running", None)
            case ToolResult(call, status, result):
                self._call_changed(call, status, result)
                self._send_state()
            case Timeline():
                self._outbox.extra("timeline", **dataclasses.asdict(event))
                if event.transcript_ms >= 1:  # A typed turn has no end of speech.
                    self._metrics.first_sound.observe(event.first_sound_ms / 1000)
            case TurnRefused(error):
                self._outbox.refuse(as_refusal(error))
            case SpeechFailed(error):
                # Not an `error` event: that would end Pipecat's connection, and the conversation can go on.
                logger.warning("Speech failed with %s.", type(error).__name__)
                self._outbox.extra("speech_failed", error=as_refusal(error).body["error"])

    def report_if_dropped(self, response: Response) -> None:
        """A `response.create` that was accepted gets its `response.done`, even if it never began."""

        def report() -> None:
            dropped = ResponseEvents(response, response.window.options, self._outbox, self._items)
            dropped.cancel_reason = playing.cancel_reason if playing else dropped.cancel_reason
            dropped.close()

        playing = self.current
        if response not in self._core.responses:
            asyncio.get_running_loop().call_soon(report)  # After the end of the one that it waited for.

    @property
    def _now_ms(self) -> int:
        return round(self._voice.vad.clock() * 1000)

    def _speech_stopped(self, text: str, item: Item | None) -> None:
        began, self._speech_began = self._speech_began, None
        item_id, since = began or (new_id("item"), self._now_ms)
        if began:
            self._outbox.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=self._now_ms)
        if item is None or item not in self._core.history.items:
            return
        part: dict[str, str | None] = {"type": "input_audio", "transcript": None}
        item.id, item.view = item_id, View({"type": "message", "role": "user", "content": [part]})
        previous = self._items.previous_id(item)
        self._outbox.send("input_audio_buffer.committed", item_id=item.id, previous_item_id=previous)
        self._items.announce(item, "added")
        part["transcript"] = text
        self._items.announce(item, "done")
        self._outbox.send(
            "conversation.item.input_audio_transcription.completed",
            item_id=item.id,
            content_index=0,
            transcript=text,
            usage={"type": "duration", "seconds": (self._now_ms - since) / 1000},
        )

    def _send_state(self) -> None:
        if (facts := self.tool_state) != self._state_sent:
            self._state_sent = facts
            self._outbox.extra("state", state=facts)

    def _call_changed(self, call: ToolCall, status: str, result: object) -> None:
        if any(run.call is call for run in self._core.earlier_runs):
            return  # It outlived a reset, and the next person is not to see what became of it.
        options = self.current.options if self.current else self._core.options
        tool = next((tool for tool in options.agent.tools if tool.name == call.name), None)
        approver = tool and {True: "user", "application": "application"}.get(tool.confirm)
        about = {"call_id": call.id, "name": call.name, "arguments": dict(call.arguments)}
        self._outbox.extra("call", **about, status=status, result=result, approver=approver)
        if status == "running" and tool and tool.run_by_application:
            history = self._core.history
            item = history.find_call(call.id) or history.add(Item(Message("assistant")))
            # A call that was approved between turns can reach the client only in a response of its own.
            carrier = self.current or ResponseEvents(None, options, self._outbox, self._items)
            carrier.call(item, call)
            if carrier is not self.current:
                carrier.close()
