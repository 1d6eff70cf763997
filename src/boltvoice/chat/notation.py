"""How a value is written: as JSON, or in Bolt's notation. Prompts and grammars share this."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from boltvoice.chat.dialect import Control, Segment


@dataclass(frozen=True, slots=True)
class Written:
    """A value that is serialised already, perhaps in another notation."""

    segments: tuple[Segment, ...]


@dataclass(frozen=True, slots=True)
class Notation:
    quote: Segment
    key: Callable[[str], tuple[Segment, ...]]
    """A key, up to the last place before its value where a token is sure to end."""
    after_key: str
    comma: str
    order: Callable[[Iterable[str]], list[str]]

    @property
    def escapes(self) -> bool:
        """Text cannot hold a control token, so a string between two of those needs no escapes."""
        return not isinstance(self.quote, Control)

    def write(self, value: object) -> Iterator[Segment]:
        if isinstance(value, Written):
            yield from value.segments
        elif isinstance(value, str):
            yield from (self.quote, _json(value)[1:-1] if self.escapes else value, self.quote)
        elif isinstance(value, Mapping):
            yield "{"
            for index, name in enumerate(self.order(value)):
                yield from (self.comma if index else "", *self.key(name), self.after_key)
                yield from self.write(value[name])
            yield "}"
        elif isinstance(value, list | tuple):
            yield "["
            for index, item in enumerate(value):
                yield self.comma if index else ""
                yield from self.write(item)
            yield "]"
        else:
            yield _json(value)


def joined(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """Return the same segments, with adjacent text in one piece."""
    result: list[Segment] = []
    text: list[str] = []
    for segment in segments:
        if isinstance(segment, Control):
            result += ("".join(text), segment)
            text.clear()
        else:
            text.append(segment)
    return tuple(segment for segment in (*result, "".join(text)) if segment)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


JSON = Notation(quote='"', key=lambda name: (_json(name) + ":",), after_key=" ", comma=", ", order=list)


def compact(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def name_in_words(name: str) -> str:
    """Return an identifier as words: `check_stock` and `checkStock` are both "check stock"."""
    return " ".join(re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])", name)).lower()
