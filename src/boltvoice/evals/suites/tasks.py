"""The held-out split of the six generated families, or the rows of NeMo Gym files."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from boltvoice.chat.wire import message_to_wire, tool_to_wire
from boltvoice.errors import InputError
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.trial import Trial
from boltvoice.tasks.families import FAMILIES, generate
from boltvoice.tasks.gym import read_rows
from boltvoice.tasks.task import Task

logger = logging.getLogger(__name__)

_TASKS_A_FAMILY = 100


def suite_of_rows(path: Path) -> Suite:
    return replace(SUITE, name=path.name, summary="Rows in NeMo Gym's shape", cases=lambda _: _rows(path))


def _cases(sources: Sources) -> Sequence[Case]:
    if sources.data:
        return _rows(sources.data)
    tasks = (
        task for family in FAMILIES for task in generate(family, "held_out", _TASKS_A_FAMILY, sources.seed)
    )
    return [_case(task, f"{task.id}/{task.kind}") for task in tasks]


def _rows(path: Path) -> list[Case]:
    files = (
        sorted(each for each in path.iterdir() if each.suffix.lower() == ".jsonl")
        if path.is_dir()
        else [path]
    )
    if not files:
        raise InputError(
            f"{path} has no .jsonl file for tasks. Give --data NeMo Gym's rows, or leave it out."
        )
    cases = []
    for file in files:
        tasks = read_rows(file)
        if ranked := sum(task.principle is not None for task in tasks):
            logger.warning(
                "%s: %d rows are left out. A judge ranks their replies, and gives no score.", file, ranked
            )
        # A verifier cannot be compared with an earlier one, so any change to the file voids all its results.
        version = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        cases += [_case(task, task.id, version) for task in tasks if task.principle is None]
    return cases


def _case(task: Task, name: str, version: str = "") -> Case:
    asked = [*map(message_to_wire, task.prompt.messages), *map(tool_to_wire, task.prompt.tools)]
    return Case(name, task.family, partial(_play, task), json.dumps(asked, ensure_ascii=False) + version)


async def _play(task: Task, trial: Trial) -> list[Outcome]:
    verdict = task.verify(await trial.ask(task.prompt))
    return [Outcome(float(verdict.passed), verdict.reason)]


SUITE = Suite(
    "tasks",
    "instructions",
    "Generated tasks that training never sees: calls, schemas, instructions, hierarchy, structure and format",
    _cases,
)
