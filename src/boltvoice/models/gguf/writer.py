"""Writing a GGUF in pieces. `gguf.GGUFWriter` needs each tensor whole, and one of Bolt's is 3 GB."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFValueType

from boltvoice.models.gguf.header import DEFAULT_ALIGNMENT, MAGIC, NUMBER_TYPES, Strings, Tensor
from boltvoice.models.progress import progress

_VERSION = 3
_KINDS = {dtype: kind for kind, dtype in NUMBER_TYPES.items()}
_PLAIN_NUMBERS: dict[type, str] = {bool: "?", int: "<u4", float: "<f4"}


def write_gguf(
    path: Path,
    metadata: Mapping[str, Any],
    tensors: Sequence[Tensor],
    data: Callable[[Tensor], Iterable[np.ndarray]],
    *,
    action: str = "Writing",
) -> None:
    """Write straight to `path`, which should come from `files.building`.

    Values are typed as in `Header.metadata`. `data` gives a tensor's bytes in order, in pieces of any size.
    """
    alignment = metadata.get("general.alignment", DEFAULT_ALIGNMENT)
    with path.open("wb") as out, progress(action, sum(tensor.size for tensor in tensors)) as show:
        out.writelines(_header(metadata, tensors, alignment))
        out.write(bytes(-out.tell() % alignment))

        start = out.tell()
        for tensor in tensors:
            written = 0
            for piece in data(tensor):
                written += out.write(np.ascontiguousarray(piece).data)
                show(out.tell() - start)
            if written != tensor.size:
                raise ValueError(f"{tensor.name} takes {tensor.size} bytes, and was given {written}.")
            out.write(bytes(-written % alignment))


def file_size(metadata: Mapping[str, Any], tensors: Sequence[Tensor]) -> int:
    """Exactly the bytes that `write_gguf` would write."""
    alignment: int = metadata.get("general.alignment", DEFAULT_ALIGNMENT)
    parts = sum(map(len, _header(metadata, tensors, alignment))), *(tensor.size for tensor in tensors)
    return sum(size + -size % alignment for size in parts)


def _header(metadata: Mapping[str, Any], tensors: Sequence[Tensor], alignment: int) -> Iterator[bytes]:
    yield MAGIC + struct.pack("<IQQ", _VERSION, len(tensors), len(metadata))
    yield from (_string(key) + _value(value) for key, value in metadata.items())
    offset = 0
    for tensor in tensors:
        rank = len(tensor.shape)
        yield _string(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, tensor.type, offset)
        offset += tensor.size + -tensor.size % alignment


def _string(text: str) -> bytes:
    return Strings.pack([text]).packed[:]


def _value(value: Any) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", GGUFValueType.STRING) + _string(value)
    if isinstance(value, Strings):
        return struct.pack("<IIQ", GGUFValueType.ARRAY, GGUFValueType.STRING, len(value)) + value.packed[:]
    if isinstance(value, np.ndarray):
        return struct.pack("<IIQ", GGUFValueType.ARRAY, _KINDS[value.dtype], len(value)) + value.tobytes()
    number = np.asarray(value, _PLAIN_NUMBERS.get(type(value)))
    return struct.pack("<I", _KINDS[number.dtype]) + number.tobytes()
