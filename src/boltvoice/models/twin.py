"""The twin: Bolt's shapes and types with random weights, for its speed and memory. It talks nonsense."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGML_QUANT_VERSION, LlamaFileType, quants

from boltvoice.errors import InputError
from boltvoice.models.builds import drafter_beside
from boltvoice.models.files import building
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.quantize import Type
from boltvoice.models.gguf.writer import write_gguf
from boltvoice.models.shapes import (
    BOLT,
    BOLT_DRAFTER,
    DenseShapes,
    DrafterShapes,
    Shapes,
    drafter_metadata,
    drafter_tensors,
    model_metadata,
    model_tensors,
)
from boltvoice.models.tokenizer.twin_vocabulary import copied_vocabulary, synthetic_vocabulary

NAME = "Bolt twin (random weights)"

# One layer of each kind: sliding and global, with a cache of its own and without.
SMALL = Shapes(
    layers=4,
    width=32,
    feed_forward=64,
    heads=2,
    kv_heads=1,
    global_head=128,
    sliding_head=64,
    global_every=2,
    shared_layers=2,
    per_layer_width=8,
    vocabulary=4096,
)
SMALL_DRAFTER = DrafterShapes(DenseShapes(2, SMALL.width, 64, 2, 1, 64), taps=(0, 2))

_MAX_HEADER_BYTES = 20_000_000
# Tensors repeat a tile of random blocks. The length is prime, so that rows do not repeat with it.
_TILE_BLOCKS = 8191
_TABLE_TILE_BLOCKS = 262_147


def write_twin(out: Path, *, vocab: Path | None = None, small: bool = False) -> None:
    """Write the twin, the same bytes each time. It replaces an earlier twin, but no other file.

    `vocab` is a GGUF with Gemma 4's vocabulary; without it, one is made up. `small` keeps the architecture
    and shrinks every size, for tests.
    """
    out = Path(out)
    check_replaceable(out)
    shapes = SMALL if small else BOLT
    vocabulary = copied_vocabulary(vocab) if vocab else synthetic_vocabulary(shapes.vocabulary)
    shapes = replace(shapes, vocabulary=len(vocabulary["tokenizer.ggml.tokens"]))
    metadata = model_metadata(shapes) | {"general.file_type": int(LlamaFileType.MOSTLY_Q4_K_M)} | vocabulary
    _write(out, metadata, model_tensors(shapes))


def write_drafter(twin: Path, *, small: bool = False) -> Path:
    """Write a drafter of Bolt's shape for a twin, where `--drafter auto` finds it. Returns its path."""
    out = drafter_beside(twin)
    check_replaceable(out)
    shapes = SMALL_DRAFTER if small else BOLT_DRAFTER
    metadata = drafter_metadata(shapes) | {"general.file_type": int(LlamaFileType.MOSTLY_BF16)}
    _write(out, metadata | copied_vocabulary(twin), drafter_tensors(shapes))
    return out


def check_replaceable(path: Path) -> None:
    if path.exists() and not is_twin(path):
        raise InputError(f"{path} exists and is not a twin. Choose another name, or delete it first.")


def _write(out: Path, keys: Mapping[str, Any], tensors: Sequence[Tensor]) -> None:
    metadata = {**keys, "general.name": NAME, "general.quantization_version": GGML_QUANT_VERSION}
    random = np.random.default_rng(0)
    with building(out, needs_bytes=_MAX_HEADER_BYTES + sum(tensor.size for tensor in tensors)) as temporary:
        write_gguf(
            temporary, metadata, tensors, lambda tensor: _data(tensor, random), action=f"Writing {out.name}"
        )


def is_twin(path: Path) -> bool:
    try:
        return str(read_header(path).metadata.get("general.name")) == NAME
    except InputError:
        return path.is_file() and path.stat().st_size == 0


def _data(tensor: Tensor, random: np.random.Generator) -> Iterator[np.ndarray]:
    if len(tensor.shape) == 1:
        yield _vector(tensor)
        return
    blocks = tensor.size // GGML_QUANT_SIZES[tensor.type][1]
    tile_blocks = min(blocks, _TABLE_TILE_BLOCKS if "token_embd" in tensor.name else _TILE_BLOCKS)
    # At this deviation a matrix keeps the scale of its input, so nothing overflows or fades to denormals.
    tile = _random_blocks(tensor.type, tile_blocks, tensor.shape[0] ** -0.5, random)
    for start in range(0, blocks, tile_blocks):
        yield tile[: blocks - start]


def _vector(tensor: Tensor) -> np.ndarray:
    (length,) = tensor.shape
    values = np.ones(length, np.float32)
    if tensor.name == "rope_freqs.weight":
        values[length // 4 :] = 1e30  # Global layers rotate only the first quarter of a head.
    elif tensor.name.endswith("attn_q_norm.weight"):
        values *= length**-0.5  # Gemma 4 leaves the scaling of attention to this norm.
    return values


def _random_blocks(kind: Type, count: int, deviation: float, random: np.random.Generator) -> np.ndarray:
    """Blocks, one a row, of weights around 0. K-quants are laid out here, to need no quantizer."""
    weights, size = GGML_QUANT_SIZES[kind]
    if kind not in (Type.Q4_K, Type.Q6_K):
        values = random.standard_normal((count, weights), np.float32) * np.float32(deviation)
        return quants.quantize(values, kind)
    blocks = random.integers(0, 256, (count, size), np.uint8)
    if kind == Type.Q4_K:
        # A weight is step * 63 * q - floor * 63, for q from 0 to 15.
        step = deviation / (63 * np.arange(16).std())
        blocks[:, :4] = np.array([step, 7.5 * step], "<f2").view(np.uint8)
        blocks[:, 4:16] = 0xFF
    else:
        # A weight is step * scale * q, for q from -32 to 31.
        blocks[:, 192:208] = random.choice(np.array([-8, 8], np.int8), (count, 16)).view(np.uint8)
        blocks[:, 208:] = np.array([deviation / (8 * np.arange(64).std())], "<f2").view(np.uint8)
    return blocks
