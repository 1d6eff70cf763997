"""Writes Whisper as an int8 CTranslate2 model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec

from boltvoice.speech.whisper.onnx_graphs import Tensor


def write_model(
    tensor: Tensor, config: Mapping[str, Any], generation: Mapping[str, Any], tokens: list[str], folder: Path
) -> None:
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _set_encoder(spec.encoder, lambda name: tensor(f"encoder.{name}"))
    _set_decoder(spec.decoder, lambda name: tensor(f"decoder.{name}"))
    spec.register_vocabulary(tokens)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))


def _set_encoder(spec: Any, tensor: Tensor) -> None:
    _set_weights(spec.conv1, tensor, "conv1")
    _set_weights(spec.conv2, tensor, "conv2")
    _set_stack(spec, tensor)


def _set_decoder(spec: Any, tensor: Tensor) -> None:
    spec.embeddings.weight = spec.projection.weight = tensor("embed_tokens.weight")
    _set_stack(spec, tensor)
    for index, layer in enumerate(spec.layer):
        _set_attention(layer.attention, tensor, f"layers.{index}.encoder_attn", fused=("q", "kv"))


def _set_stack(spec: Any, tensor: Tensor) -> None:
    """What the encoder and the decoder have in common."""
    spec.position_encodings.encodings = tensor("embed_positions.weight")
    _set_norm(spec.layer_norm, tensor, "layer_norm")
    for index, layer in enumerate(spec.layer):
        _set_attention(layer.self_attention, tensor, f"layers.{index}.self_attn", fused=("qkv",))
        _set_norm(layer.ffn.layer_norm, tensor, f"layers.{index}.final_layer_norm")
        _set_weights(layer.ffn.linear_0, tensor, f"layers.{index}.fc1")
        _set_weights(layer.ffn.linear_1, tensor, f"layers.{index}.fc2")


def _set_attention(spec: Any, tensor: Tensor, name: str, *, fused: tuple[str, ...]) -> None:
    """`fused` says which of the query, key and value projections CTranslate2 keeps in one matrix."""
    biases = {part: tensor(f"{name}.{part}_proj.bias") for part in "qv"}
    biases["k"] = np.zeros_like(biases["q"])
    for linear, parts in zip(spec.linear[:-1], fused, strict=True):
        linear.weight = np.concatenate([tensor(f"{name}.{part}_proj.weight") for part in parts])
        linear.bias = np.concatenate([biases[part] for part in parts])
    _set_weights(spec.linear[-1], tensor, f"{name}.out_proj")
    _set_norm(spec.layer_norm, tensor, f"{name}_layer_norm")


def _set_weights(spec: Any, tensor: Tensor, name: str) -> None:
    spec.weight, spec.bias = tensor(f"{name}.weight"), tensor(f"{name}.bias")


def _set_norm(spec: Any, tensor: Tensor, name: str) -> None:
    spec.gamma, spec.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")
