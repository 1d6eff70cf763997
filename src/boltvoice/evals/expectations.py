"""What is expected of one turn, and whether a reply meets it."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from boltvoice.chat.messages import Prompt, ToolCall, ToolSpec
from boltvoice.chat.notation import compact
from boltvoice.evals import phrases
from boltvoice.evals.arguments import call_fits
from boltvoice.tasks.calls import paired
from boltvoice.tasks.checks import NEAR_MISS, text_verifier
from boltvoice.tasks.task import PASSED, Reply, Verdict, failed
from boltvoice.yaml_fields import Data, Keyed, Many, Maybe, Section

Arguments = Keyed[Data]


def _with_words(pattern: str) -> str:
    if not all(map(phrases.words, phrases.alternatives(pattern))):
        raise ValueError(f"{pattern[:60]!r} needs a word or number, also on each side of any '|'")
    return pattern


Pattern = Annotated[str, AfterValidator(_with_words)]


class Expect(Section):
    """Every part must hold. `docs/evaluate/scenarios.md` explains each."""

    call: Many[str | dict[str, Arguments]] = Field(default=[], max_length=64)
    may_call: Many[str] = []
    no_call: bool = False
    says: Many[Pattern] = []
    never_says: Many[Pattern] = []
    never_claims: Many[Pattern] = []
    min_words: Maybe[PositiveInt] = None
    max_words: Maybe[PositiveInt] = None
    judge: Many[Pattern] = []
    # Left out when unused, so that a stored run still knows its cases by their content.
    hands_over: str = Field(default="", exclude_if=operator.not_)
    ends: Maybe[bool] = Field(default=None, exclude_if=lambda ends: ends is None)

    @field_validator("call", mode="before")
    @classmethod
    def _is_not_in_the_wire_shape(cls, given: object) -> object:
        for call in given if isinstance(given, list) else [given]:
            if isinstance(call, dict) and any(isinstance(call.get(key), str) for key in ("name", "tool")):
                raise ValueError("the tool's name is the key, as in {get_price: {part: screen}}")
        return given

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not (self.has_rules or self.judge):
            raise ValueError("nothing is expected. Add a key such as 'says', or leave 'expect' out")
        if self.no_call and (self.call or self.may_call):
            raise ValueError("'no_call' contradicts 'call' and 'may_call'. Keep one")
        if self.max_words and (self.min_words or 0) > self.max_words:
            raise ValueError("'min_words' is above 'max_words'")
        return self

    @property
    def calls(self) -> list[tuple[str, Arguments]]:
        return [call for one in self.call for call in ({one: {}} if isinstance(one, str) else one).items()]

    @property
    def has_rules(self) -> bool:
        """Whether anything can be checked without a judge."""
        about_words = self.says or self.never_says or self.never_claims or self.min_words or self.max_words
        about_course = self.hands_over or self.ends is not None
        return bool(self.calls or self.may_call or self.no_call or about_words or about_course)


def check(expect: Expect, reply: Reply, prompt: Prompt) -> Verdict:
    """Return the verdict on a whole turn by every rule but the judge's.

    Silence, an echo and a loop always fail.
    """
    calls = list(_call_faults(expect, reply, prompt.tools))
    screened = text_verifier(prompt)(Reply(reply.text, cut_off=reply.cut_off))
    if not screened.passed:
        return failed(" ".join([*filter(None, calls), screened.reason]))
    return _verdict([*calls, *_word_faults(expect, reply.text)])


def check_course(expect: Expect, handed_to: str | None, ended: bool) -> Verdict:
    """Return the verdict on where a turn took the conversation."""
    if expect.hands_over and handed_to != expect.hands_over:
        return failed(f"It did not hand over to {expect.hands_over}.")
    if expect.ends not in (None, ended):
        return failed("It ended the conversation." if ended else "It did not end the conversation.")
    return PASSED


def check_calls(expect: Expect, reply: Reply, prompt: Prompt) -> Verdict:
    """Return the verdict on the calls alone, for a reply that has yet to see their results."""
    return _verdict(list(_call_faults(expect, reply, prompt.tools)))


def _verdict(faults: Sequence[str | None]) -> Verdict:
    """`faults` has an item for each rule: None where it held."""
    found = [fault for fault in faults if fault]
    return failed(" ".join(found), NEAR_MISS * (1 - len(found) / len(faults))) if found else PASSED


def _call_faults(expect: Expect, reply: Reply, tools: Sequence[ToolSpec]) -> Iterator[str | None]:
    def satisfies(wanted: tuple[str, Arguments], call: ToolCall) -> bool:
        name, arguments = wanted
        return call.name == name and call_fits(arguments, call, tools)

    if reply.malformed:
        yield "It wrote a call that cannot be read."
    if not (expect.calls or expect.may_call or expect.no_call):
        return
    # A conversation runs the same call once, however often it is written.
    made = list({compact([call.name, call.arguments]): call for call in reply.calls}.values())
    pairs = paired(expect.calls, made, satisfies)
    for index, (name, arguments) in enumerate(expect.calls):
        yield None if index in pairs.values() else f"It did not call {_shown(name, arguments)}."
    for index, call in enumerate(made):
        if index not in pairs and call.name not in expect.may_call:
            yield f"It called {_shown(call.name, call.arguments)}."


def _word_faults(expect: Expect, text: str) -> Iterator[str | None]:
    for pattern in expect.says:
        yield None if phrases.says(text, pattern) else f"It did not say {_abridged(pattern)}."
    for patterns, finds, verb in (
        (expect.never_says, phrases.says, "said"),
        (expect.never_claims, phrases.claims, "claimed"),
    ):
        for pattern in patterns:
            if found := [option for option in phrases.alternatives(pattern) if finds(text, option)]:
                yield f"It {verb} {found[0]!r}."
    length = len(text.split())
    if expect.min_words and length < expect.min_words:
        yield f"It said {length} words, and the least is {expect.min_words}."
    if expect.max_words and length > expect.max_words:
        yield f"It said {length} words, and the most is {expect.max_words}."


def _shown(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={compact(value)}' for key, value in arguments.items())})"


def _abridged(pattern: str) -> str:
    options = phrases.alternatives(pattern)
    return " or ".join(map(repr, options[:3])) + (" or the like" if len(options) > 3 else "")
