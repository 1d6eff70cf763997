"""The state of one generation on the local engine.

It takes one or more legs, each a request to the server. A leg is cut short when we know what comes next
(the end of a thought that is over budget, or the fixed text of a call); the next leg prefills it at once.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from boltvoice.chat.dialect import Control, Dialect, Grammar, Segment, spell
from boltvoice.chat.drafting import Drafter
from boltvoice.chat.output import Finished, Output, Parsed, Usage, Words
from boltvoice.engine.options import BATCH
from boltvoice.engine.protocol import Request, room_left
from boltvoice.engine.stops import StopFilter
from boltvoice.models.memory.estimate import GUESSED_TOKENS
from boltvoice.models.tokenizer import Tokenizer

_TRIGGER_TOKEN, _TRIGGER_WORD = 0, 1
# A pass over four tokens costs little more than one over a single token.
_FREE_GUESSES = 3


class Generation:
    def __init__(
        self, request: Request, dialect: Dialect, tokenizer: Tokenizer, context: int, *, shortcuts: bool
    ) -> None:
        rendered = dialect.render(request.prompt)
        self.tokens = tokenizer.encode(rendered.segments)
        """The prompt, and then the output so far."""
        self.ended: Literal["stop", "length"] | None = None
        self._prompt_length = len(self.tokens)
        room = room_left(self._prompt_length, context)
        self._limit = self._prompt_length + min(request.max_tokens or room, room)
        self._request = request
        self._constraint = request.constraint
        self._dialect = dialect
        self._tokenizer = tokenizer
        self._shortcuts = shortcuts and request.grammar is None
        self._stop_tokens = {tokenizer.token_id(control.token) for control in dialect.stop_tokens}
        self._parser = dialect.parser(request.prompt.tools, starts_in_thought=rendered.starts_in_thought)
        self._drafter = Drafter(dialect, request.prompt, self._constraint)
        self._stops = StopFilter(request.stop)
        self._text = ""
        self._thought_tokens = 0
        self._read: int | None = None
        self._leg_start = self._prompt_length
        self._grammar = self._grammar_here(may_think=request.prompt.thinking)

    def next_leg(self) -> dict[str, object]:
        """The server's options for generating on from `tokens`."""
        self._leg_start = len(self.tokens)
        request, usual = self._request, self._dialect.sampling
        return {
            "n_predict": self._limit - len(self.tokens),
            "temperature": usual.temperature if request.temperature is None else request.temperature,
            "top_p": usual.top_p if request.top_p is None else request.top_p,
            "top_k": usual.top_k if request.top_k is None else request.top_k,
            "min_p": 0.0,
            "seed": -1 if request.seed is None else request.seed % (2**32 - 1),
            "timings_per_token": True,
            **self._grammar_options(),
        }

    def take(self, message: Mapping[str, Any]) -> tuple[list[Output], bool]:
        """Digest a message from the server. Returns its events, and whether the leg is over."""
        if self._read is None and "timings" in message:
            self._read = self._prompt_length - min(message["timings"]["cache_n"], self._prompt_length)
        if message["stop"]:
            self.ended = "length" if message["stop_type"] == "limit" else "stop"
            return [], True
        if self._stop_tokens.intersection(message["tokens"]):
            self.tokens += message["tokens"]
            self.ended = "stop"
            return [], True
        events = self._append(message["content"], self._ids_of(message))
        forced = () if self.ended else self._known_continuation()
        if forced:
            events += self._append(spell(forced), self._tokenizer.encode(forced))
        return events, bool(forced or self.ended)

    def draft(self, output: Sequence[int]) -> list[int]:
        """Return a guess at the tokens that follow `output`. Any thread may call it."""
        text = b"".join(map(self._tokenizer.piece, output[-BATCH:])).decode(errors="ignore")
        guess = self._drafter.guess(text)
        return self._tokenizer.encode(guess.segments)[: GUESSED_TOKENS if guess.likely else _FREE_GUESSES]

    def resume(self) -> None:
        """Go on after the server was lost in mid-leg. A grammar cannot be entered part of the way through."""
        if self._grammar and self._grammar.trigger is None and len(self.tokens) > self._leg_start:
            self._grammar = None

    def finish(self, prefilled: int) -> list[Output]:
        events = [] if self._stops.stopped else self._filtered(self._parser.finish())
        if held := self._stops.flush():
            events.append(Words(held))
        read = min(self._prompt_length, (self._read or 0) + prefilled)
        usage = Usage(self._prompt_length - read, read, len(self.tokens) - self._prompt_length)
        return [*events, Finished(self.ended or "stop", usage)]

    def _append(self, text: str, tokens: Sequence[int]) -> list[Output]:
        self.tokens += tokens
        self._text += text
        events = self._filtered(self._parser.feed(text))
        self._thought_tokens += len(tokens) if self._parser.in_thought else 0
        if self._stops.stopped:
            self.ended = "stop"
        elif self.ended is None and len(self.tokens) >= self._limit:
            self.ended = "length"
        return events

    def _known_continuation(self) -> tuple[Segment, ...]:
        if self._parser.in_thought:
            budget = self._request.thinking_budget
            if budget is None or self._thought_tokens <= budget:
                return ()
            self._grammar = self._grammar_here(may_think=False)
            return self._dialect.end_of_thought
        if not self._shortcuts:
            return ()
        shortcut = self._dialect.shortcut(self._text, self._constraint, self._tokenizer.token_id)
        if shortcut is None:
            return ()
        self._grammar = shortcut.grammar
        if shortcut.grammar is None:
            self.ended = "stop"
        return shortcut.forced

    def _ids_of(self, message: Mapping[str, Any]) -> list[int]:
        # The server leaves out the ids of tokens that end in the middle of a character.
        ids: list[int] = message["tokens"]
        whole = b"".join(map(self._tokenizer.piece, ids)) == message["content"].encode()
        return ids if whole else self._tokenizer.encode([message["content"]])

    def _filtered(self, parsed: Iterable[Parsed]) -> list[Output]:
        events: list[Output] = []
        for event in parsed:
            if self._stops.stopped:
                break
            text = self._stops.feed(event.text) if isinstance(event, Words) else self._stops.flush()
            if text:
                events.append(Words(text))
            if not isinstance(event, Words):
                events.append(event)
        return events

    def _grammar_here(self, *, may_think: bool) -> Grammar | None:
        if self._request.grammar is not None:
            return None if self._text else Grammar(self._request.grammar)
        return self._dialect.grammar(
            self._constraint,
            self._tokenizer.token_id,
            may_think=may_think,
            in_thought=may_think and self._parser.in_thought,
        )

    def _grammar_options(self) -> dict[str, object]:
        if self._grammar is None:
            return {}
        trigger = self._grammar.trigger
        if trigger is None:
            return {"grammar": self._grammar.text}
        if isinstance(trigger, Control):
            token = self._tokenizer.token_id(trigger.token)
            wake = {"type": _TRIGGER_TOKEN, "value": trigger.token, "token": token}
        else:
            wake = {"type": _TRIGGER_WORD, "value": trigger}
        return {
            "grammar": self._grammar.text,
            "grammar_lazy": True,
            "grammar_triggers": [wake],
            "preserved_tokens": [wake["value"]],
        }
