"""Finds sentence and clause boundaries, without cutting a price, a time or a name in two."""

import re
from enum import Enum, auto
from functools import cache

from boltvoice.speech.text import cldr, numerals
from boltvoice.speech.text.languages import lexicon_for
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.normalization import terms
from boltvoice.speech.text.rules.abbreviations import ALSO_WORDS, TITLES, follows_day
from boltvoice.speech.text.rules.numbers import GERMAN_ARTICLES
from boltvoice.speech.text.rules.patterns import LOWER_CASE, any_of

MARKS = "\n.,!?;:…—–。，、！？；：؟،।"

_SENTENCE_MARKS = "\n.!?…。！？؟।"
_CLOSERS = "\"'”’»)"
_ANSWERS = re.compile(r"\W*(?:Yes|Yeah|Yep|Sure|Okay|OK|Certainly|Absolutely|Sorry|Thanks|Oui|Ja|Nein)")
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|[A-Z]{1,2}[SD]?T\b|UTC"
_NO_VOWEL = re.compile(r"[b-df-hj-np-tvwxzłśżб-джзк-нп-тф-щ]{1,4}")


class Boundary(Enum):
    SENTENCE = auto()
    CLAUSE = auto()
    NONE = auto()
    UNDECIDED = auto()


def classify(text: str, at: int, language: str) -> Boundary:
    """Return what the mark at `text[at]` ends. More text changes no answer but `UNDECIDED`."""
    mark, before, after = text[at], text[:at], text[at + 1 :]
    word = before.rpartition(" ")[2].lstrip("\"'“‘«(")
    ends = Boundary.SENTENCE if mark in _SENTENCE_MARKS else Boundary.CLAUSE
    # Most marks are safe as they stand. Waiting for the space would cost a whole token of the model's time.
    in_address = "/" in word or ("." in word and mark == "?")
    is_plain = mark not in ".:–" and not in_address and not (mark in ",—" and word[-1:].isdigit())
    if mark == "\n" or is_plain or (mark == "." and _ANSWERS.fullmatch(before)):
        return ends
    after = after.lstrip(_CLOSERS)
    if not after:
        return Boundary.UNDECIDED
    if not after[0].isspace():
        return Boundary.NONE
    if mark == "." and _leads_on(before, word, language):
        return Boundary.NONE
    if not (continuation := _continuation(before, word, mark, language)):
        return ends
    if not re.match(r" *(?:[^ ]\w*\W|\n)", after):
        return Boundary.UNDECIDED
    return Boundary.NONE if re.match(continuation, after.lstrip(" ")) else ends


def _leads_on(before: str, word: str, language: str) -> bool:
    """Return whether a stop here belongs to a title, an initial or an item's number."""
    lexicon = lexicon_for(language)
    if language == "de" and re.search(rf"\b(?:(?:{GERMAN_ARTICLES}) \d{{1,3}}|[zdu]|d\. h|u\. a)$", before):
        return True
    if word in ALSO_WORDS and follows_day(before.removesuffix(word), lexicon):
        return False
    is_initial = len(word) == 1 and word.isupper() and word != "I" and not re.search(r"\d .$", before)
    listed = word if lexicon.worded or word.isupper() or len(word) < 2 or word == "Ok" else word.lower()
    return (
        is_initial or word in TITLES or (f"{listed}." in lexicon.leading and not re.search(r"\d .$", before))
    )


def _continuation(before: str, word: str, mark: str, language: str) -> str:
    """Return a pattern for next words that continue the sentence, if the next word decides that."""
    lexicon = lexicon_for(language)
    if mark == ",":
        return r"\d{4}" if re.search(r"[A-Z][a-z]+\.? \d\d?$", before) else ""
    if mark == "–":
        return r"[$€£]?\d" if re.search(r"\d", before[-8:]) else ""
    if mark != ".":
        return ""
    if word == "No":
        return r"\d" if before.strip() != word else ""
    if word.isdecimal() or (language == "de" and re.fullmatch("[IVX]{2,}", word)):
        return "" if language == "en" else rf"{any_of(_months(lexicon))}|[{LOWER_CASE}]"
    if _may_be_short(before, word, lexicon) or re.search(r"(?:\.[^\W\d]|\d in|\.)$", before):
        return rf"[{LOWER_CASE}\d(–-]|{_WEEKDAY}"
    return ""


def _may_be_short(before: str, word: str, lexicon: Lexicon) -> bool:
    """Return whether `word` may be an abbreviation. A plain word must not be, or its sentence would wait."""
    earlier, day = before.removesuffix(word), re.split("[-–]", word)[-1]
    if day in cldr.days(lexicon.locale):
        return day not in ALSO_WORDS or not re.search(r"\b(?i:the|la|le|un|du|de|ce|en) $", earlier)
    if word in _months(lexicon) - {*lexicon.months} and re.search(r"\d\.? (?:de )?$", earlier):
        return True
    if not lexicon.worded and (_NO_VOWEL.fullmatch(word) or re.search(r"\d [^\W\d]$", before)):
        return True
    return f"{word}." in lexicon.trailing or word.lstrip("0123456789") in lexicon.units


def _months(lexicon: Lexicon) -> set[str]:
    return {*lexicon.months, *(short.rstrip(".") for short in cldr.short_months(lexicon.locale))}


def safe_gap(text: str, language: str) -> int:
    """Return the last space in unfinished text at which a cut is safe whatever comes next, or 0."""
    inside = {at for term in terms(text, language) for at in range(term.start, term.end)}
    for word in reversed(list(re.finditer(r"\S+(?= )", text))):
        plain = word[0].lstrip("\"'“‘«(").rstrip(",;")
        is_word = re.fullmatch(r"[^\W\d_]+(?:['’-][^\W\d_]+)*", plain)
        if is_word and word.end() not in inside and plain.split("-")[0].lower() not in _binding(language):
            return word.end()
    return 0


@cache
def _binding(language: str) -> frozenset[str]:
    """Words that belong with the next: titles, months, numbers and what else may stand inside an amount."""
    words = set(TITLES)
    if language == "de":  # They decide whether the stop in "der 2. Stock" ends a sentence.
        words |= {"der", "die", "das", "dem", "den", "des", "am", "im", "vom", "zum", "zur", "beim"}
    if (lexicon := lexicon_for(language)).worded:
        words |= {*lexicon.months, *lexicon.scales, *lexicon.currencies, "h", "x", "of", "hundred", "point"}
        words |= {word for short, full in lexicon.leading.items() for word in (short.rstrip("."), full)}
        words |= {*cldr.days(lexicon.locale)} - ALSO_WORDS
        words |= {numerals.cardinal(value, lexicon) for value in (*range(2, 20), *range(20, 100, 10))}
    return frozenset(word.lower() for word in words) - {"may"}
