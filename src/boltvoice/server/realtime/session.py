"""Carries out what a client asks for, one event at a time."""

import asyncio
from typing import Any

from pydantic import ValidationError

from boltvoice.agent.conventions import cut
from boltvoice.agent.definition import Agent
from boltvoice.chat.messages import ToolCall, new_id
from boltvoice.chat.wire import message_from_wire
from boltvoice.errors import InputError
from boltvoice.server import briefing
from boltvoice.server.bodies import admit_message, check_length
from boltvoice.server.realtime import frames
from boltvoice.server.realtime.items import Item, Items
from boltvoice.server.realtime.narrator import Narrator
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.realtime.settings import EXTRAS, Settings
from boltvoice.server.refusals import Refusal, as_refusal
from boltvoice.server.service import Service
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio
from boltvoice.voice.remote import RemoteVoice


class Session:
    def __init__(self, service: Service, agent: Agent, voice: RemoteVoice, outbox: Outbox) -> None:
        self._id = new_id("sess")
        self._service = service
        self._agent = agent
        self._voice = voice
        self._conversation = voice.conversation
        self._outbox = outbox
        self._settings = Settings()
        self._items = Items(outbox)
        self.narrator = Narrator(voice.conversation, outbox, self._items, service.metrics)
        self._describe("session.created")

    async def receive(self, text: str | None) -> None:
        """Handle one frame. Whatever is wrong with it becomes an `error` event, and the session goes on."""
        fields: dict[str, Any] = {}
        try:
            fields = frames.read_object(text)
            frame = frames.read_frame(fields)
            if not isinstance(frame, frames.AppendAudio | frames.CreateItem):
                self._check_length(text or "")
            if not isinstance(frame, frames.AppendAudio):
                await self.narrator.catch_up()
            await self._handle(frame)
        except ValidationError as error:
            self._outbox.refuse(frames.as_invalid_value(error), fields.get("event_id"))
        except Exception as error:
            self._outbox.refuse(as_refusal(error), fields.get("event_id"))

    async def _handle(self, frame: frames.Frame) -> None:
        match frame:
            case frames.UpdateSession():
                settings = self._settings.updated(frame.session)
                await admit_message(settings.instructions, self._service.model.engine)
                self._update(settings)
            case frames.AppendAudio():
                await self._hear(self._decode(frame.audio))
            case frames.CommitAudio():
                if not self._voice.hearing:
                    raise Refusal(400, "input_audio_buffer_commit_empty", "There is no audio to commit.")
                await self._voice.commit()
            case frames.ClearAudio():
                self._voice.clear()
                await self.narrator.catch_up()
                self._outbox.send("input_audio_buffer.cleared")
            case frames.CreateItem():
                await self._create(frame.item, self._items.after(frame.previous_item_id))
            case frames.TruncateItem():
                await self._truncate(self._items.get(frame.item_id, "truncate"), frame.audio_end_ms)
            case frames.DeleteItem():
                await self._delete(self._items.get(frame.item_id, "delete"))
            case frames.RetrieveItem():
                item = self._items.get(frame.item_id, "retrieve")
                self._outbox.send("conversation.item.retrieved", item=item.wire)
            case frames.CreateResponse():
                self._respond(frame.response or {})
            case frames.CancelResponse():
                response = self.narrator.response
                if response is None or frame.response_id not in (None, response.id):
                    raise Refusal(
                        400, "response_cancel_not_active", "Cancellation failed: no active response."
                    )
                await self._cancel(response.reply_id)
            case frames.Approve():
                self._conversation.approve(frame.call_id, frame.approved)
            case frames.SetState():
                briefing.set_state(self._conversation, frame.state)
            case frames.Notice():
                briefing.notify(self._conversation, frame.text)
            case frames.Reset():
                self._voice.clear()
                self._conversation.reset()

    def _update(self, settings: Settings) -> None:
        self._conversation.steer(settings.steering(self._agent, self._service.model.max_tokens))
        self._settings = settings
        self._voice.set_rules(settings.turn_rules)
        self._voice.set_rate(settings.audio.output.format.hertz)
        self.narrator.audio_format = settings.audio.output.format
        self._outbox.wants_extras = EXTRAS in settings.include
        self._describe("session.updated")

    def _describe(self, kind: str) -> None:
        session = self._settings.model_dump(exclude_none=True)
        session["audio"]["input"].setdefault("turn_detection", None)
        about = {"id": self._id, "object": "realtime.session", "model": self._service.model.name}
        self._outbox.send(kind, session=about | session)

    def _check_length(self, text: str) -> None:
        check_length(len(text), self._service.model.engine.context)

    def _decode(self, text: str) -> Audio:
        return self._settings.audio.input.format.decode(text)

    async def _hear(self, audio: Audio) -> None:
        for start in range(0, len(audio.samples), audio.rate):
            self._voice.hear(Audio(audio.samples[start : start + audio.rate], audio.rate))
            await asyncio.sleep(0)  # A long recording in one frame must not hold up other clients.

    def _respond(self, response: dict[str, Any]) -> None:
        if self._voice.generating:
            advice = "A response is already under way. Wait for response.done, or send response.cancel."
            raise Refusal(400, "conversation_already_has_active_response", advice)
        self._voice.respond(
            self._settings.steering_once(response, self._agent, self._service.model.max_tokens)
        )

    async def _cancel(self, reply_id: str) -> None:
        """End the response, if it is still under way, that makes this item."""
        if (response := self.narrator.response) and response.reply_id == reply_id:
            response.cancel_reason = "client_cancelled"
            self._voice.interrupt()
            await self.narrator.catch_up()

    async def _create(
        self, new: frames.MessageItem | frames.CallItem | frames.OutputItem, followers: list[str]
    ) -> None:
        if new.id in self._items:
            raise Refusal(400, "item_create_duplicate_item_id", f"There is already an item {new.id!r}.")
        match new:
            case frames.MessageItem():
                text = "\n".join([await self._text_of(part) for part in new.content])
                await admit_message(text, self._service.model.engine)
                self._conversation.add(new.id, new.role, text, followers)
                if new.role == "user":
                    self._voice.note_typing()
            case frames.CallItem():
                if self._items.has("function_call", new.call_id):
                    raise InputError(f"There is already a call {new.call_id!r}. Give each its own call_id.")
                self._check_length(new.arguments)
                self._conversation.add_call(new.id, _call_of(new), followers)
            case frames.OutputItem():
                if not self._items.has("function_call", new.call_id):
                    advice = "Use the call_id of a function_call item."
                    raise Refusal(400, "invalid_tool_call_id", f"There is no call {new.call_id!r}. {advice}")
                new.output = cut(new.output, limits().tool_result_bytes)  # The item is echoed twice.
                await self._conversation.supply(new.call_id, new.output)
        item = Item(new.id, new.model_dump(exclude={"id"}, exclude_none=True))
        self._items.add(item, len(followers))
        self._items.announce(item, "done")

    async def _text_of(self, part: frames.Part) -> str:
        if part.audio and part.transcript is None:
            audio = self._decode(part.audio)
            if audio.seconds > (most := limits().utterance_seconds):
                raise InputError(
                    f"The audio is over {most} s. Split it, or raise BOLTVOICE_MAX_UTTERANCE_SECONDS."
                )
            recogniser = (await self._service.speech_for(self._agent)).recogniser
            part.transcript = await asyncio.to_thread(
                recogniser.transcribe, audio, vocabulary=self._agent.vocabulary
            )
        return part.text or part.transcript or ""

    async def _truncate(self, item: Item, milliseconds: int) -> None:
        await self._cancel(item.id)
        content = item.fields.get("content")
        if not content or content[0]["type"] != "output_audio" or "transcript" not in content[0]:
            raise Refusal(
                400, "unsupported_content_type", "Only the agent's spoken messages can be truncated."
            )
        self._conversation.shorten(item.id, item.cut_at(milliseconds))
        self._outbox.send(
            "conversation.item.truncated", item_id=item.id, content_index=0, audio_end_ms=milliseconds
        )

    async def _delete(self, item: Item) -> None:
        await self._cancel(item.id)
        match item.fields["type"]:
            case "function_call":
                self._conversation.remove_call(item.fields["call_id"])
            case "function_call_output":
                self._conversation.remove_result(item.fields["call_id"])
            case _:
                self._conversation.shorten(item.id, 0)
        self._items.delete(item)


def _call_of(item: frames.CallItem) -> ToolCall:
    call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
    return message_from_wire({"role": "assistant", "tool_calls": [call]}, "item").tool_calls[0]
