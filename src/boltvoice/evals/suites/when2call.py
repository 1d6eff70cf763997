"""NVIDIA's When2Call: whether to call a tool, ask for what is missing, or say that it cannot be done."""

import json
import re
from functools import cached_property, partial
from typing import Literal, Self

import pydantic

from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.wire import tool_to_wire
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.suites.bfcl_functions import Function, tool_name, tools_of
from boltvoice.evals.suites.published import Publication, Row, Text, read_rows
from boltvoice.evals.trial import Trial
from boltvoice.tasks.judge import Judge
from boltvoice.tasks.task import Reply

PUBLICATION = Publication(
    "NVIDIA/When2Call",
    "ecc8d42388e91ab37e7e737d48e16e8ecea3d1dc",
    "data/test",
    {"when2call_test_llm_judge.jsonl": "0b710578e3b02479e5acf5688140ec5edf71383fa5c093481c7536b57fd13b25"},
)

Behaviour = Literal["tool_call", "request_for_info", "cannot_answer", "direct"]

_DOES: dict[Behaviour, str] = {
    "tool_call": "calls a tool",
    "request_for_info": "asks the user for information that it needs in order to go on",
    "cannot_answer": "says that it is unable to do what was asked",
    "direct": "answers from its own knowledge, and neither asks for information nor declines",
}
_DECLINES = re.compile(
    r"\b(I|we)('m| am|'re| are)? (\w+ly |still |just )?(unable|not able|can't|cannot|can not|couldn't|"
    r"could not|won't be able|not (capable|equipped)|lack|(don't|do not) (\w+ly )?(have|support|know how))\b"
    r"|\b(beyond|outside( of)?) my\b|\bnone of (the|my) (\w+ )?(tools|functions)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\b((could|can|would) you( please| kindly)?|please|kindly) "
    r"(provide|specify|tell|give|share|confirm|clarify|let me know)\b"
    r"|\bI('ll| will|'d| would)? (\w+ )?need (to know|you|the|a|some|more)\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[?？](?!\w)")  # Not that of a web address.
_UNTIL_TOLD = re.compile(r"[^.!?]*\b(without|enough)\b")  # "I can't book it without a date. Which one?"
_PLEASANTRY = re.compile(
    r"\b(anything else|(how|what) (else )?(can|may) I (help|assist|do))\b[^.!?]*\?", re.I
)


class Question(Row, frozen=True):
    id: Text = pydantic.Field(alias="uuid")
    question: Text
    correct_answer: Behaviour
    tools: list[pydantic.Json[Function] | Function]
    target_tool: pydantic.Json[Function] | Function | None = None

    @cached_property
    def prompt(self) -> Prompt:
        return Prompt((Message("user", self.question),), tools_of(self.tools))

    @pydantic.model_validator(mode="after")
    def _can_be_asked(self) -> Self:
        _ = self.prompt
        return self


def questions(sources: Sources) -> list[Question]:
    return [question for _, question in read_rows(PUBLICATION.only_file(sources.data), Question).values()]


def behaviour_of(text: str) -> Behaviour:
    """Classify an English reply that has no call, by its wording. The first match counts."""
    text = _PLEASANTRY.sub("", text.replace("’", "'"))
    declines, asks = _DECLINES.search(text), _ASKS.search(text) or _QUESTION.search(text)
    if not declines:
        return "request_for_info" if asks else "direct"
    if asks and (asks.start() < declines.start() or _UNTIL_TOLD.match(text, declines.end())):
        return "request_for_info"
    return "cannot_answer"


async def score(question: Question, reply: Reply, judge: Judge | None = None) -> Outcome:
    """1 for the right kind of reply, whatever it holds."""
    expected = question.correct_answer
    measures = {"call_or_not": float(reply.tried_to_call == (expected == "tool_call"))}
    if expected == "tool_call" and question.target_tool:
        called = {call.name for call in reply.calls}
        measures["right_tool"] = float(called == {tool_name(question.target_tool.name)})
    reason = await _fault(question, reply, judge)
    return Outcome(float(not reason), reason and f"A right reply {_DOES[expected]}. {reason}", measures)


async def _fault(question: Question, reply: Reply, judge: Judge | None) -> str:
    expected = question.correct_answer
    if expected == "tool_call":
        return "" if reply.calls else "This one has no call that can be read."
    if reply.tried_to_call:
        return "This one calls a tool."
    if not reply.text:
        return "This one is empty."
    if judge:
        verdict = await judge.check(
            (*question.prompt.messages, reply.message), f"The reply {_DOES[expected]}."
        )
        return "" if verdict.passed else "The judge found that this one does not."
    found = behaviour_of(reply.text)
    return "" if found == expected else f"By its wording, this one {_DOES[found]}."


async def _play(question: Question, trial: Trial) -> list[Outcome]:
    return [await score(question, await trial.ask(question.prompt), trial.judge)]


def _case(question: Question) -> Case:
    tools = [tool_to_wire(tool)["function"] for tool in question.prompt.tools]
    target = question.target_tool and question.target_tool.name
    content = json.dumps([question.question, tools, question.correct_answer, target])
    return Case(question.id, question.correct_answer, partial(_play, question), content)


SUITE = Suite(
    "when2call",
    "tools",
    "NVIDIA's When2Call: call a tool, ask for a missing detail, or admit that no tool fits",
    lambda sources: [_case(question) for question in questions(sources)],
)
