"""Writing a trained drafter: in the reference implementation's layout, and as a GGUF for llama.cpp."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from safetensors.torch import save

from boltvoice.models.conversion.checkpoint import CONFIG, WEIGHTS
from boltvoice.models.files import building
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.quantize import quantize
from boltvoice.models.gguf.writer import file_size, write_gguf
from boltvoice.models.shapes import drafter_metadata, drafter_tensors
from boltvoice.training.drafter.network import Drafter
from boltvoice.training.drafter.recipe import NORM_EPSILON, ROPE_BASE, Target

_OWN_NAMES = {"fc.weight": "fc.weight", "hidden_norm.weight": "enc.output_norm.weight"}


def write_reference(out: Path, drafter: Drafter, target: Target, block: int) -> None:
    """A folder that `dflash`'s `DFlashDraftModel.from_pretrained` and llama.cpp's converter read."""
    weights = {name: value.to("cpu", torch.bfloat16) for name, value in drafter.weights().items()}
    data = save(weights, {"format": "pt"})
    with building(out, needs_bytes=len(data)) as folder:
        folder.mkdir()
        (folder / WEIGHTS).write_bytes(data)
        config = json.dumps(_config(drafter, target, block), indent=2)
        (folder / CONFIG).write_text(config + "\n", encoding="utf-8")


def write_dflash(out: Path, drafter: Drafter, target: Target, block: int, model: Path) -> None:
    """`model` is a GGUF of the target. llama.cpp wants its vocabulary in the drafter's file too."""
    shapes, theirs = drafter.shapes, read_header(model).metadata
    metadata = {
        **drafter_metadata(shapes),
        "dflash.block_size": block,
        "dflash.embedding_scale": target.embedding_scale,
        "dflash.attention.sliding_window": drafter.window,
        "general.name": f"DFlash drafter for {theirs.get('general.name', model.stem)}",
        "general.file_type": int(gguf.LlamaFileType.MOSTLY_BF16),
        "general.quantization_version": gguf.GGML_QUANT_VERSION,
        **{key: value for key, value in theirs.items() if key.startswith("tokenizer.")},
        "tokenizer.ggml.mask_token_id": target.mask_token,
    }
    tensors, weights = drafter_tensors(shapes), _by_gguf_name(drafter.weights(), shapes.dense.layers)

    def data(tensor: Tensor) -> Iterator[np.ndarray]:
        yield quantize(np.atleast_2d(weights[tensor.name].cpu().numpy()), tensor.type)

    with building(out, needs_bytes=file_size(metadata, tensors)) as temporary:
        write_gguf(temporary, metadata, tensors, data, action=f"Writing {out.name}")


def _by_gguf_name(weights: Mapping[str, torch.Tensor], layers: int) -> dict[str, torch.Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, layers)
    return {
        _OWN_NAMES.get(name) or str(names.get_name(f"model.{name}", try_suffixes=(".weight",))): value
        for name, value in weights.items()
    }


def _config(drafter: Drafter, target: Target, block: int) -> dict[str, Any]:
    dense = drafter.shapes.dense
    return {
        "architectures": ["DFlashDraftModel"],
        "model_type": "qwen3",
        "dtype": "bfloat16",
        "vocab_size": target.vocabulary,
        "num_hidden_layers": dense.layers,
        "hidden_size": dense.width,
        "intermediate_size": dense.feed_forward,
        "num_attention_heads": dense.heads,
        "num_key_value_heads": dense.kv_heads,
        "head_dim": dense.head_size,
        "hidden_act": "silu",
        "rms_norm_eps": NORM_EPSILON,
        "rope_theta": ROPE_BASE,
        "max_position_embeddings": drafter_metadata(drafter.shapes)["dflash.context_length"],
        "layer_types": ["sliding_attention"] * dense.layers,
        "use_sliding_window": True,
        "sliding_window": drafter.window,
        "is_causal": False,  # Otherwise a sliding layer is taken to be.
        "num_target_layers": target.layers,
        "block_size": block,
        "dflash_config": {
            "mask_token_id": target.mask_token,
            "target_layer_ids": list(drafter.shapes.taps),
            "input_embedding_scale": target.embedding_scale,
            "final_logit_softcapping": target.logit_cap,
        },
    }
