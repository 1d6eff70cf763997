"""Converting a SmolLM2 checkpoint to GGUF, without torch and a few megabytes at a time."""

import json
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from boltvoice.errors import InputError
from boltvoice.models.checkpoint import Weight, read_weights
from boltvoice.models.header import Strings, Tensor
from boltvoice.models.quantize import Quantization, quantize, tensor_type
from boltvoice.models.writer import write_gguf

SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

_HEADS_A_PIECE = 4


def convert(source: Mapping[str, Path], out: Path, *, name: str, quantization: Quantization) -> None:
    """Write `out` from `source`, which gives the path of each of `SOURCE_FILES`."""
    config, tokenizer, tokenizer_config = (_read_json(source[file]) for file in SOURCE_FILES[:3])
    if config.get("model_type") != "llama" or not config.get("tie_word_embeddings"):
        raise InputError(f"{name} is not shaped like SmolLM2, so it cannot be converted. Use a GGUF of it.")
    layers = config["num_hidden_layers"]
    head_size = config["hidden_size"] // config["num_attention_heads"]
    weights = _by_gguf_name(read_weights(source["model.safetensors"]), layers)
    tensors = [
        Tensor(key, weight.shape[::-1], tensor_type(key, weight.shape[::-1], layers, quantization))
        for key, weight in weights.items()
    ]
    metadata = {
        "general.architecture": "llama",
        "general.name": name,
        "general.file_type": int(gguf.LlamaFileType[f"MOSTLY_{quantization}"]),
        "general.quantization_version": gguf.GGML_QUANT_VERSION,
        **_shapes(config, head_size),
        **_vocabulary(config, tokenizer, tokenizer_config),
    }

    def piece(tensor: Tensor, start: int) -> np.ndarray:
        rows = weights[tensor.name].rows(start, start + _HEADS_A_PIECE * head_size)
        if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
            rows = _interleave_halves(rows, head_size)
        return quantize(rows, tensor.type)

    with ThreadPoolExecutor(os.cpu_count()) as pool:

        def data(tensor: Tensor) -> Iterator[np.ndarray]:
            starts = range(0, weights[tensor.name].row_count, _HEADS_A_PIECE * head_size)
            return pool.map(lambda start: piece(tensor, start), starts)

        write_gguf(out, metadata, tensors, data, action=f"Converting {name} to {quantization}")


def _interleave_halves(rows: np.ndarray, head_size: int) -> np.ndarray:
    """Transformers rotates dimension i of a head with i + half, and llama.cpp rotates it with i + 1."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _by_gguf_name(weights: Mapping[str, Weight], layers: int) -> dict[str, Weight]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    renamed = {}
    for name, weight in weights.items():
        if (key := names.get_name(name, try_suffixes=(".weight",))) is None:
            raise InputError(
                f"{weight.path} has the tensor {name}, which SmolLM2 does not. Use a GGUF of it."
            )
        renamed[key] = weight
    return renamed


def _shapes(config: Mapping[str, Any], head_size: int) -> dict[str, Any]:
    return {
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.vocab_size": config["vocab_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "llama.rope.dimension_count": head_size,
        "llama.rope.freq_base": float(config["rope_theta"]),
    }


def _vocabulary(
    config: Mapping[str, Any], tokenizer: Mapping[str, Any], tokenizer_config: Mapping[str, Any]
) -> dict[str, Any]:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    types = np.full(len(ids), gguf.TokenType.NORMAL, np.int32)
    types[list(added.values())] = gguf.TokenType.CONTROL
    merges = (merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"])
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": Strings.pack(sorted(ids, key=ids.get)),
        "tokenizer.ggml.token_type": types,
        "tokenizer.ggml.merges": Strings.pack(merges),
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": tokenizer_config["chat_template"],
    }


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON. Delete it and download it again.") from error
