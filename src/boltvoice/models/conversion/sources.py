"""A model's tensors, wherever they are kept, and writing them in other types a few megabytes at a time."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGML_QUANT_VERSION, LlamaFileType

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.quantize import Type, dequantize, quantize
from boltvoice.models.gguf.writer import write_gguf
from boltvoice.models.memory.footprint import footprint
from boltvoice.models.memory.machine import logical_cores

_WEIGHTS_A_PIECE = 2**19
_CACHE_TENSOR = re.compile(r"blk\.(\d{1,9})\.attn_(?:k|v|k_norm)\.weight")

Rows = Callable[[Tensor, int, int], np.ndarray]
"""Gives the rows from `start` to `stop` of one of a source's tensors. A vector is one row."""


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    metadata: Mapping[str, Any] = field(repr=False)
    tensors: Sequence[Tensor] = field(repr=False)
    """Without those that the model never uses. A checkpoint's matrices count as 16-bit."""
    floats: Rows
    blocks: Rows | None = None
    """The bytes as they are stored, where they can be copied."""

    @property
    def architecture(self) -> str:
        return str(self.metadata["general.architecture"])

    @property
    def layers(self) -> int:
        return int(self.metadata[f"{self.architecture}.block_count"])


def gguf_source(path: Path) -> Source:
    """Return the source for a dense Llama or Gemma 4 in one file. Raises `InputError` for anything else."""
    header = read_header(path)
    if header.architecture not in ("llama", "gemma4") or any(len(each.shape) > 2 for each in header.tensors):
        raise InputError(
            f"{path} has the architecture {header.architecture!r}, and only Llama and Gemma 4 without "
            "experts are supported. Quantize it with llama.cpp's own tools."
        )
    if "split.no" in header.metadata and str(header.metadata.get("split.count")) not in ("0", "1"):
        raise InputError(f"{path} is one part of a model. Join the parts with llama-gguf-split --merge.")
    footprint(str(path), header.metadata, header.tensors)  # It refuses impossible sizes.
    if len(header.offsets) < len(header.tensors):
        raise InputError(f"{path} is damaged: two tensors have one name. Download it again.")
    if odd := next((each for each in header.tensors if not _has_whole_rows(each)), None):
        raise InputError(f"{path} is damaged: {odd.name} has the shape {odd.shape}. Download it again.")

    def blocks(tensor: Tensor, start: int, stop: int) -> np.ndarray:
        row = tensor.size // row_count(tensor)
        offset = header.offsets[tensor.name] + start * row
        return np.fromfile(path, np.uint8, (stop - start) * row, offset=offset).reshape(-1, row)

    def floats(tensor: Tensor, start: int, stop: int) -> np.ndarray:
        return dequantize(blocks(tensor, start, stop), tensor.type)

    used = [tensor for tensor in header.tensors if is_used(tensor.name, header.metadata)]
    return Source(path, header.metadata, used, floats, blocks)


def is_used(name: str, metadata: Mapping[str, Any]) -> bool:
    """Return whether llama.cpp uses a tensor.

    A layer that shares a KV cache never uses its K and V weights.
    """
    prefix = metadata["general.architecture"]
    with_cache = metadata[f"{prefix}.block_count"] - metadata.get(f"{prefix}.attention.shared_kv_layers", 0)
    match = _CACHE_TENSOR.fullmatch(name)
    return match is None or bool(int(match[1]) < with_cache)


def row_count(tensor: Tensor) -> int:
    return math.prod(tensor.shape[1:])


def labelled(metadata: Mapping[str, Any], file_type: str) -> dict[str, Any]:
    """Return the metadata with the keys that name a mix of types, such as Q4_K_M or BF16."""
    number = LlamaFileType.ALL_F32 if file_type == "F32" else LlamaFileType[f"MOSTLY_{file_type}"]
    return {**metadata, "general.file_type": int(number), "general.quantization_version": GGML_QUANT_VERSION}


def write_model(
    source: Source,
    out: Path,
    metadata: Mapping[str, Any],
    tensors: Sequence[Tensor],
    importance: Mapping[str, np.ndarray] | None = None,
    *,
    action: str,
) -> None:
    """Write the source's tensors in the types that `tensors` gives them, as `write_gguf` does."""
    originals = {tensor.name: tensor for tensor in source.tensors}
    threads = logical_cores()

    def piece(tensor: Tensor, start: int, stop: int) -> np.ndarray:
        original = originals[tensor.name]
        if source.blocks and original.type == tensor.type:
            return source.blocks(original, start, stop)
        rows = source.floats(original, start, stop)
        # A NaN makes ggml write garbage, and a run that diverged saves nothing else.
        if not np.abs(rows).max() <= np.finfo(np.float16 if tensor.type == Type.F16 else np.float32).max:
            raise InputError(
                f"{source.path} has impossible numbers in {tensor.name}. Use another checkpoint."
            )
        return quantize(rows, tensor.type, (importance or {}).get(tensor.name))

    with ThreadPoolExecutor(threads) as pool:

        def data(tensor: Tensor) -> Iterator[np.ndarray]:
            count, step = row_count(tensor), max(_WEIGHTS_A_PIECE // tensor.shape[0], 1)
            # Only a few pieces are ahead, or a slow disk would leave a whole table waiting in memory.
            ahead: deque[Future[np.ndarray]] = deque()
            for start in range(0, count, step):
                ahead.append(pool.submit(piece, tensor, start, min(start + step, count)))
                if len(ahead) > 2 * threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

        write_gguf(out, metadata, tensors, data, action=action)


def _has_whole_rows(tensor: Tensor) -> bool:
    return (
        bool(tensor.shape)
        and min(tensor.shape) > 0
        and tensor.shape[0] % GGML_QUANT_SIZES[tensor.type][0] == 0
    )
