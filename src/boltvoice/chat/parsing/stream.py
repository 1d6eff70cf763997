"""Splits a streamed generation into reasoning, text and tool calls. Each dialect supplies its markup."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from boltvoice.chat.messages import ToolCall, ToolSpec
from boltvoice.chat.output import MalformedCall, Parsed, Thought, Words
from boltvoice.chat.parsing.calls import UnreadableCallError

_CANDIDATE = re.compile(r"<|(?<!\w)\S")
_CLAUSE_ENDS = ".!?,:;`\n"


@dataclass(frozen=True, slots=True)
class Markup:
    """The markers in a model's output. Each begins with "<"."""

    call_open: str
    call_close: str
    read_calls: Callable[[str, int], tuple[list[ToolCall], int]]
    unmarked: Callable[[str], tuple[str, ...]]
    """How a call of the named tool begins when its opener is missing, wherever a word may begin."""
    stops: tuple[str, ...]
    never_spoken: tuple[str, ...] = ()
    thought_opens: tuple[str, ...] = ()
    thought_close: str = ""
    delimiter: str = ""
    """Inside a call, nothing between two of these is a marker."""

    @property
    def markers(self) -> tuple[str, ...]:
        single = (self.call_open, self.call_close, self.thought_close, self.delimiter)
        return (*filter(None, single), *self.stops, *self.never_spoken, *self.thought_opens)


class _State(Enum):
    WORDS = auto()
    THOUGHT = auto()
    CALL = auto()
    STRING = auto()
    STOPPED = auto()


class _Literals:
    """Strings to look for in text that is still arriving."""

    def __init__(self, literals: Iterable[str]) -> None:
        self._by_initial = defaultdict(list)
        for literal in sorted(literals, key=len, reverse=True):
            self._by_initial[literal[0]].append(literal)

    def at(self, text: str, start: int, final: bool) -> str | None:
        """Return the longest literal at `start`; "" if it is too early to tell; None if there is none."""
        for literal in self._by_initial.get(text[start], ()):
            if text.startswith(literal, start):
                return literal
            if not final and len(text) - start < len(literal) and literal.startswith(text[start:]):
                return ""
        return None


class StreamParser:
    """Text is held back only while it could still turn out to be a marker or the start of a call."""

    def __init__(self, markup: Markup, tools: Sequence[ToolSpec], *, starts_in_thought: bool = False) -> None:
        self._markup = markup
        self._markers = _Literals(markup.markers)
        self._delimiter = _Literals(filter(None, [markup.delimiter]))
        self._unmarked = _Literals(start for tool in tools for start in markup.unmarked(tool.name))
        self._bare = _Literals(start for tool in tools for start in _bare_starts(tool))
        self._state = _State.THOUGHT if starts_in_thought else _State.WORDS
        self._held = ""
        self._previous = " "
        self._at_clause_start = True
        self._has_words = False
        self._has_thought = False
        self._thought_gap: list[str] | None = None
        self._call: list[str] = []
        self._call_was_opened = False

    @property
    def in_thought(self) -> bool:
        opening = bool(self._markup.thought_opens) and self._held.startswith(self._markup.thought_opens)
        return self._state is _State.THOUGHT or opening

    def feed(self, text: str) -> list[Parsed]:
        return list(self._scan(self._held + text, final=False))

    def finish(self) -> list[Parsed]:
        events: list[Parsed] = []
        if (
            self._state is _State.WORDS
            and len(self._held) > 2
            and self._markup.call_open.startswith(self._held)
        ):
            events.append(MalformedCall(self._held))
        else:
            events += self._scan(self._held, final=True)
        events += self._end_call(closed=False)
        self._held, self._state = "", _State.STOPPED
        return events

    def _scan(self, text: str, *, final: bool) -> Iterator[Parsed]:
        text = self._previous + text  # One character of context tells whether a word starts here.
        done, hold = 1, len(text)
        for candidate in _CANDIDATE.finditer(text, 1):
            start = candidate.start()
            if start < done:
                continue
            marker = (self._delimiter if self._state is _State.STRING else self._markers).at(
                text, start, final
            )
            call = None
            if marker is None and self._state is _State.WORDS:
                call = self._call_start(text, done, start, final)
            if marker == "" or call == "":
                hold = start
                break
            if marker or call:
                yield from self._text(text[done:start])
                done = start + len(marker or "")
                if marker:
                    yield from self._marker(marker)
                else:
                    self._state, self._call_was_opened = _State.CALL, False
        yield from self._text(text[done:hold])
        self._previous, self._held = text[hold - 1], text[hold:]

    def _call_start(self, text: str, done: int, start: int, final: bool) -> str | None:
        """A tool's bare name counts only at the start of a clause: elsewhere it is being talked about."""
        found = self._unmarked.at(text, start, final)
        if found is None and (bare := self._bare.at(text, start, final)) is not None:
            before = start
            while before > done and text[before - 1] == " ":
                before -= 1
            if self._at_clause_start if before == done else text[before - 1] in _CLAUSE_ENDS:
                return bare
        return found

    def _marker(self, marker: str) -> Iterator[Parsed]:
        markup = self._markup
        if marker == markup.delimiter:
            if self._state in (_State.CALL, _State.STRING):
                self._call.append(marker)
                self._state = _State.STRING if self._state is _State.CALL else _State.CALL
            return
        yield from self._end_call(closed=marker == markup.call_close)
        self._at_clause_start = True
        if self._state is _State.STOPPED or marker in markup.stops:
            self._state = _State.STOPPED
        elif marker == markup.call_open:
            self._state, self._call_was_opened = _State.CALL, True
        elif marker in markup.thought_opens:
            self._state, self._thought_gap = _State.THOUGHT, None
        elif marker == markup.thought_close:
            self._state = _State.WORDS

    def _text(self, text: str) -> Iterator[Parsed]:
        if self._state is _State.WORDS:
            yield from self._words(text)
        elif self._state is _State.THOUGHT:
            yield from self._thought(text)
        elif self._state is not _State.STOPPED:
            self._call.append(text)

    def _words(self, text: str) -> Iterator[Words]:
        if last := text.rstrip(" ")[-1:]:
            self._at_clause_start = last in _CLAUSE_ENDS
        if text := text if self._has_words else text.lstrip():
            self._has_words = True
            yield Words(text)

    def _thought(self, text: str) -> Iterator[Thought]:
        """White space around a thought belongs to the markup, so it waits until more reasoning follows."""
        body = text.rstrip()
        if body and self._thought_gap is None:
            yield Thought("\n" * self._has_thought + body.lstrip())
        elif body:
            yield Thought("".join(self._thought_gap or ()) + body)
        if body:
            self._has_thought, self._thought_gap = True, []
        if self._thought_gap is not None:
            self._thought_gap.append(text[len(body) :])

    def _end_call(self, *, closed: bool) -> Iterator[Parsed]:
        """Parse the buffered call.

        With no closing marker, the buffer may also hold text and further calls.
        """
        if self._state not in (_State.CALL, _State.STRING):
            return
        text = "".join(self._call)
        self._call, self._state = [], _State.WORDS
        well_marked = self._call_was_opened and closed
        start: int | None = 0
        while start is not None:
            try:
                calls, end = self._markup.read_calls(text, start)
            except UnreadableCallError:
                yield MalformedCall(text[start:])
                return
            well_marked = well_marked and not text[end:].strip()
            yield from (call if well_marked else replace(call, repaired=True) for call in calls)
            self._at_clause_start = True
            starts = (candidate.start() for candidate in _CANDIDATE.finditer(text, end))
            start = next((at for at in starts if self._call_start(text, end, at, True)), None)
            if not closed and (words := text[end:start]).strip(" \n,;"):
                yield from self._words(words.replace(self._markup.delimiter, ""))


def _bare_starts(tool: ToolSpec) -> Iterator[str]:
    """A round bracket also begins an aside, as in "note(s)", so a parameter's name must follow it."""
    yield from (f"{tool.name}{{", f"{tool.name}()")
    properties = tool.parameters.get("properties")
    for parameter in properties if isinstance(properties, Mapping) else ():
        yield from (f"{tool.name}({parameter}:", f"{tool.name}({parameter}=")
