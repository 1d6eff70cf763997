"""Strips from streamed text what must not be spoken: Markdown, emoji, tags and stage directions.

Where the next characters decide what something is, it is held back until they come, for a bounded distance.
So the result is the same however the stream is split, and the work is linear.
"""

import html
import re
import unicodedata
from dataclasses import dataclass

_REACH = 160

_ACTIONS = re.compile(
    r"(?:laugh|smil|sigh|chuckl|grin|nod|wink|paus|cough|shrug|giggl|gasp|whisper|wav|clear|lean|look|check)"
    r"(?:e?s|ter|[nd]?ing)\b|(?:pause|sigh)$",
    re.IGNORECASE,
)
_HIDDEN_BLOCKS = {
    "<|tool_call>": "<tool_call|>",
    "<|tool_response>": "<tool_response|>",
    "<|channel>": "<channel|>",
    "<tool_call>": "</tool_call>",
    "<tool_response>": "</tool_response>",
    "<think>": "</think>",
}
_LINE_MARK = re.compile(r"(?:#{1,6}|[-*+•]|>+)[ \t]")
_TAG = re.compile(r"<(?:\|[^\s<>]*|/?[A-Za-z][^\s<>]*(?: +[\w-]+=[^<>]*| */)?)>")
_SPOKEN_SYMBOLS = "°№℃℉"


@dataclass(frozen=True, slots=True)
class _Step:
    """Move on by `length` characters, keeping `kept` in their place; then hide all up to `hide_until`."""

    length: int
    kept: str = ""
    hide_until: str = ""


class _UndecidedError(Exception):
    """The text ends before it is known what this is."""


class MarkupFilter:
    """Reads one reply. Each character that it lets through comes with its offset in the raw text."""

    def __init__(self) -> None:
        self._held = ""
        self._offset = 0
        self._final = False
        self._hide_until = ""
        self._previous = "\n"  # The last character kept,
        self._visible = "\n"  # and the last that was not a space.

    def feed(self, text: str, *, final: bool = False) -> list[tuple[str, int]]:
        held, at, kept = self._held + text, 0, []
        self._final = final
        while at < len(held):
            try:
                step = self._hidden(held, at) if self._hide_until else self._step(held[at : at + _REACH])
            except _UndecidedError:
                break
            for character in step.kept:
                kept.append((character, self._offset + at + step.length - 1))
                self._previous = character
                self._visible = self._visible if character == " " else character
            self._hide_until = step.hide_until
            at += step.length
        self._held, self._offset = held[at:], self._offset + at
        return kept

    def _hidden(self, held: str, at: int) -> _Step:
        closer = self._hide_until
        if closer == ")":  # A link's address ends at a space too, lest a lost bracket silence the reply.
            return _Step(0) if held[at].isspace() else _Step(1, hide_until="" if held[at] == ")" else ")")
        if (found := held.find(closer, at)) >= 0:
            return _Step(found + len(closer) - at, " ")
        if len(held) - at < len(closer):
            raise _UndecidedError
        return _Step(len(held) - at - len(closer) + 1, hide_until=closer)

    def _step(self, ahead: str) -> _Step:
        first = ahead[0]
        if self._visible == "\n" and first in "#-*+•>":
            self._wait_if(not ahead.strip(first), ahead)
            if mark := _LINE_MARK.match(ahead):
                return _Step(mark.end())
        match first:
            case "*" | "_":
                return self._emphasis(ahead)
            case "`" | "~":
                return self._fence(ahead)
            case "[" | "(":
                return self._bracket(ahead)
            case "]":
                self._wait_if(len(ahead) == 1, ahead)
                return _Step(2, hide_until=")") if ahead[1:2] == "(" else _Step(1)
            case "!" if self._previous.isspace():
                self._wait_if(len(ahead) == 1, ahead)
                return _Step(1, "" if ahead[1:2] == "[" else "!")
            case "<":
                return self._tag(ahead)
            case "&":
                self._wait_if(bool(re.fullmatch(r"&#?\w{0,8}", ahead)), ahead)
                entity = re.match(r"&#?\w{1,8};", ahead)
                return _Step(entity.end(), html.unescape(entity[0])) if entity else _Step(1, "&")
        return _Step(1, _plain(first))

    def _wait_if(self, open_ended: bool, ahead: str) -> None:
        if open_ended and not self._final and len(ahead) < _REACH:
            raise _UndecidedError

    def _emphasis(self, ahead: str) -> _Step:
        mark = ahead[0]
        run = len(ahead) - len(ahead.lstrip(mark))
        self._wait_if(run == len(ahead), ahead)
        after = ahead[run : run + 1]
        if run > 1:
            return _Step(run)
        if mark == "*" and (
            (self._previous.isdigit() and after.isdigit())
            or (self._previous == after == " " and (self._visible.isalnum() or self._visible in ")%"))
        ):
            return _Step(1, "×")
        if self._previous.isalnum():
            return _Step(1, "_" if mark == "_" and after.isalnum() else "")
        if not after.isalpha():
            return _Step(1)
        inside, closed, rest = ahead[1:].partition(mark)
        if "\n" in inside:
            return _Step(1)
        self._wait_if(not (closed and rest.strip(" ")), ahead)
        if closed and _is_stage_direction(inside, self._visible, rest.lstrip(" ")[:1]):
            return _Step(len(inside) + 2, " ")
        return _Step(1)

    def _fence(self, ahead: str) -> _Step:
        run = len(ahead) - len(ahead.lstrip(ahead[0]))
        self._wait_if(run == len(ahead), ahead)
        if run >= 3:
            return _Step(run, "\n", hide_until=ahead[:run])
        return _Step(run, "~" if ahead[:run] == "~" else "")

    def _bracket(self, ahead: str) -> _Step:
        square = ahead[0] == "["
        inside, closed, rest = ahead[1:].partition("]" if square else ")")
        is_aside = bool(_ACTIONS.match(inside)) and len(inside.split()) <= 3
        if not square:
            self._wait_if(not closed and (is_aside or inside.isalpha() or not inside), ahead)
            return _Step(len(inside) + 2, " ") if closed and is_aside else _Step(1, "(")
        self._wait_if(not rest and "\n" not in inside, ahead)
        is_note = is_aside or re.fullmatch(r"\^?\d{1,2}|[ xX]", inside)
        return _Step(len(inside) + 2) if closed and is_note and rest[:1] != "(" else _Step(1)

    def _tag(self, ahead: str) -> _Step:
        if tag := _TAG.match(ahead):
            if re.match(r"<https?://|<[^ ]+@", tag[0]):
                return _Step(tag.end(), tag[0][1:-1])
            return _Step(tag.end(), " ", _HIDDEN_BLOCKS.get(tag[0], ""))
        self._wait_if(bool(re.fullmatch(r"<(?:[|/A-Za-z][^<>\n]*)?", ahead)), ahead)
        if broken := re.match(r"<\|[^\s<>]*|</?[a-z_]*\|?\Z", ahead):  # A control token that was cut off.
            return _Step(broken.end(), " ")
        return _Step(1, "<")


def _is_stage_direction(inside: str, before: str, after: str) -> bool:
    """Return whether starred words are an action ("*sighs*") and not stress ("*two* screens").

    `before` and `after` are the nearest visible characters outside the stars.
    """
    opens_sentence = before in '\n.!?…"”'
    if not opens_sentence:
        return bool(_ACTIONS.match(inside)) and inside[0].islower()
    if after.islower() or (after and after in ",?!:"):
        return bool(_ACTIONS.match(inside)) and inside[0].islower()
    verb, *objects = inside.split()
    is_verb = bool(objects) and bool(re.fullmatch(r"(?!Thanks|Always)\w{3,}[^isu]s", verb))
    return verb.islower() or is_verb or bool(_ACTIONS.match(inside))


def _plain(character: str) -> str:
    if character in "\n\r\u2028\u2029":
        return "\n"
    if character.isspace():
        return " "
    if character in _SPOKEN_SYMBOLS or character == "\u200c":  # Persian spells with the non-joiner.
        return character
    category = unicodedata.category(character)
    if category == "So":
        return " "
    unseen = category[0] == "C" or category in ("Sk", "Me") or character in "\\\ufe0e\ufe0f"
    return "" if unseen and character != "^" else character
