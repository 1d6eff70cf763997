"""Dates, times of day, and timestamps as tools write them."""

import datetime

from boltvoice.speech.text import cldr, numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import END, Match, Rules, any_of, word_before

_HOUR, _MINUTE = r"(?P<hour>[01]?\d|2[0-4])", r"(?P<minute>[0-5]\d)"
_CLOCK = rf"{_HOUR}:{_MINUTE}(?::(?P<second>[0-5]\d)(?:\.\d+)?)?(?!\d)"
_ISO_DATE = r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"
_OFFSET = r"(?P<sign>[-+−])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>[0-5]\d))?(?!:?\d)"


def timestamps(lexicon: Lexicon) -> Rules:
    def zone(match: Match) -> str:
        hours, minutes = int(match["hours"] or 0), int(match["minutes"] or 0)
        if not (hours or minutes):
            return "UTC"
        said = (
            f"UTC {lexicon.signs['+' if match['sign'] == '+' else '−']} {numerals.cardinal(hours, lexicon)}"
        )
        return f"{said} {numerals.cardinal(minutes, lexicon)}" if minutes else said

    def zoned(match: Match) -> str:
        return _time(match, lexicon, twelve_hours=True) + (f" {zone(match)}" if match["zone"] else "")

    def moment(match: Match) -> str | None:
        day = _date(match, int(match["month"]), int(match["day"]), lexicon)
        return day and f"{day}{f' {at}' if (at := lexicon.signs.get('at')) else ','} {zoned(match)}"

    # After a time without seconds, "-11:00" is the end of a range, unless a T has marked it as ISO 8601.
    in_zone = rf"(?P<zone>Z\b|(?:(?=\+)|(?<=:\d\d:\d\d)|(?<=T\d\d:\d\d)|(?<=\d{{3}})){_OFFSET})"
    yield rf"{_ISO_DATE}[T ]{_CLOCK}{in_zone}?", moment
    yield rf"{_CLOCK}{in_zone}", zoned
    yield rf"UTC ?{_OFFSET}", zone
    yield rf"{_ISO_DATE}(?:T|(?!-?\d))", lambda m: _date(m, int(m["month"]), int(m["day"]), lexicon)


def dates(lexicon: Lexicon) -> Rules:
    def say(match: Match) -> str | None:
        day, written = int(match["day"]), match["month"]
        month = int(written) if written.isdecimal() else months[written]
        if lexicon.language == "en" and "/" in match[0] and day <= 12:
            day, month = month, day
        return _date(match, month, day, lexicon)

    def day_first(match: Match) -> str:
        the = "" if word_before(match).lower() == "the" else "the "
        day, month = numerals.ordinal(int(match["day"]), lexicon), lexicon.months[months[match["month"]] - 1]
        in_year = f" {numerals.year(int(match['year']), lexicon)}" if match["year"] else ""
        return f"{the}{day} of {month}{in_year}"

    months = {name: index for index, name in enumerate(lexicon.months, 1)}
    short = {key: months[name] for key, name in lexicon.trailing.items() if name in months}
    short |= cldr.short_months(lexicon.locale) if lexicon.language != "en" else {}
    months |= short | {key.rstrip("."): index for key, index in short.items()}
    month, in_year = rf"(?P<month>{any_of(months)}){END}", r"(?:,? (?P<year>[12]\d{3})\b)?"
    yield r"(?P<day>\d\d?)([./])(?P<month>\d\d?)\2(?P<year>\d{4})\b", say
    if not lexicon.worded:
        return
    if lexicon.language != "en":
        yield rf"(?P<day>\d\d?)(?:\.|er)? {month}{in_year}", say
        return
    yield rf"{month} (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?!:\d){in_year}", say
    yield rf"(?P<day>[012]?\d|3[01])(?:st|nd|rd|th)? (?:of )?{month}{in_year}", day_first


def times(lexicon: Lexicon) -> Rules:
    def say(match: Match) -> str:
        return _time(match, lexicon)

    if lexicon.language == "en":
        yield rf"{_HOUR}(?:[:.]{_MINUTE})? ?(?P<half>[apAP])(?:\. ?[mM]\b\.?|[mM]\b)", say
    if lexicon.language == "fr":
        yield rf"{_HOUR} ?h(?: ?{_MINUTE})?\b", say
    if lexicon.language == "de":
        yield rf"{_HOUR}[:.]{_MINUTE} Uhr\b", say
    yield _CLOCK, say


def _date(match: Match, month: int, day: int, lexicon: Lexicon) -> str | None:
    year = int(match["year"] or 0)
    if not (1 <= day <= 31 and 1 <= month <= 12):
        return None
    if lexicon.worded:
        return numerals.date(day, month, year, word_before(match), lexicon)
    try:
        return cldr.date(datetime.date(year, month, day), lexicon.locale)
    except ValueError:
        return None


def _time(match: Match, lexicon: Lexicon, *, twelve_hours: bool = False) -> str:
    parts = match.groupdict()
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if not lexicon.worded:
        return f"{hour}:{minute:02}" + (f":{second:02}" if second else "")
    half = parts.get("half") or ""
    if lexicon.language == "en" and not half and (twelve_hours or hour == minute == 0):
        hour, half = hour % 12 or 12, "ap"[hour // 12 % 2]
    said = numerals.time_of_day(hour, minute, half, lexicon)
    if second:
        said += f" {lexicon.signs['&']} {numerals.counted(str(second), lexicon.units['s'], lexicon)}"
    return said
