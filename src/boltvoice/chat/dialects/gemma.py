"""Google's format for Gemma 4. It is Bolt's, except that text sent with tool calls follows their results."""

from collections.abc import Iterator
from dataclasses import replace

from boltvoice.chat.dialect import Rendered
from boltvoice.chat.dialects.bolt import Bolt
from boltvoice.chat.history import steps
from boltvoice.chat.messages import Message, Prompt


class Gemma(Bolt):
    name = "gemma"

    @staticmethod
    def render(prompt: Prompt, *, unfinished: bool = False) -> Rendered:
        steps(prompt.messages)  # So that an error names a message by its place in what the caller sent.
        return Bolt.render(replace(prompt, messages=tuple(_reordered(prompt))), unfinished=unfinished)


def _reordered(prompt: Prompt) -> Iterator[Message]:
    """Move such text into an assistant message of its own, which shares the turn."""
    held: list[Message] = []
    for message in prompt.messages:
        if message.role != "tool":
            yield from held
            held = []
        if message.tool_calls and message.content.strip():
            held = [Message("assistant", message.content, parts=message.parts)]
            message = replace(message, content="", parts=())
        yield message
    yield from held
