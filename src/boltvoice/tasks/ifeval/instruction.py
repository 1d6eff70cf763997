"""An instruction of a row: its id and arguments, checked once, and then held against any reply."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import pydantic

from boltvoice.errors import InputError
from boltvoice.tasks.ifeval.checks import CHECKS
from boltvoice.tasks.ifeval.training_checks import TRAINING_CHECKS

_KNOWN = {**CHECKS, **TRAINING_CHECKS}


@dataclass(frozen=True, slots=True)
class Instruction:
    id: str
    arguments: Mapping[str, Any]

    @classmethod
    def of(cls, instruction_id: str, kwargs: Mapping[str, Any] | None) -> Self:
        """Raises `InputError` for an unknown id, or for an argument that is missing, unknown or wrong."""
        if instruction_id not in _KNOWN:
            guess = "".join(
                f" Did you mean {name}?" for name in get_close_matches(instruction_id, _KNOWN, 1, 0.8)
            )
            raise InputError(
                f"{instruction_id!r:.80} is no IFEval instruction, nor one of IFBench's for training. "
                f"Correct it, or remove the row.{guess}"
            )
        # Copies that went through a table give every instruction every argument, as null.
        given = {name: value for name, value in (kwargs or {}).items() if value is not None}
        try:
            return cls(instruction_id, dict(_arguments(instruction_id).model_validate(given)))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"The argument {first['loc'][0]!r:.60} of {instruction_id} is wrong: {first['msg']}."
            ) from None

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r:.80}" for name, value in self.arguments.items())
        return f"{self.id} ({arguments})" if arguments else self.id

    def followed_by(self, text: str) -> bool:
        """IFEval's strict verdict. An empty reply follows nothing."""
        return bool(text.strip()) and _KNOWN[self.id](text, **self.arguments)

    def loosely_followed_by(self, text: str) -> bool:
        """IFEval's loose verdict, which forgives a first line, a last line and asterisks."""
        return any(map(self.followed_by, dict.fromkeys(_loosened(text))))


def follows(instruction_id: str, kwargs: Mapping[str, Any] | None, text: str) -> bool:
    """Return whether `text` strictly follows the instruction. Raises as `Instruction.of` does."""
    return Instruction.of(instruction_id, kwargs).followed_by(text)


def _loosened(text: str) -> Iterator[str]:
    lines = text.split("\n")
    for kept in (text, *("\n".join(part).strip() for part in (lines[1:], lines[:-1], lines[1:-1]))):
        yield kept
        yield kept.replace("*", "")


@functools.cache
def _arguments(instruction_id: str) -> type[pydantic.BaseModel]:
    _, *parameters = inspect.signature(_KNOWN[instruction_id]).parameters.values()
    fields: dict[str, Any] = {parameter.name: (parameter.annotation, ...) for parameter in parameters}
    return pydantic.create_model("Arguments", __config__=pydantic.ConfigDict(extra="forbid"), **fields)
