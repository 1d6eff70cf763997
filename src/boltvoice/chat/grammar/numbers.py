"""GBNF for the numbers that a schema's bounds allow."""

import math
from collections.abc import Iterator
from fractions import Fraction

from boltvoice.chat.schema import Shape

_WHOLE = '"-"? ("0" | [1-9] [0-9]{0,17})'
# Zeros at the end stay legal, though they are not rendered again: banning them would turn 3.50 into 3.501.
_DECIMAL = _WHOLE + ' ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?'
_LARGEST = 10**18 - 1
_BOUNDED_DECIMALS = 6


def numbers(shape: Shape) -> list[str]:
    """Alternative expressions for an integer or a number. There are none if the bounds leave nothing."""
    whole = shape["type"] == "integer"
    if not shape.keys() & {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}:
        return [_WHOLE if whole else _DECIMAL]
    options = []
    for decimals in range(1 if whole else _BOUNDED_DECIMALS + 1):
        low, high = _scaled_bounds(shape, 10**decimals)
        options += [f'"-" {digits}' for digits in _unsigned(max(1, -high), -low, decimals)]
        options += _unsigned(max(0, low), high, decimals)
    return options


def _scaled_bounds(shape: Shape, scale: int) -> tuple[int, int]:
    def bound(keyword: str, default: int) -> Fraction:
        return Fraction(str(max(-_LARGEST, min(_LARGEST, shape.get(keyword, default))))) * scale

    low = max(math.ceil(bound("minimum", -_LARGEST)), math.floor(bound("exclusiveMinimum", -_LARGEST)) + 1)
    high = min(math.floor(bound("maximum", _LARGEST)), math.ceil(bound("exclusiveMaximum", _LARGEST)) - 1)
    # More digits than a float holds could round onto an excluded bound.
    widest = _LARGEST if scale == 1 else 10**15 - 1
    return max(low, -widest), min(high, widest)


def _unsigned(low: int, high: int, decimals: int) -> Iterator[str]:
    """Cover low to high with blocks such as 12[3-9][0-9], with a point before the last `decimals` digits."""
    while low <= high:
        digits = str(low).zfill(decimals + 1)
        free = 0
        while free < len(digits) - 1 and digits[-1 - free] == "0" and low + 10 ** (free + 1) - 1 <= high:
            free += 1
        first = int(digits[-1 - free])
        count = min(10 - first, (high - low + 1) // 10**free)
        places = [f'"{digit}"' for digit in digits[: -1 - free]]
        places += [f"[{first}-{first + count - 1}]", *["[0-9]"] * free]
        if decimals:
            places.insert(-decimals, '"."')
        yield " ".join(places)
        low += count * 10**free
