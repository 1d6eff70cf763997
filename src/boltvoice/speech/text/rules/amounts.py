"""Money, measures and durations."""

import re
from decimal import Decimal

from boltvoice.speech.text import cldr, numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.agreement import agreeing
from boltvoice.speech.text.rules.patterns import END, Match, Rules, after, any_of, before, number, word_before

_TIME_UNITS = {"d": "duration-day", "h": "duration-hour", "m": "duration-minute", "s": "duration-second"}
_ABOUT_TIME = re.compile(
    r"\b(?:timer|takes?|took|wait|eta|lasts?|lasted|delay(?:ed)?|ready|back|snoozed?|dauert|dure)\b"
    r"(?: (?:is|of|for|by|in|set|about|another|only|etwa|environ))*:? $",
    re.IGNORECASE,
)
# What is seldom measured in thousands, so that a point before three digits is a sensor's decimal point.
_SMALL_MEASURE = r"[°℃℉%]|(?:V|bar|[Gg]ra[du]\w*|degrés?|stopni\w*|градус\w*|Prozent)\b"


def durations(lexicon: Lexicon) -> Rules:
    """Here "m" is a minute, and "30s" is no decade."""

    def say(match: Match) -> str:
        parts = re.findall(r"(\d+) ?([dhms])", match[0].lower())
        word = word_before(match)
        return " ".join(_in_unit(count, _TIME_UNITS[unit], word, lexicon) for count, unit in parts)

    def alone(match: Match) -> str | None:
        return say(match) if _ABOUT_TIME.search(before(match)) or after(match).startswith(" ago") else None

    day, hour, minute, second = (
        rf"\d{{1,3}} ?{unit}" for unit in ("d", "h(?:rs?)?", "m(?:ins?)?", "s(?:ec)?")
    )
    from_minutes = rf"{minute}(?: ?{second})?"
    yield rf"(?:{day} ?{hour}(?: ?{from_minutes})?|{hour} ?{from_minutes}|{minute} ?{second}){END}", say
    yield r"P(?:\d{1,3}D)?T(?=\d)(?:\d{1,3}H)?(?:\d{1,3}M)?(?:\d{1,3}S)?\b", say
    yield rf"\d{{1,3}}[ms]{END}(?!/)", alone


def money(lexicon: Lexicon) -> Rules:
    def price(match: Match) -> str:
        parts = match.groupdict()
        if upper := parts.get("upper"):
            said = numerals.money(upper, parts["currency"], parts["scale"], lexicon)
            return f"{numerals.number(parts['amount'], lexicon)} {lexicon.signs['range']} {said}"
        return numerals.money(parts["amount"], parts["currency"], parts["scale"], lexicon)

    amount = rf"(?:{number(lexicon)})(?:,\d\d(?!\d))?"
    currency = f"(?P<currency>{any_of(lexicon.currencies)})"
    scale = rf"(?: ?(?P<scale>{any_of(lexicon.scales)}){END})?"
    yield rf"{currency} ?(?P<amount>{amount})(?:[-–](?P=currency)?(?P<upper>{amount}))?{scale}", price
    yield rf"(?P<amount>{amount})(?:,[-–])?{scale} ?(?:de |d')?{currency}{END}", price


def measures(lexicon: Lexicon) -> Rules:
    def reading(match: Match) -> str:
        written = match["amount"].replace(".", ",")
        return measured(written, match) if match["unit"] else numerals.number(written, lexicon)

    def measured(written: str, match: Match) -> str:
        unit = match["unit"].replace(" ", "")
        if not lexicon.worded:
            return _in_unit(written, cldr.UNITS[unit], word_before(match), lexicon)
        if written == "1" and lexicon.language == "de" and unit != "Uhr":
            noun = lexicon.units[unit].one
            return f"{agreeing(written, noun, word_before(match), lexicon)} {noun}"
        return numerals.counted(written, lexicon.units[unit], lexicon)

    def quantity(match: Match) -> str | None:
        if re.fullmatch(r"\d+0s", match[0]) and lexicon.language == "en":
            as_words = numerals.year if len(match[0]) == 5 else numerals.cardinal
            return re.sub("y$", "ie", as_words(int(match[0][-5:-1]), lexicon)) + "s"
        if re.fullmatch(r"\d\d?s", match[0]):  # More often a model, as in "iPhone 6s", than a time.
            return None
        return measured(match["amount"], match)

    def height(match: Match) -> str:
        feet = numerals.counted(match[1], lexicon.units["ft"], lexicon)
        return f"{feet} {numerals.counted(match[2], lexicon.units['″'], lexicon)}"

    unit = rf" ?(?P<unit>° [CF]|{any_of(lexicon.units if lexicon.worded else cldr.UNITS)}){END}(?!['’])"
    if lexicon.thousands != ",":
        point = r"(?!\d\.\d[05]0\b)(?P<amount>\d{1,3}\.\d+)"  # But a furnace may be at 1.200 °C.
        yield rf"{point}(?= ?(?:{_SMALL_MEASURE}))(?:{unit})?", reading
    if lexicon.language == "en":
        yield r"(\d)['′] ?(1[01]|\d)[\"″]", height
    yield rf"(?P<amount>{number(lexicon)}){unit}", quantity


def _in_unit(written: str, unit: str, word: str, lexicon: Lexicon) -> str:
    """Return an amount with CLDR's name for `unit`. `word` is the one before it."""
    whole, fraction = numerals.parts(written, lexicon)
    opening, closing = cldr.around_amount(Decimal(f"{whole[-9:]}.{fraction[:9]}"), unit, lexicon.locale)
    if lexicon.thousands != "," and fraction:
        written = f"{whole},{fraction}"
    said = agreeing(written, closing.strip(), word, lexicon) or numerals.number(written, lexicon)
    return opening + said + closing
