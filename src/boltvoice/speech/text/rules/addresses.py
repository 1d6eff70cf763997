"""Email, web and network addresses. Every sign is said, since without it the address is another."""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import IDEOGRAPHS, Match, Rules

_PART = rf"(?:[^\W{IDEOGRAPHS}]|-)+"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_BARE_HOST = (
    rf"{_PART}(?:\.{_PART})*\.(?:com|org|net|io|ai|dev|app|edu|gov|uk|de|fr)\b"
    rf"|(?<![Vv]ersion ){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\d)"
    r"|(?:localhost|[a-z][\w-]*(?:\.[\w-]+)+):\d"
)
_URL = (
    rf"(?:https?://(?:www\.)?|www\.|(?={_BARE_HOST}))"
    rf"(?P<host>{_PART}(?:\.{_PART})*)(?::(?P<port>\d{{1,5}})\b)?(?P<path>[/:?#]\S*[^\s.,!?;:)])?/?"
)
_SAYABLE_PATH = re.compile(r"/[\w/.-]{1,30}")
_NAMES = {".": "dot", "@": "@", "_": "underscore", "-": "dash", "+": "+", "/": "slash"}


def addresses(lexicon: Lexicon) -> Rules:
    def spelt(address: str) -> str:
        return " ".join(map(part, re.findall(r"\d+|[.@_+/-]|[^\d.@_+/-]+", address)))

    def part(written: str) -> str:
        if written.isdecimal():
            return (numerals.number if len(written) <= 2 else numerals.digits)(written, lexicon)
        return lexicon.signs[_NAMES[written]] if written in _NAMES else written

    def url(match: Match) -> str:
        said = spelt(match["host"])
        if match["port"]:
            said += f", {lexicon.signs['port']} {part(match['port'])}"
        if _SAYABLE_PATH.fullmatch(path := (match["path"] or "").rstrip("/")):
            said += f" {spelt(path)}"
        return said

    yield rf"[^\W{IDEOGRAPHS}][\w.+-]*@{_PART}(?:\.{_PART})+|(?<!\w)@[A-Za-z]\w*", lambda m: spelt(m[0])
    yield _URL, url
    if lexicon.worded:
        yield r"[A-Za-z][\w-]+(?:\.[a-z][a-z\d]+)+\b", lambda match: spelt(match[0])
