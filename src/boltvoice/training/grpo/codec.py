"""Turns a prompt into token ids, and ids into a reply, with the same code that serves the model."""

from dataclasses import dataclass
from pathlib import Path

from boltvoice.chat.dialect import Control
from boltvoice.chat.messages import Prompt
from boltvoice.chat.output import Finished, Usage
from boltvoice.models.folders import folder_format
from boltvoice.tasks.task import Reply


@dataclass(frozen=True, slots=True)
class Rollout:
    reply: Reply
    tokens: int
    malformed_thought: bool = False


class Codec:
    def __init__(self, folder: Path) -> None:
        self.dialect, self._tokenizer = folder_format(folder)
        self.can_think = bool(self.dialect.end_of_thought)
        self.stops = self._tokenizer.encode(self.dialect.stop_tokens)
        closers = (part for part in self.dialect.end_of_thought if isinstance(part, Control))
        self._thought_ends = self._tokenizer.encode(closers)

    def encode(self, prompt: Prompt) -> list[int]:
        return self._tokenizer.encode(self.dialect.render(prompt).segments)

    def decode(self, prompt: Prompt, ids: list[int]) -> Rollout:
        """`ids` end with a stop token, unless the reply was cut off."""
        stopped = ids[-1] in self.stops
        # An embedding table may have spare rows beyond the vocabulary, and a sampler can hit one.
        known = (token for token in ids[: len(ids) - stopped] if token < len(self._tokenizer))
        parser = self.dialect.parser(
            prompt.tools, starts_in_thought=self.dialect.render(prompt).starts_in_thought
        )
        events = parser.feed(b"".join(map(self._tokenizer.piece, known)).decode(errors="replace"))
        left_open = parser.in_thought and stopped
        reply = Reply.of([*events, *parser.finish(), Finished("stop" if stopped else "length", Usage())])
        malformed = (
            left_open
            or sum(token in self._thought_ends for token in ids) > 1
            or (bool(reply.reasoning) and (not prompt.thinking or reply.reasoning == reply.text))
        )
        return Rollout(reply, len(ids), malformed)
