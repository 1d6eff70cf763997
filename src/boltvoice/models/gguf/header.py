"""Reading a GGUF's header: its metadata and the list of its tensors, but none of their data.

`gguf.GGUFReader` makes several NumPy views for each of the 777,000 strings in Bolt's vocabulary, and needs
the whole file. This reader leaves strings packed as they are stored, and reads from any seekable stream.
"""

import io
import math
import mmap
import struct
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO, Self, overload

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFValueType

from boltvoice.errors import InputError

MAGIC = b"GGUF"
DEFAULT_ALIGNMENT = 32
NUMBER_TYPES: Mapping[int, np.dtype[Any]] = {
    GGUFValueType.UINT8: np.dtype("u1"),
    GGUFValueType.INT8: np.dtype("i1"),
    GGUFValueType.UINT16: np.dtype("<u2"),
    GGUFValueType.INT16: np.dtype("<i2"),
    GGUFValueType.UINT32: np.dtype("<u4"),
    GGUFValueType.INT32: np.dtype("<i4"),
    GGUFValueType.UINT64: np.dtype("<u8"),
    GGUFValueType.INT64: np.dtype("<i8"),
    GGUFValueType.FLOAT32: np.dtype("<f4"),
    GGUFValueType.FLOAT64: np.dtype("<f8"),
    GGUFValueType.BOOL: np.dtype("?"),
}

_LENGTH = struct.Struct("<Q")
# Bolt's header is 16 MB, with 720 tensors and 777,000 strings.
_MAX_HEADER_BYTES = 128 * 2**20
_MAX_ENTRIES = 2**16
_MAX_STRINGS = 2**22
_MAX_DIMENSIONS = 4
_READ_BYTES = 2**20


class Strings(Sequence[str]):
    """An array of strings, packed as GGUF stores it: each is its length in 8 bytes, then its UTF-8."""

    def __init__(self, packed: bytes | mmap.mmap, starts: Sequence[int]) -> None:
        self.packed = packed
        self._starts = starts  # One more than there are strings.

    @classmethod
    def pack(cls, strings: Iterable[str]) -> Self:
        parts = [_LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, strings)]
        return cls(b"".join(parts), array("I", accumulate(map(len, parts), initial=0)))

    def encoded(self, index: int) -> bytes:
        index = range(len(self))[index]
        return self.packed[self._starts[index] + _LENGTH.size : self._starts[index + 1]]

    def all_encoded(self) -> Iterator[bytes]:
        packed, skip = self.packed, _LENGTH.size
        return (packed[start + skip : end] for start, end in pairwise(self._starts))

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return self.encoded(index).decode(errors="replace")


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    """In GGUF's order: the length of a row comes first."""
    type: GGMLQuantizationType

    @property
    def size(self) -> int:
        """In bytes."""
        weights, size = GGML_QUANT_SIZES[self.type]
        return math.prod(self.shape) // weights * size


@dataclass(frozen=True, slots=True)
class Header:
    metadata: Mapping[str, Any] = field(repr=False)
    """Arrays are `Strings` or NumPy arrays. Numbers other than 32-bit unsigned or float are NumPy's, so that
    every value is written back with its own type. Bolt's vocabulary makes this 19 MB: do not keep it."""
    tensors: tuple[Tensor, ...] = field(repr=False)
    offsets: Mapping[str, int] = field(repr=False)
    """Where in the file each tensor's data begins."""

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", ""))

    @property
    def chat_template(self) -> str | None:
        template = self.metadata.get("tokenizer.chat_template")
        return template if isinstance(template, str) else None


def read_header(source: Path | str | BinaryIO) -> Header:
    """Read a path or a seekable stream. A file that is missing, cut off or not GGUF is an `InputError`."""
    if not isinstance(source, Path | str):
        return _Reader(source, str(getattr(source, "name", "The file"))).header()
    if not Path(source).is_file():
        raise InputError(f"There is no file at {source}. Give the path of a GGUF model.")
    try:
        with Path(source).open("rb") as stream:
            return _Reader(stream, str(source)).header()
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error


def _pages(size: int) -> mmap.mmap:
    """Memory that goes back to the system when dropped. glibc keeps large `bytes` that were freed."""
    return mmap.mmap(-1, size)


class _Reader:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self._file_size = stream.seek(0, io.SEEK_END)
        self._data = _pages(min(self._file_size, _MAX_HEADER_BYTES) + _READ_BYTES)
        self._position = stream.seek(0)
        self._strings_left = _MAX_STRINGS

    def header(self) -> Header:
        if self._file_size < len(MAGIC) or self._bytes(len(MAGIC)) != MAGIC:
            raise InputError(f"{self._name} is not a GGUF file. Give the path of a GGUF model.")
        version, tensor_count, key_count = self._unpack("<IQQ")
        if version not in (2, 3):
            raise InputError(f"{self._name} is in GGUF version {version}. Use a model in version 2 or 3.")
        if max(tensor_count, key_count) > _MAX_ENTRIES:
            raise self._damaged(f"it claims {tensor_count} tensors and {key_count} keys")
        metadata = {self._string(): self._value() for _ in range(key_count)}
        placed = [self._tensor() for _ in range(tensor_count)]

        alignment = metadata.get("general.alignment", DEFAULT_ALIGNMENT)
        if not isinstance(alignment, int) or alignment.bit_count() != 1:
            raise self._damaged("its alignment is not a power of two")
        start = self._position + -self._position % alignment
        self._require(max((start + offset + tensor.size for tensor, offset in placed), default=0))
        offsets = {tensor.name: start + offset for tensor, offset in placed}
        return Header(metadata, tuple(tensor for tensor, _ in placed), offsets)

    def _tensor(self) -> tuple[Tensor, int]:
        name = self._string()
        (dimensions,) = self._unpack("<I")
        if dimensions > _MAX_DIMENSIONS:
            raise self._damaged(f"a tensor claims {dimensions} dimensions")
        *shape, kind, offset = self._unpack(f"<{dimensions}QIQ")
        if kind not in GGML_QUANT_SIZES:
            raise InputError(
                f"{self._name} has a tensor of the unknown type {kind}. "
                "Upgrade the gguf package, or use another build of the model."
            )
        return Tensor(name, tuple(shape), GGMLQuantizationType(kind)), offset

    def _value(self) -> Any:
        (kind,) = self._unpack("<I")
        if kind == GGUFValueType.STRING:
            return self._string()
        if kind == GGUFValueType.ARRAY:
            kind, count = self._unpack("<IQ")
            return self._strings(count) if kind == GGUFValueType.STRING else self._numbers(kind, count)
        number = self._numbers(kind, 1)[0]
        plain = kind in (GGUFValueType.UINT32, GGUFValueType.FLOAT32, GGUFValueType.BOOL)
        return number.item() if plain else number

    def _numbers(self, kind: int, count: int) -> np.ndarray:
        if kind not in NUMBER_TYPES:
            raise self._damaged(f"a value has the type {kind}")
        return np.frombuffer(self._bytes(count * NUMBER_TYPES[kind].itemsize), NUMBER_TYPES[kind])

    def _strings(self, count: int) -> Strings:
        self._strings_left -= count
        if self._strings_left < 0:
            raise self._damaged(f"it claims {count} strings")
        data, first, length_at = self._data, self._position, _LENGTH.unpack_from
        starts, end, loaded = array("I"), first, data.tell()
        for _ in range(count):
            if end + 8 > loaded:
                loaded = self._load(end + 8)
            starts.append(end - first)
            end += 8 + length_at(data, end)[0]
        self._load(end)
        self._position = end
        starts.append(end - first)
        if not count:
            return Strings(b"", starts)
        packed = _pages(end - first)
        packed.write(memoryview(data)[first:end])
        return Strings(packed, starts)

    def _string(self) -> str:
        return self._bytes(self._unpack("<Q")[0]).decode(errors="replace")

    def _unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._bytes(struct.calcsize(layout)))

    def _bytes(self, count: int) -> bytes:
        self._load(self._position + count)
        self._position += count
        return self._data[self._position - count : self._position]

    def _load(self, end: int) -> int:
        """Have at least the file's first `end` bytes in memory, and return how many are."""
        if end > _MAX_HEADER_BYTES:
            raise self._damaged("its header claims an absurd size")
        self._require(end)
        while self._data.tell() < end:
            if not (chunk := self._stream.read(_READ_BYTES)):
                raise self._damaged("it shrank while it was being read")
            self._data.write(chunk)
        return self._data.tell()

    def _require(self, size: int) -> None:
        if size > self._file_size:
            raise InputError(
                f"{self._name} is cut off: it has {self._file_size:,} bytes and needs at least {size:,}. "
                "Delete it and download it again."
            )

    def _damaged(self, reason: str) -> InputError:
        return InputError(f"{self._name} is damaged: {reason}. Delete it and download it again.")
