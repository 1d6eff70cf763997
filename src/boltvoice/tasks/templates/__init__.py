"""The templates of tasks: one file for each split, with the same keys and no phrase in common."""

import random
import tomllib
from functools import cache
from importlib import resources
from typing import Any

from boltvoice.tasks.task import Split


@cache
def templates(split: Split) -> dict[str, Any]:
    return tomllib.loads((resources.files(__name__) / f"{split}.toml").read_text(encoding="utf-8"))


class Draw:
    """Seeded choices from one split's templates. A key such as `values.city` names a list there."""

    def __init__(self, split: Split, *seed: object) -> None:
        self.random = random.Random(repr((split, *seed)))
        self._templates = templates(split)

    def every(self, key: str) -> list[Any]:
        table, name = key.split(".")
        choices: list[Any] = self._templates[table][name]
        return choices

    def one(self, key: str) -> Any:
        return self.random.choice(self.every(key))

    def some(self, key: str, count: int) -> list[Any]:
        return self.random.sample(self.every(key), count)

    def say(self, key: str, /, **values: object) -> str:
        return str(self.one(key)).format(**values)

    def value(self, kind: str) -> Any:
        """Return a `number`, or one of the `values` of that name."""
        return self.random.randint(2, 99) if kind == "number" else self.one(f"values.{kind}")
