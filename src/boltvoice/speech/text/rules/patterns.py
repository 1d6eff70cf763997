"""What the rules share."""

import re
from collections.abc import Callable, Iterable, Iterator

from boltvoice.speech.text.lexicons import Lexicon

Match = re.Match[str]
Rules = Iterator[tuple[str, Callable[[Match], str | None]]]

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
PUNCTUATION = ".,!?;:…。，、！？；：؟،।"
FRACTIONS = "½¼¾⅓⅔⅕⅛⅜⅝⅞"
SIGNS = f"°№℃℉€£¥₹₩₽¢×÷−±≈≤≥→²³″∗{FRACTIONS}"
LETTER = rf"[^\s\d\x00-@\[-`{{-\x7f{PUNCTUATION}{SIGNS}{IDEOGRAPHS}“”„‘’«»–—•·¿¡]"
LOWER_CASE = "".join(filter(str.islower, map(chr, range(0x530))))  # Latin, Greek and Cyrillic.
END = rf"(?![^\W_{IDEOGRAPHS}])"


def number(lexicon: Lexicon) -> str:
    decimals = r"\.\d+" if lexicon.thousands == "," else r"[.,]\d+"
    grouped = rf"[1-9]\d{{0,2}}(?:,\d\d(?=,))*(?:[{lexicon.thousands}]\d{{3}})+(?!\d)"
    return rf"(?:{grouped}|\d+)(?:{decimals})?|(?<![\w.])\.\d+"


def any_of(spellings: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"


def before(match: Match) -> str:
    return match.string[: match.start()]


def after(match: Match) -> str:
    return match.string[match.end() :]


def word_before(match: Match) -> str:
    return "".join(before(match).split()[-1:])
