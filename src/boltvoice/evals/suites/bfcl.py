"""Four single-turn categories of the Berkeley Function Calling Leaderboard (BFCL)."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pydantic

from boltvoice.chat.messages import Prompt
from boltvoice.chat.wire import message_from_wire, tool_to_wire
from boltvoice.errors import InputError
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.suites.bfcl_answers import Answer, fault
from boltvoice.evals.suites.bfcl_functions import Function, tools_of
from boltvoice.evals.suites.published import Publication, Row, find, read_rows
from boltvoice.evals.trial import Trial
from boltvoice.tasks.task import Reply

logger = logging.getLogger(__name__)

PUBLICATION = Publication(
    "ShishirPatil/gorilla",
    "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8",
    "berkeley-function-call-leaderboard/bfcl_eval/data",
    {
        "BFCL_v4_simple_python.json": "82dd63ba502eb2520c6b5d1d9a5c4b590e03ff261565175561f6228a367d1991",
        "BFCL_v4_multiple.json": "aef168155ebd74b7ac2401198b201343bc7d16d7a3d7e0d4e6d8ee82c6969b2a",
        "BFCL_v4_parallel.json": "19f51a82eff42e5d62541aa500115a056eb78f437c2ba1f10415fd7c8e5dda84",
        "BFCL_v4_irrelevance.json": "2b6ed4c2e992cdcf5f1678a701851f944bef7550ee026ed1ddb89efed5be01a6",
        "possible_answer/BFCL_v4_simple_python.json": (
            "90cd5bc653690ee8e459b5b3f3fc9458606f7f3fcbf795bb51b7dc581f8c86dc"
        ),
        "possible_answer/BFCL_v4_multiple.json": (
            "244e00ce9395df948bcafc7bee64e8f9c87ef70887587d83cae45b13699f3047"
        ),
        "possible_answer/BFCL_v4_parallel.json": (
            "8a6aa19c1adddc6a5a2f7e40f9dbf30cc7e95815e7b830c90589ab318229e0f0"
        ),
    },
)
_FILES = {
    "simple": "BFCL_v4_simple_python.json",
    "multiple": "BFCL_v4_multiple.json",
    "parallel": "BFCL_v4_parallel.json",
    "irrelevance": "BFCL_v4_irrelevance.json",
}


class _Asked(Row, frozen=True):
    question: list[list[dict[str, Any]]]
    function: list[Function]

    @cached_property
    def prompt(self) -> Prompt:
        messages = tuple(message_from_wire(message, "question") for turn in self.question for message in turn)
        return Prompt(messages, tools_of(self.function))

    @pydantic.model_validator(mode="after")
    def _is_one_turn(self) -> Self:
        if len(self.question) != 1 or not self.prompt.messages:
            raise InputError("question must hold exactly one turn. Use the files of single-turn categories.")
        return self


class _Answered(Row, frozen=True):
    ground_truth: list[dict[str, dict[str, list[Any]]]] = pydantic.Field(min_length=1)


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    category: str
    prompt: Prompt
    answers: tuple[Answer, ...] = ()
    """None are right where no tool fits."""


def questions(sources: Sources) -> list[Question]:
    """Return the questions of every category whose file is there."""
    folder = sources.data or PUBLICATION.download()
    paths = {category: path for category, name in _FILES.items() if (path := find(folder, name))}
    absent = ", ".join(name for category, name in _FILES.items() if category not in paths)
    if not paths:
        raise InputError(f"{folder} has none of {absent}. Give --data their folder, or leave --data out.")
    if absent:
        logger.warning("%s lacks %s, so the score covers only: %s.", folder, absent, ", ".join(paths))
    return [question for category, path in paths.items() for question in _read(category, path)]


def score(question: Question, reply: Reply) -> Outcome:
    """As on the leaderboard, a reply with a call that cannot be read counts as one with no call."""
    reason = fault(question.answers, () if reply.malformed else reply.calls)
    if reason and reply.malformed:
        reason = "The token limit cut a call off." if reply.cut_off else "A call could not be read."
    return Outcome(float(not reason), reason, {"unreadable_call": float(bool(reply.malformed))})


def _read(category: str, path: Path) -> Iterator[Question]:
    rows = read_rows(path, _Asked).values()
    if category == "irrelevance":
        yield from (Question(row.id, category, row.prompt) for _, row in rows)
        return
    name = f"possible_answer/{_FILES[category]}"
    if not (answers_path := find(path.parent, name)):
        raise InputError(f"{path} has no answers. Put the publisher's {name} beside it.")
    answered = read_rows(answers_path, _Answered)
    for line, row in rows:
        if row.id not in answered:
            raise InputError(f"{path}, line {line}: {row.id!r:.60} has no answer. Add it to {answers_path}.")
        answer_line, truth = answered[row.id]
        offered = {function.name: function for function in row.function}
        calls = [call for entry in truth.ground_truth for call in entry.items()]
        if len(calls) != len(truth.ground_truth) or any(called not in offered for called, _ in calls):
            raise InputError(
                f"{answers_path}, line {answer_line}: each call must name one function of the question. "
                "Use questions and answers of the same release."
            )
        answers = tuple(Answer(offered[called], accepted) for called, accepted in calls)
        yield Question(row.id, category, row.prompt, answers)


async def _play(question: Question, trial: Trial) -> list[Outcome]:
    return [score(question, await trial.ask(question.prompt))]


def _case(question: Question) -> Case:
    content = [
        [message.content for message in question.prompt.messages],
        [tool_to_wire(tool)["function"] for tool in question.prompt.tools],
        [{answer.function.name: answer.accepted} for answer in question.answers],
    ]
    return Case(question.id, question.category, partial(_play, question), json.dumps(content))


SUITE = Suite(
    "bfcl",
    "tools",
    "Berkeley's function-calling questions: one tool, a choice of tools, parallel calls, and no fitting tool",
    lambda sources: [_case(question) for question in questions(sources)],
    max_tokens=512,  # The longest answer has eight calls.
)
