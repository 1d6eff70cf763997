"""Versions, ordinals, years, and any number that no other rule has taken."""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import Match, Rules, number, word_before

GERMAN_ARTICLES = "[Dd](?:er|ie|as|e[mns])|[AaIi]m|[Vv]om|[Zz]u[mr]|[Bb]eim"
_YEAR = r"(?:1[1-9]|20)\d\d"


def numbers(lexicon: Lexicon) -> Rules:
    def version(match: Match) -> str:
        said = f" {lexicon.signs['version']} ".join(numerals.number(n, lexicon) for n in match[2].split("."))
        return f"version {said}" if match[1] and word_before(match).lower() != "version" else said

    def rank(match: Match) -> str | None:
        if lexicon.language != "de":
            return "première" if match[0] in ("1re", "1ère") else numerals.ordinal(int(match[1]), lexicon)
        before = word_before(match)
        is_rank = re.fullmatch(GERMAN_ARTICLES, before)
        return numerals.german_ordinal(int(match[1]), before, lexicon) if is_rank else None

    def in_year(match: Match) -> str | None:
        before = word_before(match)
        is_year = before in lexicon.months or re.fullmatch(r"(?i)in|since|until|by|year|seit|Jahre?", before)
        in_span = re.search(
            r"\b(?:19|20)\d\d[-–](?:19|20)\d\d\b", match.string[max(match.start() - 5, 0) : match.end() + 6]
        )
        return numerals.year(int(match[0]), lexicon) if is_year or in_span else None

    def scaled(match: Match) -> str | None:
        scale = lexicon.scales.get(match[2])
        return numerals.counted(match[1], scale, lexicon) if scale else None

    suffix = {"en": r"(?:st|nd|rd|th)\b", "fr": r"(?:er|re|ère|ème|e)\b", "de": r"\.(?= \w)"}[
        lexicon.language
    ]
    yield r"(?<![^\n])(\d\d?)[.)](?= +\S)", lambda match: f"{numerals.number(match[1], lexicon)},"
    yield r"([vV])(\d+(?:\.\d+)*)", version
    yield rf"()(?!\d{{1,3}}(?:[{lexicon.thousands}]\d{{3}})+(?!\d))(\d+(?:\.\d+){{2,}})", version
    yield rf"(\d{{1,9}}){suffix}", rank
    yield rf"{_YEAR}(?![.,]?\d)", in_year
    yield rf"({number(lexicon)})(M|bn)(?= [a-z])", scaled
    yield number(lexicon), lambda match: numerals.number(match[0], lexicon)
