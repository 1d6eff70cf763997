"""Comparing the calls that a model made with those that were expected."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from boltvoice.chat.messages import ToolCall
from boltvoice.tasks.checks import NEAR_MISS, share
from boltvoice.tasks.task import PASSED, Reply, Verdict, Verifier, failed

SameText = Callable[[str, str], bool]
_Wanted = TypeVar("_Wanted")

MARK = "ª"
"""The letter that stands for any combining mark in an `outline`."""
SYMBOL = r"!=|[#$%&*+/<=>@\\^|~]|(?<![\w-])-+(?=[\w$])|(?<=\w)-+(?![\w-])"
"""Finds a symbol in an `outline`. A hyphen is one as a sign, in `-5` or `A-`, and not as a join or a dash."""

_TERM = re.compile(rf"{SYMBOL}|[^\W_]+(?:'[^\W_]+)*")
_AS_TYPED = str.maketrans("’−–", "'--")
_FLOAT_TOLERANCE = 1e-6
# Of a near miss's credit: for any attempt, for the right tool, and the rest for its arguments.
_ATTEMPT, _RIGHT_TOOL = 0.3, 0.2


def same_words(expected: str, actual: str) -> bool:
    """Return whether two texts are equal but for case, spacing and sentence punctuation. Symbols count."""
    first, second = (
        terms(_TERM, unicodedata.normalize("NFC", text.casefold())) or text for text in (expected, actual)
    )
    return first == second


def terms(pattern: re.Pattern[str], text: str) -> list[str]:
    """Return the parts of `text` that `pattern` finds in its `outline`."""
    text = text.translate(_AS_TYPED)
    return [text[found.start() : found.end()] for found in pattern.finditer(outline(text))]


def outline(text: str) -> str:
    """`text` with `MARK` for each combining mark and `$` for each symbol beyond ASCII.

    `re` has a class for neither, and takes a vowel sign for the end of a word.
    """
    stand_ins = {"M": MARK, "S": "$"}
    return "".join(c if c.isascii() else stand_ins.get(unicodedata.category(c)[0], c) for c in text)


def overlapping_words(expected: str, actual: str) -> bool:
    """Match by NeMo Gym's rule: one word must be exact, and longer texts share a tenth of their words."""
    first, second = expected.lower().split(), actual.lower().split()
    if min(len(first), len(second)) < 2:
        return expected == actual
    return len(set(first) & set(second)) / (len(first) + len(second)) >= 0.1


def same_value(expected: object, actual: object, same_text: SameText = same_words) -> bool:
    """Compare types, keys and lengths throughout. `2.0` is `2`, but neither `"2"` nor `true` is a number."""
    match expected, actual:
        case (bool(), _) | (_, bool()):
            return expected is actual
        case int() as left, int() as right:
            return left == right
        case (int() | float() as left, int() | float() as right):
            return left - _FLOAT_TOLERANCE <= right <= left + _FLOAT_TOLERANCE
        case str() as text, str() as other_text:
            return same_text(text, other_text)
        case list() as items, list() as others:
            pairs = zip(items, others, strict=False)
            return len(items) == len(others) and all(same_value(*pair, same_text) for pair in pairs)
        case Mapping() as fields, Mapping() as found:
            same = (same_value(value, found[key], same_text) for key, value in fields.items())
            return fields.keys() == found.keys() and all(same)
    return expected is None and actual is None


def call_verifier(*expected: ToolCall, same_text: SameText = same_words) -> Verifier:
    """Return a verifier that wants these calls, in any order, and no other."""
    wanted = " and ".join(f"{call.name}({dict(call.arguments)})" for call in expected)

    def same(first: ToolCall, second: ToolCall) -> bool:
        return first.name == second.name and same_value(first.arguments, second.arguments, same_text)

    def verify(reply: Reply) -> Verdict:
        if not reply.tried_to_call:
            return failed(f"It made no call. Expected {wanted}.")
        if len(reply.calls) + len(reply.malformed) > len(expected):
            return failed(f"It made too many calls. Expected only {wanted}.")
        if len(paired(expected, reply.calls, same)) == len(expected) and not reply.cut_off:
            return PASSED
        nearness = share(
            max((_nearness(call, made, same_text) for made in reply.calls), default=0) for call in expected
        )
        fault = "It did not stop." if reply.cut_off else "A call was unreadable." if reply.malformed else ""
        return failed(f"{fault} Expected {wanted}.".strip(), NEAR_MISS * (_ATTEMPT + nearness))

    return verify


def _nearness(expected: ToolCall, made: ToolCall, same_text: SameText) -> float:
    if expected.name != made.name:
        return 0.0
    wanted, given = expected.arguments, made.arguments
    right = [
        key in wanted and key in given and (0.25 + 0.75 * same_value(wanted[key], given[key], same_text))
        for key in {*wanted, *given}
    ]
    return _RIGHT_TOOL + (1 - _ATTEMPT - _RIGHT_TOOL) * share(right or [1])


def paired(
    wanted: Sequence[_Wanted], made: Sequence[ToolCall], fits: Callable[[_Wanted, ToolCall], bool]
) -> dict[int, int]:
    """Return a maximum matching, from each made call's index to that of the wanted call that it satisfies.

    With a loose rule for text, taking the first fit can miss the largest pairing.
    """
    pairs: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for at, call in enumerate(made):
            if at not in tried and fits(wanted[index], call):
                tried.add(at)
                if at not in pairs or place(pairs[at], tried):
                    pairs[at] = index
                    return True
        return False

    for index in range(len(wanted)):
        place(index, set())
    return pairs
