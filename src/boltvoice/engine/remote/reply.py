"""Reading the chunks of one streamed chat completion."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from boltvoice.chat.messages import ToolCall, new_id
from boltvoice.chat.output import Finished, MalformedCall, Output, Thought, Usage, Words
from boltvoice.chat.unicode import ValidStream, valid_text
from boltvoice.chat.wire import message_from_wire
from boltvoice.engine.protocol import Request
from boltvoice.engine.stops import StopFilter
from boltvoice.errors import InputError


@dataclass(slots=True)
class _Fragments:
    index: object
    id: object
    name: str = ""
    arguments: str = ""


class Reply:
    """Calls come out only at the end, so a stream that is cut off runs none."""

    def __init__(self, request: Request) -> None:
        self._request = request
        # Stop strings are ours to find, because a server would also stop at one inside a thought.
        self._stops = StopFilter(request.stop)
        self._words, self._thought = ValidStream(), ValidStream()
        self._calls: list[_Fragments] = []
        self._reason: str | None = None
        self._usage = Usage()
        self._has_words = False

    @property
    def stopped(self) -> bool:
        """Whether a stop string came, so that the rest is not wanted."""
        return self._stops.stopped

    @property
    def complete(self) -> bool:
        return self.stopped or self._reason is not None

    def take(self, chunk: Mapping[str, Any]) -> list[Output]:
        if usage := chunk.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            read = (usage.get("prompt_tokens") or 0) - cached
            self._usage = Usage(cached, read, usage.get("completion_tokens") or 0)
        choice = (chunk.get("choices") or [{}])[0]
        self._reason = choice.get("finish_reason") or self._reason
        delta = choice.get("delta") or {}
        for fragment in delta.get("tool_calls") or ():
            self._add(fragment)
        events: list[Output] = []
        if thought := self._thought.feed(str(delta.get("reasoning_content") or delta.get("reasoning") or "")):
            events.append(Thought(thought))
        words = self._words.feed(delta.get("content") or "")
        if words := self._stops.feed(words if self._has_words else words.lstrip()):
            self._has_words = True
            events.append(Words(words))
        return events

    def finish(self) -> list[Output]:
        held = "" if self.stopped else self._stops.feed(self._words.flush())
        held += self._stops.flush()
        events: list[Output] = [Words(held)] if held else []
        cut = self._reason == "length" and not self.stopped
        wanted = [] if self._request.calls == "none" or self.stopped else self._calls
        for call in wanted if self._request.parallel else wanted[:1]:
            events.append(_read_call(call, may_be_cut=cut and call is self._calls[-1]))
        return [*events, Finished("length" if cut else "stop", self._usage)]

    def _add(self, fragment: Mapping[str, Any]) -> None:
        """Most servers number their calls. Some give every call the number 0, and an id of its own."""
        index, named = fragment.get("index"), fragment.get("id")
        known = [call for call in self._calls if call.index == index and (not named or call.id == named)]
        if not known:
            self._calls += (known := [_Fragments(index, named)])
        function = fragment.get("function") or {}
        arguments = function.get("arguments") or ""
        known[-1].name = known[-1].name or function.get("name") or ""
        known[-1].arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _read_call(call: _Fragments, *, may_be_cut: bool) -> ToolCall | MalformedCall:
    malformed = MalformedCall(valid_text(f"{call.name}{call.arguments}"))
    if may_be_cut and not call.arguments.strip():
        return malformed
    # An id of our own, because some servers count from zero in every reply.
    fields = {"id": new_id("call"), "function": {"name": call.name, "arguments": valid_text(call.arguments)}}
    try:
        return message_from_wire({"role": "assistant", "tool_calls": [fields]}).tool_calls[0]
    except InputError:
        return malformed
