"""Numbers, amounts, times and dates in words."""

import re

from num2words import CONVERTER_CLASSES, num2words

from boltvoice.speech.text.lexicons import Lexicon, Noun

_LONGEST = 15
_ENGLISH_PARTS = {2: Noun("half", "halves"), 4: Noun("quarter", "quarters")}


def cardinal(value: int, lexicon: Lexicon) -> str:
    return in_words(value, lexicon) if lexicon.worded else str(value)


def in_words(value: int, lexicon: Lexicon) -> str:
    """Return a whole number in words, also where others are left to the voice, if num2words can."""
    if lexicon.language not in CONVERTER_CLASSES:
        return str(value)
    return str(num2words(value, lang=lexicon.language)).replace(",", "")


def ordinal(value: int, lexicon: Lexicon) -> str:
    return str(num2words(value, lang=lexicon.language, to="ordinal")).replace(",", "")


def year(value: int, lexicon: Lexicon) -> str:
    return str(num2words(value, lang=lexicon.language, to="year"))


def digits(written: str, lexicon: Lexicon) -> str:
    return " ".join(in_words(int(digit), lexicon) for digit in written if digit.isdecimal())


def number(written: str, lexicon: Lexicon) -> str:
    """Return a number with the language's own separators.

    Codes, with a leading zero or very long, are spelt.
    """
    if not lexicon.worded:
        return written
    whole, fraction = parts(written, lexicon)
    is_code = len(whole) > _LONGEST or (len(whole) > 1 and int(whole[0]) == 0)
    said = digits(whole, lexicon) if is_code else cardinal(int(whole), lexicon)
    if not fraction:
        return said
    in_one = lexicon.language == "fr" and len(fraction) <= 3
    return f"{said} {lexicon.signs['decimal']} {(number if in_one else digits)(fraction, lexicon)}"


def counted(written: str, noun: Noun, lexicon: Lexicon) -> str:
    """Return a number and its noun, in agreement."""
    whole, fraction = parts(written, lexicon)
    said = number(written, lexicon)
    is_one = whole == "1" and not fraction
    if lexicon.language == "de" and is_one:
        said = "eine" if noun.feminine else "ein"
    if lexicon.language == "fr":
        is_one = whole in ("0", "1")
        said += "e" if noun.feminine and said.endswith("un") else ""
    return f"{said} {noun.one if is_one else noun.many}"


def money(written: str, currency: str, scale: str | None, lexicon: Lexicon) -> str:
    noun, cent = lexicon.currencies[currency], lexicon.cents.get(currency)
    if scale:
        of = ("d'" if noun.many[0] == "e" else "de ") if lexicon.language == "fr" and scale != "k" else ""
        return f"{counted(written, lexicon.scales[scale], lexicon)} {of}{noun.many}"
    whole, fraction = parts(written, lexicon)
    if not fraction.strip("0"):
        return counted(whole, noun, lexicon)
    if not cent or len(fraction) > 2:
        return counted(written, noun, lexicon)
    cents = int(fraction.ljust(2, "0"))
    if not whole.strip("0"):
        return counted(str(cents), cent, lexicon)
    if lexicon.language == "en":
        return f"{counted(whole, noun, lexicon)} and {counted(str(cents), cent, lexicon)}"
    return f"{counted(whole, noun, lexicon)} {cardinal(cents, lexicon)}"


def fraction(above: int, below: int, lexicon: Lexicon) -> str:
    if lexicon.language == "en" and 0 < above < below and (below <= 10 or below == 16):
        part = ordinal(below, lexicon)
        return counted(str(above), _ENGLISH_PARTS.get(below, Noun(part, f"{part}s")), lexicon)
    if sign := {(1, 2): "½", (1, 4): "¼", (3, 4): "¾"}.get((above, below)):
        return lexicon.signs[sign]
    if 0 < above < below <= 10 and lexicon.language != "en":
        return _part_of_whole(above, below, lexicon)
    between = " " if (lexicon.language, above, below) == ("en", 24, 7) else f" {lexicon.signs['fraction']} "
    return cardinal(above, lexicon) + between + cardinal(below, lexicon)


def _part_of_whole(above: int, below: int, lexicon: Lexicon) -> str:
    if lexicon.language == "de":
        part = f"{ordinal(below, lexicon).capitalize()}l"
        return counted(str(above), Noun(part, part), lexicon)
    part = {3: "tiers", 4: "quart"}.get(below, ordinal(below, lexicon))
    return counted(str(above), Noun(part, f"{part.removesuffix('s')}s"), lexicon)


def time_of_day(hour: int, minute: int, half: str, lexicon: Lexicon) -> str:
    """`half` is "a" or "p" on a twelve-hour clock, else empty."""
    minutes = cardinal(minute, lexicon) if minute else ""
    if lexicon.language != "en":
        hours = counted(str(hour), lexicon.units["Uhr" if lexicon.language == "de" else "h"], lexicon)
        return f"{hours} {minutes}".strip()
    if 0 < minute < 10:
        minutes = f"oh {minutes}"
    elif not minute and not half:
        minutes = "o'clock" if 0 < hour <= 12 else "hundred"
    return " ".join(filter(None, [cardinal(hour, lexicon), minutes, half and f"{half.upper()}M"]))


def date(day: int, month: int, in_year: int | None, before: str, lexicon: Lexicon) -> str:
    """`before` is the word before it, which decides the case in German."""
    name = lexicon.months[month - 1]
    if lexicon.language == "en":
        said = f"{name} {ordinal(day, lexicon)}"
    elif lexicon.language == "de":
        said = f"{german_ordinal(day, before, lexicon)} {name}"
    else:
        said = f"{'premier' if day == 1 else cardinal(day, lexicon)} {name}"
    return f"{said} {year(in_year, lexicon)}" if in_year else said


def german_ordinal(value: int, before: str, lexicon: Lexicon) -> str:
    if before.lower() in ("der", "die", "das"):
        return ordinal(value, lexicon)
    is_oblique = re.fullmatch("am|im|vom|zum|zur|beim|de[mns]|bis|ab|seit", before.lower())
    return ordinal(value, lexicon) + ("n" if is_oblique else "r")


def parts(written: str, lexicon: Lexicon) -> tuple[str, str]:
    """Return the digits before and after the decimal mark."""
    ungrouped = written
    if re.match(r"[1-9]\d{0,2}\D", written):
        ungrouped = re.sub(rf"[{lexicon.thousands}](?=\d{{3}}(?!\d)|\d\d,\d{{3}})", "", written)
    whole, *rest = re.split(r"\D", ungrouped)
    return whole or "0", "".join(rest)
