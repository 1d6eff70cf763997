"""Text normalization for TTS: "$3.5" becomes "three dollars and fifty cents".

In a language whose lexicon is not whole, plain numbers and signs stay for the voice to read.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from boltvoice.speech.text.languages import lexicon_for
from boltvoice.speech.text.rules.abbreviations import abbreviations, weekdays
from boltvoice.speech.text.rules.addresses import addresses
from boltvoice.speech.text.rules.agreement import agreement
from boltvoice.speech.text.rules.amounts import durations, measures, money
from boltvoice.speech.text.rules.codes import codes, phone_numbers
from boltvoice.speech.text.rules.dates import dates, times, timestamps
from boltvoice.speech.text.rules.fractions import fractions
from boltvoice.speech.text.rules.numbers import numbers
from boltvoice.speech.text.rules.patterns import IDEOGRAPHS, LETTER, PUNCTUATION, SIGNS, Match
from boltvoice.speech.text.rules.roman import roman_numerals
from boltvoice.speech.text.rules.signs import keys, minus, signs

# The kinds of rule, in the order in which they are tried at the start of each term.
_FIRST = (addresses, timestamps, dates, phone_numbers, keys, durations, fractions, codes)
_WORDED = (
    *_FIRST,
    times,
    money,
    measures,
    weekdays,
    abbreviations,
    roman_numerals,
    agreement,
    numbers,
    signs,
)
_UNWORDED = (*_FIRST, measures, abbreviations, agreement, minus)

Rule = tuple[re.Pattern[str], Callable[[Match], str | None]]

_WORD = re.compile(rf"{LETTER}+(?:['’-]{LETTER}+)*|[{IDEOGRAPHS}]")
_LEFT_TO_THE_VOICE = re.compile(rf"\d+(?:[-.,:/]\d+)*|[$%&+=@{SIGNS}]")


@dataclass(frozen=True, slots=True)
class Term:
    """What is said for `text[start:end]`: a word, or something indivisible such as a price."""

    said: str
    start: int
    end: int
    verbatim: bool = False


def terms(text: str, language: str, after: str = "", own: Sequence[Rule] = ()) -> list[Term]:
    """Return the spoken form of each part of `text`. Punctuation stays with the term before it.

    `after` is what came just before it in the same sentence: "in " makes "1999" a year, and "PIN: " a code.
    An agent's `own` rules come before the language's.
    """
    found: list[Term] = []
    rules = (*own, *_rules(language))
    text, at = after + text, len(after)
    while at < len(text):
        if term := None if text[at] == " " else _term_at(text, at, language, rules):
            found.append(term)
            at = term.end
            continue
        if found and (mark := _mark_at(text, at)):
            said = found[-1].said
            found[-1] = replace(found[-1], said=said if said[-1] in PUNCTUATION else said + mark)
        at += 1
    return [replace(term, start=term.start - len(after), end=term.end - len(after)) for term in found]


def _term_at(text: str, at: int, language: str, rules: Sequence[Rule]) -> Term | None:
    for pattern, say in rules:
        if (match := pattern.match(text, at)) and (said := say(match)):
            # The stop of an abbreviation at the very end is also the sentence's.
            ends_sentence = match[0].endswith(".") and not text[match.end() :].strip()
            return Term(said + "." * ends_sentence, at, match.end())
    match = _WORD.match(text, at) or (
        None if lexicon_for(language).worded else _LEFT_TO_THE_VOICE.match(text, at)
    )
    return Term(match[0], at, match.end(), verbatim=True) if match else None


def _mark_at(text: str, at: int) -> str:
    character = text[at]
    if character in ".:" and text[at + 1 : at + 2].isalnum():
        return ""
    if text.startswith("...", at) and text[at:].strip(". \n"):
        return ","
    if character in PUNCTUATION:
        return character
    return "," if character in "()—–|" or text[at - 1 : at + 2] == " - " else ""


@cache
def _rules(language: str) -> tuple[Rule, ...]:
    lexicon = lexicon_for(language)
    kinds = _WORDED if lexicon.worded else _UNWORDED
    return tuple((re.compile(pattern), say) for kind in kinds for pattern, say in kind(lexicon))
