"""The environments of a recipe: where each gets its training tasks, and which it holds out."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boltvoice.errors import InputError
from boltvoice.tasks import families, smalltalk
from boltvoice.tasks.task import Task
from boltvoice.training.grpo.recipe import OwnEnvironment, Recipe, beside

_HELD_OUT_SHARE = 5  # One in so many of a file's tasks.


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


def load_environments(recipe: Recipe, recipe_file: Path) -> list[Environment]:
    built_in = [_built_in(name, weight, recipe) for name, weight in recipe.environments.items() if weight]
    return built_in + [_own(own, recipe, recipe_file) for own in recipe.own_environments]


def _built_in(name: str, weight: float, recipe: Recipe) -> Environment:
    if name == smalltalk.FAMILY:
        return Environment(name, weight, partial(smalltalk.task, "train", seed=recipe.seed), judged=True)
    task = partial(families.task, name, "train", seed=recipe.seed)
    held_out = families.generate(name, "held_out", recipe.held_out)
    return Environment(name, weight, task, held_out, families.FAMILIES[name].run)


def _own(own: OwnEnvironment, recipe: Recipe, recipe_file: Path) -> Environment:
    raise InputError("x")
