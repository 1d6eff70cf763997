"""One response, from `response.created` to `response.done`: a message, and calls for the client to run."""

from typing import Any

from boltvoice.agent.events import TurnFinished
from boltvoice.agent.steering import Responding, new_message_id
from boltvoice.chat.messages import ToolCall, new_id
from boltvoice.chat.notation import compact
from boltvoice.chat.output import Usage
from boltvoice.server.realtime.formats import Format
from boltvoice.server.realtime.items import Item, Items
from boltvoice.server.realtime.outbox import Outbox
from boltvoice.server.refusals import as_refusal
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.remote import Sound


class Response:
    """It is over once its turn has `finished` and its reply has been `played`, in either order."""

    def __init__(self, responding: Responding, outbox: Outbox, items: Items) -> None:
        self.id = new_id("resp")
        self.reply_id = responding.reply_id
        self.steering = responding.steering
        self.finished: TurnFinished | None = None
        self.played: ReplyPlayed | None = None
        self.cancel_reason = "turn_detected"
        self._outbox = outbox
        self._items = items
        self._output: list[Item] = []
        self._message: Item | None = None
        self._written = self._sent = ""
        self._spoken = responding.steering.spoken
        outbox.send("response.created", response=self._wire("in_progress", None))

    def write(self, text: str) -> None:
        """Spoken words are sent only with their sound, so that a client's transcript keeps step with it."""
        self._open_message()
        self._written += text
        if not self._spoken:
            self._send_up_to(self._written)

    def sound(self, sound: Sound, audio_format: Format) -> None:
        progress = self._open_message().progress
        progress.append(((progress[-1][0] if progress else 0) + sound.audio.seconds * 1000, len(sound.heard)))
        self._send_up_to(sound.begun)
        self._of_part("output_audio.delta", delta=audio_format.encode(sound.audio))

    def call(self, call: ToolCall) -> None:
        fields = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": ""}
        item = self._begin(Item(new_message_id(), fields, "in_progress"))
        item.fields["arguments"] = arguments = compact(dict(call.arguments))
        about = {"item_id": item.id, "call_id": call.id}
        self._of_item("function_call_arguments.delta", item, **about, delta=arguments)
        self._of_item("function_call_arguments.done", item, **about, name=call.name, arguments=arguments)
        self._end(item, "completed")

    def close(self) -> None:
        finished, played = self.finished or TurnFinished(interrupted=True), self.played
        details: dict[str, Any] | None = None
        if finished.error:
            details = {"type": "failed", "error": as_refusal(finished.error).body["error"]}
        elif finished.interrupted or played is None or played.interrupted:
            details = {"type": "cancelled", "reason": self.cancel_reason}
        elif finished.usage.generated >= self.steering.max_tokens and not finished.calls:
            details = {"type": "incomplete", "reason": "max_output_tokens"}
        if self._message:
            text = played.text if self._spoken and played else self._written
            self._close_message(self._message, text, "incomplete" if details else "completed")
        response = self._wire(details["type"] if details else "completed", details)
        self._outbox.send("response.done", response=response | {"usage": _usage(finished.usage)})

    def _open_message(self) -> Item:
        if self._message is None:
            fields = {"type": "message", "role": "assistant", "content": []}
            self._message = self._begin(Item(self.reply_id, fields, "in_progress"))
            self._of_part("content_part.added", part=self._part(""))
        return self._message

    def _close_message(self, message: Item, text: str, status: str) -> None:
        self._send_up_to(text)
        part = self._part(text)
        if self._spoken:
            self._of_part("output_audio.done")
            self._of_part("output_audio_transcript.done", transcript=text)
        else:
            self._of_part("output_text.done", text=text)
        self._of_part("content_part.done", part=part)
        message.fields["content"] = [part | {"type": f"output_{part['type']}"}]
        self._end(message, status)

    def _send_up_to(self, text: str) -> None:
        if delta := text[len(self._sent) :]:
            self._sent = text
            self._of_part(
                "output_audio_transcript.delta" if self._spoken else "output_text.delta", delta=delta
            )

    def _part(self, text: str) -> dict[str, str]:
        return {"type": "audio", "transcript": text} if self._spoken else {"type": "text", "text": text}

    def _begin(self, item: Item) -> Item:
        self._output.append(item)
        self._of_item("output_item.added", item, item=item.wire)
        self._items.add(item)
        return item

    def _end(self, item: Item, status: str) -> None:
        item.status = status
        self._of_item("output_item.done", item, item=item.wire)
        self._items.announce(item, "done")

    def _of_item(self, kind: str, item: Item, /, **fields: object) -> None:
        index = self._output.index(item)
        self._outbox.send(f"response.{kind}", response_id=self.id, output_index=index, **fields)

    def _of_part(self, kind: str, /, **fields: object) -> None:
        self._of_item(kind, self._open_message(), item_id=self.reply_id, content_index=0, **fields)

    def _wire(self, status: str, details: object) -> dict[str, Any]:
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "status_details": details,
            "output": [item.wire for item in self._output],
            "output_modalities": ["audio" if self._spoken else "text"],
            "metadata": self.steering.metadata,
            "usage": None,
        }


def _usage(usage: Usage) -> dict[str, Any]:
    prompt = usage.cached + usage.read
    return {
        "total_tokens": prompt + usage.generated,
        "input_tokens": prompt,
        "output_tokens": usage.generated,
        "input_token_details": {"cached_tokens": usage.cached, "text_tokens": prompt, "audio_tokens": 0},
        "output_token_details": {"text_tokens": usage.generated, "audio_tokens": 0},
    }
