"""The environments of a recipe: where each gets its training tasks, and which it holds out."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boltvoice.agent.conventions import system_message
from boltvoice.agent.loader import load_agent
from boltvoice.chat.messages import Prompt
from boltvoice.errors import InputError
from boltvoice.evals.scenarios import read_scenarios, tasks_of
from boltvoice.tasks import families, own_tools, smalltalk
from boltvoice.tasks.gym import read_rows
from boltvoice.tasks.task import Task
from boltvoice.training.grpo.recipe import OwnEnvironment, Recipe, beside

_HELD_OUT_SHARE = 5  # One in so many of a user's rows or scenarios.


@dataclass(frozen=True, slots=True)
class Environment:
    name: str
    weight: float
    task: Callable[[int], Task]
    """The training task with this index. It never runs out."""
    held_out: Sequence[Task] = ()
    run: int = 1
    """How many tasks in a row share a prefix, and so are best taken together."""
    judged: bool = False


def load_environments(recipe: Recipe, folder: Path) -> list[Environment]:
    """Files are looked for from `folder`."""
    built_in = [_built_in(name, weight, recipe) for name, weight in recipe.environments.items() if weight]
    return built_in + [_own(own, recipe, folder) for own in recipe.own_environments]


def _built_in(name: str, weight: float, recipe: Recipe) -> Environment:
    if name == smalltalk.FAMILY:
        return Environment(name, weight, partial(smalltalk.task, "train", seed=recipe.seed), judged=True)
    task = partial(families.task, name, "train", seed=recipe.seed)
    held_out = families.generate(name, "held_out", recipe.held_out)
    return Environment(name, weight, task, held_out, families.FAMILIES[name].run)


def _own(own: OwnEnvironment, recipe: Recipe, folder: Path) -> Environment:
    if own.gym:
        return _from_files(own, [[task] for task in read_rows(folder / Path(own.gym).expanduser())], recipe)
    agent = load_agent(beside(folder, own.agent)) if own.agent else None
    if own.scenarios:
        scenarios = read_scenarios(folder / Path(own.scenarios).expanduser(), agent)
        return _from_files(own, list(filter(None, map(tasks_of, scenarios))), recipe)
    if agent is None or not agent.tools:
        raise InputError(f"The agent {own.agent} has no tools to train on. Give it scenarios instead.")
    tools = tuple(tool.spec for tool in agent.tools)
    setting = Prompt((system_message(agent.instructions),), tools, conversational=agent.conversational)
    held_out = [own_tools.task(setting, "held_out", index) for index in range(recipe.held_out)]
    return Environment(
        own.name, own.weight, partial(own_tools.task, setting, "train", seed=recipe.seed), held_out, 4
    )


def _from_files(own: OwnEnvironment, units: list[list[Task]], recipe: Recipe) -> Environment:
    """A unit is a row or a scenario. It is held out whole, since its later turns quote its earlier ones."""
    if not units:
        raise InputError(f"The environment {own.name} has no turn that rules can score. Add expectations.")
    random.Random(recipe.seed).shuffle(units)
    scorable = [at for at, unit in enumerate(units) if unit[0].principle is None]
    aside = scorable[: min(recipe.held_out, len(scorable) // _HELD_OUT_SHARE)]
    kept = [task for at, unit in enumerate(units) if at not in aside for task in unit]
    held_out = [task for at in aside for task in units[at]]
    judged = len(scorable) < len(units)
    return Environment(own.name, own.weight, lambda index: kept[index % len(kept)], held_out, judged=judged)
