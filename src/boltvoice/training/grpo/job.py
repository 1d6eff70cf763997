"""From the name of a recipe to a run. All that can be refused is refused before torch is imported."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from boltvoice.errors import BoltvoiceError
from boltvoice.training.extra import require_extra
from boltvoice.training.grpo.environments import Environment, load_environments
from boltvoice.training.grpo.folder import RunFolder
from boltvoice.training.grpo.preview import preview
from boltvoice.training.grpo.recipe import Recipe, beside, find_recipe, load_recipe


@dataclass(frozen=True, slots=True)
class Job:
    file: Path
    recipe: Recipe
    environments: list[Environment]

    @classmethod
    def of(cls, spec: str, *, model: str | None = None, steps: int | None = None) -> Self:
        file = find_recipe(spec)
        recipe = load_recipe(file, model=model and beside(Path.cwd(), model), steps=steps)
        return cls(file, recipe, load_environments(recipe, file.parent))

    def preview(self) -> dict[str, Any]:
        return {"recipe": str(self.file), **preview(self.recipe, self.environments)}

    def run(self, out: Path, *, resume: bool = False) -> dict[str, Any] | None:
        """Of several processes, the first returns the result and the others None."""
        folder = RunFolder(out.expanduser().absolute())
        folder.check(self.recipe, resume=resume)
        if (finished := folder.read("result")) is not None:
            return dict(finished) if os.environ.get("RANK", "0") == "0" else None
        require_extra("torch", "transformers", "accelerate", "datasets", "peft", "trl", "matplotlib")
        if self.recipe.rollouts.engine == "vllm" and find_spec("vllm") is None:
            raise BoltvoiceError("This recipe takes its rollouts from vLLM. Run: pip install vllm")
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Fewer page faults. torch reads it only once.
        from boltvoice.training.grpo.run import train

        return train(self.recipe, self.environments, folder)
