"""An importance matrix, in the files that llama.cpp's `llama-imatrix` writes and `llama-quantize` reads."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import MAGIC, Strings, Tensor, read_header
from boltvoice.models.gguf.quantize import Type
from boltvoice.models.gguf.writer import write_gguf

_SQUARES, _COUNTS = ".in_sum2", ".counts"
_CHUNK_TOKENS = 512
_MAX_OLD_BYTES = 2**28


@dataclass(frozen=True, slots=True)
class Inputs:
    """The activations into one matrix: the sum of squares in each column, over `count` tokens."""

    squares: np.ndarray
    count: int


Matrix = Mapping[str, Inputs]
"""By the name of the tensor."""


def importance(matrix: Matrix, tensors: Iterable[Tensor], origin: str) -> dict[str, np.ndarray]:
    """Return each column's mean square, by tensor. Raises `InputError` for another model's matrix."""
    found = {}
    for tensor in tensors:
        if (inputs := matrix.get(tensor.name)) is None or inputs.count <= 0:
            continue
        if inputs.squares.shape != tensor.shape[:1]:
            raise InputError(
                f"{origin} is for another model: it does not fit {tensor.name}. Calibrate again."
            )
        if not (np.isfinite(inputs.squares) & (inputs.squares >= 0)).all():
            raise InputError(f"{origin} has impossible numbers for {tensor.name}. Calibrate a sound model.")
        found[tensor.name] = inputs.squares.astype(np.float32) / np.float32(inputs.count)
    if not found:
        raise InputError(f"{origin} is for another model: it names none of its tensors. Calibrate again.")
    return found


def write_imatrix(path: Path, matrix: Matrix) -> None:
    """Write straight to `path`, as `write_gguf` does."""
    arrays = {}
    for name, inputs in sorted(matrix.items()):
        arrays[name + _SQUARES] = inputs.squares.astype("<f4")
        arrays[name + _COUNTS] = np.array([inputs.count], "<f4")
    metadata = {
        "general.type": "imatrix",
        "imatrix.datasets": Strings.pack(["rollouts"]),
        "imatrix.chunk_count": -(-max(inputs.count for inputs in matrix.values()) // _CHUNK_TOKENS),
        "imatrix.chunk_size": _CHUNK_TOKENS,
    }
    tensors = [Tensor(name, values.shape, Type.F32) for name, values in arrays.items()]
    write_gguf(path, metadata, tensors, lambda tensor: [arrays[tensor.name]], action="Saving the matrix")


def read_imatrix(path: Path) -> Matrix:
    """Read llama.cpp's GGUF form, or its older `.dat` form."""
    try:
        with path.open("rb") as stream:
            start = stream.read(len(MAGIC))
            matrix = _read_gguf(path) if start == MAGIC else _read_old(start + stream.read(_MAX_OLD_BYTES))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except InputError:
        raise
    except (ValueError, LookupError, OverflowError, struct.error):
        matrix = {}
    if not matrix:
        raise InputError(
            f"{path} is not a whole importance matrix. Make one with --save-imatrix, or with llama-imatrix."
        )
    return matrix


def _read_gguf(path: Path) -> Matrix:
    header = read_header(path)
    arrays = {
        tensor.name: np.fromfile(path, "<f4", tensor.size // 4, offset=header.offsets[tensor.name])
        for tensor in header.tensors
        if tensor.type == Type.F32 and tensor.name.endswith((_SQUARES, _COUNTS))
    }
    names = (name.removesuffix(_SQUARES) for name in arrays if name.endswith(_SQUARES))
    return {name: Inputs(arrays[name + _SQUARES], round(float(arrays[name + _COUNTS][0]))) for name in names}


def _read_old(data: bytes) -> Matrix:
    matrix, at = {}, 4
    for _ in range(struct.unpack_from("<I", data)[0]):
        (length,) = struct.unpack_from("<I", data, at)
        name, calls, columns = struct.unpack_from(f"<{length}sII", data, at + 4)
        at += 12 + length
        matrix[name.decode()] = Inputs(np.frombuffer(data, "<f4", columns, at), max(calls, 1))
        at += 4 * columns
    return matrix
