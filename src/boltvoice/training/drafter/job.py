"""`boltvoice draft`, up to where torch is needed: a job is planned, or refused before any work."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boltvoice.chat.messages import Prompt
from boltvoice.errors import BoltvoiceError
from boltvoice.models.catalog import ModelFile
from boltvoice.models.files import disk_usage, format_size, require_disk
from boltvoice.models.shapes import DrafterShapes, drafter_tensors
from boltvoice.training.drafter.folder import RunFolder
from boltvoice.training.drafter.recipe import (
    CHECKPOINT_BYTES_A_WEIGHT,
    Recipe,
    Target,
    drafter_shapes,
    usual_recipe,
)
from boltvoice.training.drafter.target import find_target
from boltvoice.training.extra import require_extra
from boltvoice.training.prompts import choose_prompts

_EXPORT_BYTES_A_WEIGHT = 4
_BYTES_A_STORED_TOKEN = 7
_VOCABULARY_BYTES_A_TOKEN = 64


@dataclass(frozen=True, slots=True)
class Job:
    target: Target
    weights: Path
    parameters: int
    model: ModelFile
    recipe: Recipe
    shapes: DrafterShapes
    prompts: list[Prompt]
    held_out: list[Prompt]
    out: RunFolder

    def require_memory(self, memory: int, place: str, bytes_a_weight: int) -> None:
        """Refuse a place that cannot hold the target's weights and the drafter's with their gradients."""
        needed = self.parameters * bytes_a_weight + _count(self.shapes) * (CHECKPOINT_BYTES_A_WEIGHT + 4)
        if needed > memory:
            raise BoltvoiceError(
                f"Training this drafter needs over {format_size(needed)} of {place}, and a process can have "
                f"{format_size(memory)}. Use a GPU that has that much, or a smaller target."
            )


def plan_job(
    target: str,
    out: Path,
    choices: Mapping[str, Any],
    *,
    model: str | None = None,
    conversations: Path | None = None,
    resume: bool = False,
) -> Job:
    """`choices` are fields of `Recipe`, where None means the usual one. Nothing is written under `out`."""
    require_extra("torch", "transformers", "accelerate")
    found, folder = find_target(target), RunFolder(out.expanduser())
    recipe = replace(usual_recipe(found.target), **{k: v for k, v in choices.items() if v is not None})
    shapes = drafter_shapes(found.target, recipe.layers)
    prompts = choose_prompts(conversations, "train", recipe.prompts, recipe.seed)
    held_out = choose_prompts(conversations, "held_out", recipe.held_out, recipe.seed)
    # A later process could find the folder as the first has just begun it.
    if os.environ.get("RANK", "0") == "0":
        folder.check(found.folder, resume=resume)
        needed = _bytes_needed(found.target, shapes, len(prompts) * recipe.context)
        require_disk(folder.path, needed - disk_usage(folder.path))
    served = found.served(model)
    return Job(
        found.target, found.folder, found.parameters, served, recipe, shapes, prompts, held_out, folder
    )


def _count(shapes: DrafterShapes) -> int:
    return sum(math.prod(tensor.shape) for tensor in drafter_tensors(shapes))


def _bytes_needed(target: Target, shapes: DrafterShapes, tokens: int) -> int:
    """A checkpoint is replaced only once the next is whole, so there are two at times."""
    return (
        _count(shapes) * (2 * CHECKPOINT_BYTES_A_WEIGHT + _EXPORT_BYTES_A_WEIGHT)
        + tokens * _BYTES_A_STORED_TOKEN
        + target.vocabulary * _VOCABULARY_BYTES_A_TOKEN
    )
