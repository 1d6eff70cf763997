"""Signs, and the keys of a telephone."""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import IDEOGRAPHS, LETTER, Match, Rules, any_of


def keys(lexicon: Lexicon) -> Rules:
    """The markup filter has turned each star that is a key into U+2217."""

    def sequence(match: Match) -> str:
        names = {"∗": lexicon.signs["star"], "#": lexicon.signs["hash"]}
        return " ".join(names.get(key) or numerals.digits(key, lexicon) for key in match[0])

    if lexicon.language == "en":
        yield r"([A-G])#(?!\w)", lambda match: f"{match[1]} sharp"
        yield r"#(?= of )", lambda _: lexicon.signs["#"]
    yield r"#?∗[\d∗#]*|#?\d+[#∗][\d∗#]*", sequence
    yield rf"(?<![#A-Za-z])#(?![^\W{IDEOGRAPHS}]|#| \d)", sequence


def minus(lexicon: Lexicon) -> Rules:
    """For a language whose other signs are left to the voice, which drops this one."""
    yield rf"(?<![^\W{IDEOGRAPHS}])(?<![%°])[-–](?=[$€£]?\d)|−", lambda _: lexicon.signs["−"]


def signs(lexicon: Lexicon) -> Rules:
    def dash(match: Match) -> str | None:
        before, after = match.string[: match.start()], match.string[match.end() :]
        if re.search(r"\d(?:%| ?[ap]\.?m\.?| ?[AP]M| ?[h€°])? ?$", before):
            if before.endswith(" ") and not after.startswith(" "):
                return names["−"]
            is_code = re.search(r"-\d+$", before) or re.match(r"\d+-", after)
            return None if is_code else names["−" if "=" in after else "range"]
        return names["−"] if not before[-1:].isalnum() and not after.startswith(" ") else None

    def slash(match: Match) -> str | None:
        unit = lexicon.units.get(match[1])
        is_rate = re.search(r"[\d€$£]$", match.string[: match.start()])
        return f"{names['per']} {unit.one if unit else match[1]}" if is_rate else None

    names = lexicon.signs
    yield r"[-–](?= ?[$€£]?\d)", dash
    yield rf"/({LETTER}+)", slash
    yield r"(?:(?<=\d)|(?<=\d ))x(?= ?\d|\b)", lambda _: names["×"]
    yield r"->|=>", lambda _: names["→"]
    yield r"[<>]=", lambda match: names["≤" if match[0] == "<=" else "≥"]
    yield r"[#~^<>](?= ?[$€£]?\d)|(?<= )[<>](?= )", lambda match: names[match[0]]
    yield r"[&+−×÷≤≥±≈@№%°→²³]|(?<!=)==?(?!=)", lambda match: names[match[0][0]]
    yield any_of(key for key in lexicon.currencies if len(key) == 1), lambda m: lexicon.currencies[m[0]].many
