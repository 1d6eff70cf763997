"""Roman numerals. Only the word before tells them from "I", an "IV" drip or the size "XL"."""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import Match, Rules, after, before, word_before

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}
_NUMERAL = r"(?=[IVXL])(?P<numeral>(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3}))"
_COUNTED = re.compile(
    r"war|chapter|part|phase|type|stage|act|scene|volume|vol\.|book|level|class|grade|section|title|article|"
    r"episode|tier|schedule|appendix|bowl|mark|kapitel|teil|band|stufe|klasse|typ|chapitre|tome|acte|partie",
    re.IGNORECASE,
)
_RULER = re.compile(
    r"Henry|Edward|George|Charles|James|William|Richard|Elizabeth|Mary|Louis|Philip|Napol[eé]on|Paul|Leo|"
    r"Benedi[ck]t|Pius|John|Peter|Catherine|Nicholas|Alexander|Ramesses|Felipe|Henri|François|Ludwig|Karl|"
    r"Friedrich|Wilhelm|Heinrich|Otto|Elisabeth|Katharina"
)
_TITLED = re.compile(r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|König|Königin|Kaiser|Papst) (?:\w+ ){1,2}$")
_QUEENS = ("Elisabeth", "Elizabeth", "Katharina", "Maria")


def roman_numerals(lexicon: Lexicon) -> Rules:
    def say(match: Match) -> str | None:
        numeral, word = match["numeral"], word_before(match)
        is_titled = bool(_TITLED.search(before(match)))
        # "Tell Henry I called", "the part I need"
        is_pronoun = (
            numeral == "I" and lexicon.language == "en" and re.match(r" (?!of\b|and\b)[a-z]", after(match))
        )
        if is_titled or (_RULER.fullmatch(word) and not is_pronoun):
            return _ruler(_value(numeral), word, lexicon)
        if _COUNTED.fullmatch(word):
            is_name = word[0].isupper() and word != "Mark"
            is_number = (
                is_name or not (is_pronoun or numeral in ("L", "X", "XL")) or word in ("type", "stage")
            )
        else:
            is_name = word[:1].isupper() and word.isalpha() and before(match).strip() != word
            is_number = bool(re.fullmatch(r"(?!X+$)[IVX]{2,}", numeral)) and (numeral != "IV" or is_name)
        return numerals.cardinal(_value(numeral), lexicon) if is_number else None

    if lexicon.language == "fr":
        ending = r"(?:(?<=I)er|(?<=\w[IVX])(?:e|ème)|(?:e|ème)(?= siècle))\b"
        yield rf"(?!L){_NUMERAL}{ending}", lambda m: numerals.ordinal(_value(m["numeral"]), lexicon)
    stop = r"(?:\.(?= [a-zäöü]))?" if lexicon.language == "de" else ""
    yield rf"(?<![\w-]){_NUMERAL}(?![\w-]|['’](?!s\b)|\.\w){stop}", say


def _value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(
        -one if one < following else one for one, following in zip(values, [*values[1:], 0], strict=True)
    )


def _ruler(value: int, name: str, lexicon: Lexicon) -> str:
    if lexicon.language == "fr":
        return "premier" if value == 1 else numerals.cardinal(value, lexicon)
    article = "the" if lexicon.language == "en" else "die" if name in _QUEENS else "der"
    return f"{article} {numerals.ordinal(value, lexicon)}"
