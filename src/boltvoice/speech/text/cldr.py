"""What the Unicode CLDR knows of every language, through Babel: units, dates, days and months."""

import datetime
import re
from decimal import Decimal
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.dates import format_date
from babel.numbers import get_decimal_symbol
from babel.units import format_unit

UNITS = {
    **dict.fromkeys(("°C", "℃"), "temperature-celsius"),
    **dict.fromkeys(("°F", "℉"), "temperature-fahrenheit"),
    "km/h": "speed-kilometer-per-hour",
    "m/s": "speed-meter-per-second",
    "km": "length-kilometer",
    "m": "length-meter",
    "cm": "length-centimeter",
    "mm": "length-millimeter",
    "m²": "area-square-meter",
    "kg": "mass-kilogram",
    "mg": "mass-milligram",
    "ml": "volume-milliliter",
    "h": "duration-hour",
    "min": "duration-minute",
    "ms": "duration-millisecond",
    "V": "electric-volt",
    "W": "power-watt",
    "kW": "power-kilowatt",
    "kWh": "energy-kilowatt-hour",
    "hPa": "pressure-hectopascal",
    "MB": "digital-megabyte",
    "GB": "digital-gigabyte",
}


def locale_of(language: str) -> str | None:
    """Return CLDR's name for a language, or None if there is no such language."""
    try:
        return Locale.parse(language).language
    except (UnknownLocaleError, ValueError):
        return None


def has_decimal_comma(locale: str) -> bool:
    return get_decimal_symbol(locale) == ","


def months(locale: str) -> tuple[str, ...]:
    names = Locale(locale).months["format"]["wide"]
    return tuple(names[month] for month in range(1, 13))


@cache
def short_months(locale: str) -> dict[str, int]:
    return {name: month for month, name in Locale(locale).months["format"]["abbreviated"].items()}


@cache
def days(locale: str) -> dict[str, str]:
    """Return each day's name by its short name, which is without a stop."""
    names = Locale(locale).days["format"]
    return {short.rstrip("."): names["wide"][day] for day, short in names["abbreviated"].items()}


def date(day: datetime.date, locale: str) -> str:
    """Return a date with its month in words, and without an abbreviation for "year" after it."""
    return re.sub(r"(?: \w)?\.$", "", " ".join(format_date(day, "long", locale=locale).split()))


def around_amount(amount: Decimal, unit: str, locale: str) -> tuple[str, str]:
    """Return the words before and after an amount of `unit`, in the plural form that it takes."""
    written = " ".join(format_unit(amount, unit, format="0", locale=locale).split())
    if found := re.fullmatch(r"(\D*)\d+(.*)", written):
        return found[1], found[2]
    return "", f" {written}"  # Arabic and Hebrew leave the number out of some forms.
