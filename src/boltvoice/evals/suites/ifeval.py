"""IFEval: prompts whose instructions a program can verify."""

import json
from functools import cached_property, partial
from typing import Any, Self

import pydantic

from boltvoice.chat.messages import Message, Prompt
from boltvoice.errors import InputError
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.suites.published import Publication, Row, Text, read_rows
from boltvoice.evals.trial import Trial
from boltvoice.tasks.ifeval import Instruction
from boltvoice.tasks.task import Reply

PUBLICATION = Publication(
    "josejg/instruction_following_eval",
    "0c495b2f95155e8b10acb919ae283bfb4d5be6e2",
    "instruction_following_eval/data",
    {"input_data.jsonl": "67ffeee0fcb87c317c5b08a2de85557b4a7e96ada6178aa645b4954fe4b53d49"},
)


class Question(Row, frozen=True):
    id: Text = pydantic.Field(alias="key")
    prompt: Text
    instruction_id_list: list[str] = pydantic.Field(min_length=1)
    kwargs: list[dict[str, Any] | None]

    @cached_property
    def instructions(self) -> list[Instruction]:
        return list(map(Instruction.of, self.instruction_id_list, self.kwargs))

    @pydantic.model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if not len(self.instructions) == len(self.instruction_id_list) == len(self.kwargs):
            raise InputError("kwargs and instruction_id_list differ in length. Give each id its own object.")
        return self


def questions(sources: Sources) -> list[Question]:
    return [question for _, question in read_rows(PUBLICATION.only_file(sources.data), Question).values()]


def score(question: Question, reply: Reply) -> Outcome:
    """1 if every instruction is strictly followed."""
    instructions = question.instructions
    strict = [instruction.followed_by(reply.text) for instruction in instructions]
    loose = [
        kept or one.loosely_followed_by(reply.text) for one, kept in zip(instructions, strict, strict=True)
    ]
    broken = "; ".join(str(one) for one, kept in zip(instructions, strict, strict=True) if not kept)
    cut_off = " The token limit cut the reply off." if reply.cut_off else ""
    measures: dict[str, float | list[float]] = {
        "loose": float(all(loose)),
        "instruction_strict": list(map(float, strict)),
        "instruction_loose": list(map(float, loose)),
    }
    return Outcome(float(all(strict)), broken and f"Not followed: {broken}.{cut_off}", measures)


async def _play(question: Question, trial: Trial) -> list[Outcome]:
    return [score(question, await trial.ask(Prompt((Message("user", question.prompt),))))]


def _case(question: Question) -> Case:
    expected = [[instruction.id, instruction.arguments] for instruction in question.instructions]
    group, _ = question.instructions[0].id.split(":")
    return Case(question.id, group, partial(_play, question), f"{question.prompt}\n{json.dumps(expected)}")


SUITE = Suite(
    "ifeval",
    "instructions",
    "Google's IFEval: instructions about length, format and wording that a program verifies",
    lambda sources: [_case(question) for question in questions(sources)],
    max_tokens=1280,  # Some prompts ask for 800 words.
)
