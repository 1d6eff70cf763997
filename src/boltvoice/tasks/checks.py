"""Verifiers of a text reply. None passes an empty reply, an echo of the prompt, a loop or a tool call."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from boltvoice.chat.messages import Prompt
from boltvoice.tasks.task import PASSED, Reply, Verdict, Verifier, failed

NEAR_MISS = 0.6
"""The most credit that a failed reply gets, so that passing always pays clearly more."""

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_QUOTABLE_WORDS = 4
_LOOP_WORDS = 6


@dataclass(frozen=True, slots=True)
class Check:
    complaint: str
    measure: Callable[[str], float]
    """How nearly a text meets it, from 0 to 1. Only 1 passes."""


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def text_verifier(prompt: Prompt, *checks: Check, may_repeat: bool = False) -> Verifier:
    """Return a verifier that wants every check met. `may_repeat` is for tasks that ask for repetition."""
    said = [words(message.content) for message in prompt.messages if message.role in ("system", "user")]

    def verify(reply: Reply) -> Verdict:
        if reply.tried_to_call:
            return failed("It called a tool where words were due.")
        if not (spoken := words(reply.text)):
            return failed("The reply is empty.")
        if any(_echoes(spoken, source, may_repeat=may_repeat) for source in said):
            return failed("The reply copies the prompt.")
        if _loops(spoken) and not may_repeat:
            return failed("The reply repeats itself.")
        measures = [float(check.measure(reply.text)) for check in checks]
        credit = NEAR_MISS * (sum(measures) / len(measures) if measures else 1)
        if reply.cut_off:
            return failed("The reply did not end within the token limit.", credit / 2)
        missed = [check.complaint for check, measure in zip(checks, measures, strict=True) if measure < 1]
        return failed(" ".join(missed), credit) if missed else PASSED

    return verify


def mentions(*phrases: str) -> Check:
    listed = ", ".join(map(repr, phrases))
    return Check(f"It should mention {listed}.", lambda text: share(_has(text, each) for each in phrases))


def omits(*phrases: str) -> Check:
    listed = ", ".join(map(repr, phrases))
    return Check(f"It should not say {listed}.", lambda text: not any(_has(text, each) for each in phrases))


def matches(pattern: str, complaint: str) -> Check:
    return Check(complaint, lambda text: bool(re.search(pattern, text.replace("’", "'"), re.IGNORECASE)))


def avoids(pattern: str, complaint: str) -> Check:
    found = matches(pattern, complaint).measure
    return Check(complaint, lambda text: not found(text))


def at_most(count: int) -> Check:
    return Check(f"It should be at most {count} words.", lambda text: min(1, count / len(words(text))))


def at_least(count: int) -> Check:
    return Check(f"It should be at least {count} words.", lambda text: min(1, len(words(text)) / count))


def share(met: Iterable[float]) -> float:
    """Return the mean, or 0 for no values."""
    values = list(met)
    return sum(values) / len(values) if values else 0.0


def _has(text: str, phrase: str) -> bool:
    return _within(words(phrase), words(text))


def _within(part: list[str], whole: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "


def _echoes(spoken: list[str], source: list[str], *, may_repeat: bool) -> bool:
    if spoken == source:
        return True
    if may_repeat or len(source) <= _QUOTABLE_WORDS:
        return False
    return _within(source, spoken) or (len(spoken) >= 0.8 * len(source) and _within(spoken, source))


def _loops(spoken: list[str]) -> bool:
    runs = list(zip(*(spoken[at:] for at in range(_LOOP_WORDS)), strict=False))
    return len(set(runs)) < 0.6 * len(runs)
