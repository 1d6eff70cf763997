"""Writing a model as a Hugging Face folder that stands by itself."""

import shutil
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import GenerationConfig

from boltvoice.models.files import building
from boltvoice.models.folders import TEXT_FILES
from boltvoice.training.weights import load_model


def room_needed(model: Any) -> int:
    """The most that a run keeps on disk: a checkpoint with Adam's state, beside the next one or the model."""
    checkpoint = 3 * sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)
    return int(2 * checkpoint + 4 * sum(weight.numel() for weight in model.parameters()))


def save_trained(trainer: Any, source: Path, out: Path) -> None:
    """An adapter is kept beside `out`, and merged into it. Every process must call this."""
    weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
    if not trainer.accelerator.is_main_process:
        return
    model = trainer.accelerator.unwrap_model(trainer.model)
    if isinstance(model, PeftModel):
        with building(adapter := out.with_name("adapter")) as folder:
            model.save_pretrained(str(folder), state_dict=weights)
        base = load_model(source, torch.float32)  # Much of a small update is below bfloat16's last digit.
        model = PeftModel.from_pretrained(base, adapter, torch_device="cpu").merge_and_unload()
        weights = model.state_dict()
    save(model, weights, source, out)


def save(model: Any, weights: dict[str, torch.Tensor], source: Path, out: Path) -> None:
    """The tokenizer, the template and the sampling settings are the source's own files."""
    with building(out, needs_bytes=sum(tensor.nbytes for tensor in weights.values())) as folder:
        model.config.use_cache = True
        model.generation_config = GenerationConfig.from_model_config(model.config)
        model.save_pretrained(folder, state_dict=weights)
        for name in TEXT_FILES:
            if (source / name).is_file():
                shutil.copyfile(source / name, folder / name)
