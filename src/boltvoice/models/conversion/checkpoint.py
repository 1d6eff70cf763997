"""Reading a Hugging Face checkpoint: its JSON, and its weights a few rows at a time.

The `safetensors` library's own reader needs torch for bfloat16.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boltvoice.errors import InputError
from boltvoice.textfiles import read_text

CONFIG, WEIGHTS, WEIGHTS_INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"

_STORED_AS: dict[str, np.dtype[Any]] = {
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": np.dtype("<u2"),
}
_MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class Weight:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]
    """In NumPy's order: the length of a row comes last."""

    @property
    def row_count(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def size(self) -> int:
        return math.prod(self.shape) * _STORED_AS[self.dtype].itemsize

    def rows(self, start: int, stop: int) -> np.ndarray:
        """Return those rows as float32. A vector is one row."""
        stored, width = _STORED_AS[self.dtype], self.shape[-1]
        count = (min(stop, self.row_count) - start) * width
        values = np.fromfile(self.path, stored, count, offset=self.offset + start * width * stored.itemsize)
        if self.dtype == "BF16":  # The upper half of a float32.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(-1, width)


def read_json(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"{path} is not a JSON object. Mend it, or download it again.")
    return value


def weight_files(folder: Path) -> list[Path]:
    """Return the safetensors files that a folder should have.

    As in transformers, one whole file beats an index.
    """
    if (folder / WEIGHTS).is_file() or not (folder / WEIGHTS_INDEX).is_file():
        return [folder / WEIGHTS]
    shards = read_json(folder / WEIGHTS_INDEX).get("weight_map")
    names = list(shards.values()) if isinstance(shards, dict) else []
    if not names or not all(isinstance(name, str) and Path(name).name == name for name in names):
        raise InputError(f"{folder / WEIGHTS_INDEX} does not list files in its folder. Download it again.")
    return [folder / name for name in sorted(set(names))]


def require_checkpoint(folder: Path) -> None:
    """Refuse a folder that lacks a config or any of its weights."""
    if (folder / "adapter_config.json").is_file() and not weight_files(folder)[0].is_file():
        raise InputError(f"{folder} is a LoRA adapter. Merge it into its model, and give that folder.")
    for path in (folder / CONFIG, *weight_files(folder)):
        if not path.is_file():
            raise InputError(
                f"{folder} is not a whole Hugging Face checkpoint: it has no {path.name}. "
                "Give a folder with a config, a tokenizer and safetensors weights, or a GGUF."
            )


def read_weights(path: Path, wanted: Callable[[str], bool] = lambda name: True) -> dict[str, Weight]:
    """Return the tensors in a file, by name. None of their data is read."""
    damaged = InputError(f"{path} is cut off, or is not a safetensors file of floats. Download it again.")
    with path.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        listing = stream.read(min(length, _MAX_HEADER_BYTES))
    try:
        weights = {
            name: Weight(path, 8 + length + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
            for name, entry in json.loads(listing).items()
            if name != "__metadata__" and wanted(name)
        }
        end = max((weight.offset + weight.size for weight in weights.values()), default=0)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged from error
    if end > path.stat().st_size:
        raise damaged
    return weights
