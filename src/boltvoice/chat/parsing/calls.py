"""Parses the text of a tool call, repairing the syntax errors that models make."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from boltvoice.chat.messages import ToolCall, new_id
from boltvoice.settings import limits

DELIMITER = '<|"|>'
BARE_KEY = re.compile(r"""[^\s:=,{}\[\]()<"'](?:[^:=,{}\[\]()<"]*[^\s:=,{}\[\]()<"])?""")
TOOL_NAME = re.compile(r"[\w./-][\w.:/-]*")

_SPACE = re.compile(r"\s*")
_CALL_WORD = re.compile(r"(?:call\s*:|call\s+(?=\w)|:)?\s*")
_BARE_VALUE = re.compile(r"""[^,{}\[\]()<"=]+""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
# A quote ends a string only where punctuation follows, so that 'it's late' is one string.
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1\s*[,:=}\])])[^\\])*+)\1""", re.DOTALL)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["'\\/bfnrt]""")
_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


class UnreadableCallError(ValueError):
    """The call is cut off or beyond repair."""


def read_named_call(text: str, start: int) -> tuple[list[ToolCall], int]:
    """Return the call `call:name{key:value}` at `start`, and where it ends."""
    reader = _Reader(text, start)
    reader.repaired = reader.take(_CALL_WORD) != "call:"
    name = reader.take(TOOL_NAME).rstrip(":")
    if reader.peek() not in ("{", "("):
        raise UnreadableCallError
    arguments = reader.arguments()
    return [_call(name, arguments, reader.repaired)], reader.position


def read_json_calls(text: str, start: int) -> tuple[list[ToolCall], int]:
    """Return the calls `[{"name": ..., "arguments": ...}]` at `start`, and where they end."""
    reader = _Reader(text, start)
    if reader.peek() not in ("[", "{"):
        return read_named_call(text, start)
    value = reader.value()
    try:
        repaired = json.loads(text[start : reader.position]) != value or not isinstance(value, list)
    except ValueError:
        repaired = True
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict) or not isinstance(item.get("name"), str):
            raise UnreadableCallError
        arguments = item.get("arguments", item.get("parameters", {}))
        mended = repaired or not isinstance(item.get("arguments"), dict)
        if isinstance(arguments, str):
            arguments = _Reader(arguments, 0).value()
        if not isinstance(arguments, dict):
            raise UnreadableCallError
        calls.append(_call(item["name"], arguments, mended))
    return calls, reader.position


def _call(name: str, arguments: Mapping[str, Any], repaired: bool) -> ToolCall:
    return ToolCall(new_id("call"), name, arguments, repaired)


class _Reader:
    """Reads Bolt's notation. Whatever else it understands, JSON included, sets `repaired`."""

    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self._depth_left = limits().json_depth
        self.position = position
        self.repaired = False

    def peek(self) -> str:
        self._match(_SPACE)
        return self._text[self.position : self.position + 1]

    def take(self, pattern: re.Pattern[str]) -> str:
        self.peek()
        return self._match(pattern)[0]

    def arguments(self) -> Any:
        """Return an object, which may itself stand in round brackets."""
        start = self.position
        if self._skip("(") and self.peek() == "{":
            self.repaired = True
            arguments = self.value()
            if not self._skip(")"):
                raise UnreadableCallError
            return arguments
        self.position = start
        return self.value()

    def value(self) -> Any:
        opener = self.peek()
        if opener in _CLOSERS:
            return self._container(opener)
        string = self._string()
        return self._scalar() if string is None else string

    def _container(self, opener: str) -> list[Any] | dict[str, Any]:
        self._depth_left -= 1
        if self._depth_left < 0:
            raise UnreadableCallError
        self.position += 1
        self.repaired |= opener == "("
        items: list[Any] = []
        while not self._skip(_CLOSERS[opener]):
            items.append(self.value() if opener == "[" else (self._key(), self.value()))
            if self._skip(","):
                self.repaired |= self.peek() == _CLOSERS[opener]
            elif self.peek() != _CLOSERS[opener]:
                raise UnreadableCallError
        self._depth_left += 1
        return items if opener == "[" else dict(items)

    def _key(self) -> str:
        key = self._string()
        if key is None:
            key = self.take(BARE_KEY)
        if self._skip("="):
            self.repaired = True
        elif not self._skip(":"):
            raise UnreadableCallError
        return key

    def _string(self) -> str | None:
        if self._skip(DELIMITER):
            start, end = self.position, self._text.find(DELIMITER, self.position)
            if end < 0:
                raise UnreadableCallError
            self.position = end + len(DELIMITER)
            return self._text[start:end]
        if self.peek() not in ('"', "'"):
            return None
        self.repaired = True
        return _ESCAPE.sub(_unescaped, self._match(_QUOTED)[2])

    def _scalar(self) -> object:
        word = self.take(_BARE_VALUE).strip()
        if word in _WORDS:
            return _WORDS[word]
        if _NUMBER.fullmatch(word):
            if not math.isfinite(float(word)):
                raise UnreadableCallError
            return json.loads(word)
        self.repaired = True
        return _PYTHON_WORDS.get(word, word)

    def _skip(self, expected: str) -> bool:
        self.peek()
        found = self._text.startswith(expected, self.position)
        self.position += len(expected) * found
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self.position)
        if match is None:
            raise UnreadableCallError
        self.position = match.end()
        return match


def _unescaped(match: re.Match[str]) -> str:
    text: str = "'" if match[0] == "\\'" else json.loads(f'"{match[0]}"')
    return text.encode(errors="replace").decode()  # Half of a surrogate pair cannot be stored or sent.
