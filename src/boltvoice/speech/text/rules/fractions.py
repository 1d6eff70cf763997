"""Fractions, and mixed numbers such as "1 1/2"."""

import re
import unicodedata

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import END, FRACTIONS, Match, Rules, any_of

_DENOMINATORS = (2, 3, 4, 5, 6, 8, 10, 16)


def fractions(lexicon: Lexicon) -> Rules:
    def mixed(match: Match) -> str | None:
        above, below = _terms(match["part"])
        if not (0 < above < below and below in _DENOMINATORS):
            return None
        said = _mixed(int(match["whole"]), above, below, lexicon)
        return f"{said} {lexicon.units[match['unit']].many}" if match["unit"] else said

    def alone(match: Match) -> str:
        said = numerals.fraction(*_terms(match["part"]), lexicon)
        said = lexicon.signs.get(match["part"], said)
        return f"{said} {lexicon.units[match['unit']].one}" if match["unit"] else said

    unit = rf"(?: ?(?P<unit>{any_of(lexicon.units)}){END})?"
    yield rf"(?P<whole>\d{{1,3}})(?P<part>[ -]\d\d?[/⁄]\d\d?(?![\d/])| ?[{FRACTIONS}]){unit}", mixed
    if lexicon.worded:
        yield rf"(?P<part>(?<!/)\d{{1,4}}[/⁄]\d{{1,4}}(?![\d/])|[{FRACTIONS}]){unit}", alone


def _terms(written: str) -> tuple[int, int]:
    above, below = re.findall(r"\d+", unicodedata.normalize("NFKC", written))
    return int(above), int(below)


def _mixed(whole: int, above: int, below: int, lexicon: Lexicon) -> str:
    if not lexicon.worded:  # Every voice reads a decimal.
        decimal = str(round(whole + above / below, 4 if below % 3 else 2))
        return decimal if lexicon.thousands == "," else decimal.replace(".", ",")
    said = numerals.cardinal(whole, lexicon)
    if below == 2 and lexicon.language == "de":
        return f"{'ein' if whole == 1 else said}einhalb"
    if below == 2 and lexicon.language == "fr":
        return f"{said} et demi"
    part = re.sub(r"^one (?!e)", "a ", numerals.fraction(above, below, lexicon))
    return f"{said} {lexicon.signs['&']} {part}"
