"""Reading a safetensors file a few rows at a time. The library's own reader needs torch for bfloat16."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boltvoice.errors import InputError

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
        """Those rows as float32. A vector is one row."""
        stored, width = _STORED_AS[self.dtype], self.shape[-1]
        count = (min(stop, self.row_count) - start) * width
        values = np.fromfile(self.path, stored, count, offset=self.offset + start * width * stored.itemsize)
        if self.dtype == "BF16":  # The upper half of a float32.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(-1, width)


def read_weights(path: Path) -> dict[str, Weight]:
    """The tensors in a file, by name. None of their data is read."""
    damaged = InputError(f"{path} is cut off, or is not a safetensors file of floats. Download it again.")
    with path.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        listing = stream.read(min(length, _MAX_HEADER_BYTES))
    try:
        weights = {
            name: Weight(path, 8 + length + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
            for name, entry in json.loads(listing).items()
            if name != "__metadata__"
        }
        end = max(weight.offset + weight.size for weight in weights.values())
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged from error
    if end > path.stat().st_size:
        raise damaged
    return weights
