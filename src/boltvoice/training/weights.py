"""Loading a Hugging Face folder into torch."""

from pathlib import Path
from typing import Any, cast

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

from boltvoice.errors import InputError

# Where a checkpoint that also sees and hears keeps its text model.
_TEXT_MODEL = {r"^model\.language_model\.": "model."}


def load_model(folder: Path, dtype: torch.dtype) -> PreTrainedModel:
    """Return the text model with its head. Towers for images and sound are left on disk."""
    try:
        config = AutoConfig.from_pretrained(folder)
        text = config.get_text_config()
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder,
            config=text,
            dtype=dtype,
            key_mapping=None if text is config else _TEXT_MODEL,
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"The model in {folder} cannot be loaded: {error}") from error
    model, report = loaded
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers.
        raise InputError(f"The model in {folder} lacks {missing[0]}. Download it again.")
    model._weight_conversions = []  # Or it would be saved under the old names, beside the new config.
    return cast(PreTrainedModel, model)
