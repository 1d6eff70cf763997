"""Strips from streamed text what must not be spoken: Markdown, emoji, tags, colour codes, stage directions.

Where the next characters decide what something is, it is held back until they come, for a bounded distance.
So the result is the same however the stream is split, and the work is linear.
"""

import html
import re
import unicodedata
from dataclasses import dataclass

_REACH = 160

# To say a stage direction does less harm than to drop a warning, so only these are taken for one.
_GESTURE = (
    r"(?:laugh|smil|sigh|chuckl|grin|nod|wink|cough|shrug|giggl|gasp|whisper|smirk|frown|groan|yawn|blush)"
    r"(?:e?s|ter|[nd]?ing)\b(?! (?:is|are|may|can|or|and (?!\w+s\b)))"
)
_MOVEMENT = (
    r"(?:wipe|lean|look|check|clear|wave|pause|tap|rub|scratche|shake|raise|roll|glance|point|adjust|bow|"
    r"pour|slide|polishe|stroke|tilt|crosse|straighten|sip|stretche)s (?:the|a|an|his|her|their|my|up|down|"
    r"back|forward|around|over|in|at|away|throat|head|eyes|arms|\w+ly)\b"
)
_ACTION = re.compile(rf"(?!.*\d)(?:{_GESTURE}|{_MOVEMENT})", re.IGNORECASE)
_LONE_ACTION = re.compile(r"pauses?|sigh|waves|bows|thinking", re.IGNORECASE)  # Not inside a sentence.
_PRESS = (
    r"(?:\b(?:press\w*|dial\w*|hit|tap|push|enter|key|option|drück\w+|wähl\w+|taste|appuye[rz]|tape[rz]|"
    r"compose[rz]|touche|puls[ae]|presion[ae]|marque|tecla|prem[ie]\w{0,2}|digit[ae]|druk|toets|naciśnij|"
    r"wybierz|tryck|нажмите|наберите)\b|按)"
)
_BEFORE_KEY = re.compile(
    rf"(?:{_PRESS}|followed by)(?: (?:the|sie|die|sur|le|la|el|op|på|\S{{1,4}} (?:or|and|then)))* ?[\"'“]?$",
    re.IGNORECASE,
)
_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-Z\\^-~]"
)
_UNFINISHED_ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*|\x1b\][^\x07\x1b\n]*\x1b?|\x1b[ -/]*")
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
        self._recent = ""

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
                self._previous, self._recent = character, self._recent[-40:] + character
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
            case "\x1b" | "\x9b":
                self._wait_if(bool(_UNFINISHED_ESCAPE.fullmatch(ahead)), ahead)
                return _Step(escape.end() if (escape := _ESCAPE.match(ahead)) else 1)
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
        if mark == "*" and self._is_key(ahead):
            return _Step(1, "∗")
        if mark == "*" and (
            (self._previous.isdigit() and after.isdigit())
            or (self._previous == after == " " and (self._visible.isalnum() or self._visible in ")%"))
        ):
            return _Step(1, "×")
        if self._previous.isalnum():
            return _Step(1, "_" if mark == "_" and (after.isalnum() or after == "@") else "")
        if not after.isalpha():
            return _Step(1)
        inside, closed, rest = ahead[1:].partition(mark)
        if "\n" in inside:
            return _Step(1)
        self._wait_if(not (closed and rest.strip(" ")), ahead)
        if closed and _is_stage_direction(inside, self._visible, rest.lstrip(" ")[:1]):
            return _Step(len(inside) + 2, " ")
        return _Step(1)

    def _is_key(self, ahead: str) -> bool:
        """Return whether the star that `ahead` starts with is a telephone's key."""
        if ahead[1:2].isalpha():
            return False
        if re.search(r"∗[\d#]*$", self._recent):
            return True
        is_named = bool(_BEFORE_KEY.search(self._recent))
        if not re.match(r"\*[\d#]", ahead):
            is_near = re.search(rf"{_PRESS}\D*$|\bthe $", self._recent, re.IGNORECASE)
            return bool(is_named or is_near) and self._previous in " \"'“按"
        if self._previous.isalnum() and not is_named:
            return False
        # Another star may close an emphasis. The chunk waits for the end of the clause in any case.
        clause = re.match(r"\*[^*\n,.!?;:]*(?:\*[\d#]?|[\n,.!?;:])?", ahead)
        assert clause is not None
        self._wait_if(clause[0] == ahead and not re.search(r"[\n,.!?;:]|.\*.", ahead), ahead)
        is_code = is_named or re.match(r"\*(?:#|\d{2,3}(?![\d%]|[.,:]\d))", clause[0])
        return bool(is_code) and not clause[0].endswith("*")

    def _fence(self, ahead: str) -> _Step:
        run = len(ahead) - len(ahead.lstrip(ahead[0]))
        self._wait_if(run == len(ahead), ahead)
        if run >= 3:
            return _Step(run, "\n", hide_until=ahead[:run])
        return _Step(run, "~" if ahead[:run] == "~" else "")

    def _bracket(self, ahead: str) -> _Step:
        square = ahead[0] == "["
        inside, closed, rest = ahead[1:].partition("]" if square else ")")
        is_aside = bool(_ACTION.match(inside) or _LONE_ACTION.fullmatch(inside)) and len(inside.split()) <= 3
        if not square:
            may_be_aside = (
                is_aside or re.fullmatch(r"[^\W\d]*", inside) or _ACTION.match(f"{inside.split(' ')[0]} up")
            )
            self._wait_if(not closed and bool(may_be_aside) and len(inside.split()) <= 3, ahead)
            return _Step(len(inside) + 2, " ") if closed and is_aside else _Step(1, "(")
        self._wait_if(not rest and "\n" not in inside, ahead)
        is_note = (is_aside or re.fullmatch(r"\^?\d{1,2}|[ xX]", inside)) and not _BEFORE_KEY.search(
            self._recent
        )
        return _Step(len(inside) + 2) if closed and is_note and rest[:1] != "(" else _Step(1)

    def _tag(self, ahead: str) -> _Step:
        if tag := _TAG.match(ahead):
            if re.match(r"<https?://|<[^ ]+@", tag[0]) or (
                re.fullmatch(r"<[A-Z]\w*>", tag[0]) and _BEFORE_KEY.search(self._recent)
            ):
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
    stands_alone = before in '\n.!?…"”' and not (after.islower() or (after and after in ",?!:"))
    if stands_alone:
        return bool(_ACTION.match(inside) or _LONE_ACTION.fullmatch(inside))
    return bool(_ACTION.match(inside)) and inside[0].islower()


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
