"""Seeded generators for the six families of tasks that rules can score."""

from collections.abc import Callable
from dataclasses import dataclass

from boltvoice.chat.messages import Prompt
from boltvoice.errors import InputError
from boltvoice.tasks.families import (
    formatting,
    hierarchy,
    instructions,
    structured,
    tool_calling,
    tool_schemas,
)
from boltvoice.tasks.task import Split, Task, Verifier
from boltvoice.tasks.templates import Draw


@dataclass(frozen=True, slots=True)
class Family:
    kinds: tuple[str, ...]
    """Taken in turn, so that any run of tasks has them in the same proportions."""
    make: Callable[[str, Draw, Draw], tuple[Prompt, Verifier]]
    """Takes the kind, a draw for the setting (system prompt and tools), and a draw for the rest."""
    run: int = 1
    """How many tasks in a row have one setting. Their common prefix is then read only once."""


FAMILIES = {
    "tool_calling": Family(tool_calling.KINDS, tool_calling.make, run=4),
    "tool_schemas": Family(tool_schemas.KINDS, tool_schemas.make, run=2),
    "instruction_following": Family(instructions.KINDS, instructions.make),
    "instruction_hierarchy": Family(hierarchy.KINDS, hierarchy.make),
    "structured_outputs": Family(structured.KINDS, structured.make),
    "formatting": Family(formatting.KINDS, formatting.make),
}


def task(family: str, split: Split, index: int, seed: int = 0) -> Task:
    if (chosen := FAMILIES.get(family)) is None:
        raise InputError(f"There is no family of tasks called {family!r}. Use one of {', '.join(FAMILIES)}.")
    kind = chosen.kinds[index % len(chosen.kinds)]
    setting = Draw(split, family, seed, "setting", index // chosen.run)
    prompt, verify = chosen.make(kind, setting, Draw(split, family, seed, index))
    return Task(f"{family}/{split}/{seed}/{index}", family, kind, prompt, verify)


def generate(family: str, split: Split, count: int, seed: int = 0) -> list[Task]:
    """Return the first `count` tasks. Asking for more never changes the earlier ones."""
    return [task(family, split, index, seed) for index in range(count)]


def needs_call(task: Task) -> bool:
    """Return whether a generated task is passed by a call, and not by words."""
    return task.family == "tool_schemas" or task.kind in tool_calling.CALLING_KINDS
