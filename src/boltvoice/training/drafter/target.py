"""Finding a target's weights and its GGUF, and checking that a drafter can be made for them."""

import math
from dataclasses import dataclass
from pathlib import Path

from boltvoice.errors import InputError
from boltvoice.models import catalog
from boltvoice.models.catalog import ModelFile
from boltvoice.models.conversion.convert import folder_source
from boltvoice.models.folders import checkpoint_folder, folder_format
from boltvoice.models.gguf.header import read_header
from boltvoice.training.drafter.recipe import Target

# SmolLM2 has no mask. It has a token from its code corpus that no conversation holds.
_MASKS = {"gemma4": "<mask>", "llama": "<empty_output>"}
_SIZES = ("block_count", "embedding_length")


@dataclass(frozen=True, slots=True)
class TargetFiles:
    spec: str
    folder: Path
    target: Target
    parameters: int

    def served(self, model: str | None) -> ModelFile:
        """The build that writes the replies and is measured: `model`, or what `--model TARGET` would run."""
        file = catalog.resolve(model or (self.spec if self.spec in catalog.CATALOG else str(self.folder)))
        header, target = read_header(file.path), self.target
        sizes = [header.metadata.get(f"{header.architecture}.{key}") for key in _SIZES]
        tokens = header.metadata.get("tokenizer.ggml.tokens", ())
        if (*sizes, len(tokens)) != (target.layers, target.width, target.vocabulary):
            raise InputError(f"{file.name} is not a build of {self.spec}. Give --model one that is.")
        return file


def find_target(spec: str) -> TargetFiles:
    """Downloads the folder if need be. No weight is read."""
    folder = checkpoint_folder(spec)
    source = folder_source(folder)
    metadata = source.metadata
    _, tokenizer = folder_format(folder)
    architecture = metadata["general.architecture"]
    layers, width = (metadata[f"{architecture}.{key}"] for key in _SIZES)
    if layers < 2:
        raise InputError(f"{spec} has one layer, and a drafter reads between layers. Use a deeper model.")
    target = Target(
        layers,
        width,
        len(tokenizer),
        tokenizer.token_id(_MASKS[architecture]),
        embedding_scale=width**0.5 if architecture == "gemma4" else 1.0,
        logit_cap=metadata.get(f"{architecture}.final_logit_softcapping") or None,
    )
    return TargetFiles(spec, folder, target, sum(math.prod(tensor.shape) for tensor in source.tensors))
