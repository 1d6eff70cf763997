"""The order in which a run meets its tasks. It depends on the recipe alone, so a resumed run keeps it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from boltvoice.tasks.task import Task
from boltvoice.training.grpo.environments import Environment
from boltvoice.training.grpo.recipe import Recipe


@dataclass(frozen=True, slots=True)
class Sample:
    """One task in one mode: the prompt of one group of rollouts."""

    environment: Environment
    index: int
    thinking: bool

    @property
    def task(self) -> Task:
        return in_mode(self.environment.task(self.index), self.thinking)


def in_mode(task: Task, thinking: bool) -> Task:
    return replace(task, prompt=replace(task.prompt, thinking=thinking))


def modes(recipe: Recipe, can_think: bool) -> list[bool]:
    """For each time that a task is used, whether the model thinks."""
    wanted = recipe.rollouts.modes
    return [False] * wanted.direct + [True] * wanted.thinking if can_think else [False]


def schedule(recipe: Recipe, environments: Sequence[Environment], can_think: bool) -> list[Sample]:
    samples = _endless(environments, modes(recipe, can_think))
    return list(islice(samples, recipe.steps * recipe.prompts_per_step))


def _endless(environments: Sequence[Environment], uses: Sequence[bool]) -> Iterator[Sample]:
    """Yield from whichever environment is furthest behind its share, so every stretch has the whole mix."""
    taken = dict.fromkeys((environment.name for environment in environments), 0)
    while True:
        environment = min(environments, key=lambda each: (taken[each.name] + each.run / 2) / each.weight)
        first = taken[environment.name]
        taken[environment.name] += environment.run
        for index in range(first, first + environment.run):
            yield from (Sample(environment, index, thinking) for thinking in uses)
