"""Abbreviations, and the short names of days."""

import re

from boltvoice.speech.text import cldr
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import (
    END,
    LOWER_CASE,
    Match,
    Rules,
    after,
    any_of,
    before,
    word_before,
)

TITLES = frozenset({"Dr", "Dra", "Sr", "Sra", "Prof", "Mr", "Mrs", "Ms", "Miss", "Sig", "Dott"})
ALSO_WORDS = frozenset({"Sun", "So", "Fr", "mer", "jeu"})
"""Short names of days that have another meaning."""

_TO = r"(?: ?[-–] ?| (?:to|through|bis|au|à) )"
_ON = "on|every|next|open|closed|until|am|jeden"
_AND = r"(?:, |/| (?:and|or|&|und|oder|et|ou) )"


def follows_day(text: str, lexicon: Lexicon) -> bool:
    """Return whether `text` ends as what comes before a day does: "Mon. to ", "every "."""
    days = cldr.days(lexicon.locale)
    day = any_of([*days, *days.values()])
    return bool(re.search(rf"\b(?:(?:{day})\.?(?:{_TO}|{_AND})|(?i:{_ON}) )$", text))


def weekdays(lexicon: Lexicon) -> Rules:
    def day(match: Match) -> str | None:
        is_day = (
            follows_day(before(match), lexicon)
            or re.match(rf"(?:{_TO}|{_AND})(?:{short})\b|(?:, [A-Z]\w+\.?|:)? \d", after(match))
            or (match[2] and (match[1] not in ALSO_WORDS or re.match(rf",| [{LOWER_CASE}]", after(match))))
        )
        return days[match[1]] if is_day else None

    def span(match: Match) -> str:
        return f"{days[match[1]]} {lexicon.signs['range']} {days[match[2]]}"

    days = cldr.days(lexicon.locale)
    short = any_of(days)
    yield rf"({short})\.? ?[-–] ?({short})\b\.?", span
    yield rf"({short})\b(?!['’-])(\.)?", day


def abbreviations(lexicon: Lexicon) -> Rules:
    def expand(match: Match) -> str:
        written = match[0].replace(" ", "")
        return (lexicon.leading.get(written) or lexicon.trailing[written]).strip()

    if not lexicon.worded:  # Without its stop, at which the voice would end the sentence.
        known = any_of(key for key in (*lexicon.leading, *lexicon.trailing) if key[:-1] not in TITLES)
        yield rf"(?i:{known})(?= \S)", lambda match: match[0].replace(".", " ").strip()
        yield rf"([{LOWER_CASE}])\.(?= [{LOWER_CASE}])", lambda match: match[1]
        return
    if lexicon.language == "en":
        streets = {"St": "Street", "Dr": "Drive"}
        yield r"(St|Dr)\.(?! [A-Z])", lambda match: streets[match[1]] if word_before(match) else None
        yield r"No\. ?(?=\d)", lambda match: lexicon.signs["#"] if match.start() else None
        yield r"(?:[A-Z]\.){2,}", lambda match: match[0].removesuffix(".")
    known = any_of([*lexicon.leading, *lexicon.trailing])
    yield rf"(?:{re.sub(r'(?<=[.])(?=[A-Za-z])', ' ?', known)})(?:(?<=[.°])|{END})", expand
