"""Choosing a tensor's type, and turning floats into its blocks with ggml's own arithmetic."""

import ctypes
import importlib.machinery
import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, cast

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants

from boltvoice.errors import BoltvoiceError, InputError

Quantization = Literal["Q4_K_M", "Q8_0"]
"""What the catalog's own conversions are in."""
Mix = Literal["Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0"]
Type = GGMLQuantizationType

# What llama.cpp uses where a row is not a whole number of blocks.
_NARROWER = {
    Type.Q2_K: Type.Q4_0,
    Type.Q3_K: Type.Q4_0,
    Type.Q4_K: Type.Q5_0,
    Type.Q5_K: Type.Q5_1,
    Type.Q6_K: Type.Q8_0,
}


def best_quantization() -> Quantization:
    """Return the best mix that can be written here. Q4_K_M needs the wheel to export ggml's quantizer."""
    return "Q4_K_M" if _ggml_quantizer() else "Q8_0"


def tensor_type(name: str, shape: tuple[int, ...], layers: int, quantization: Mix) -> Type:
    """The type that llama.cpp's mix gives a tensor of a dense model, with embeddings as exact as the head."""
    if len(shape) == 1:
        return Type.F32
    if not quantization.endswith("_M"):
        return fit_to_rows(GGMLQuantizationType[quantization], shape)
    match name.split("."):
        case ["token_embd" | "output", _]:
            precise = True
        case ["blk", layer, "attn_v" | "ffn_down", _]:
            precise = _is_sensitive(int(layer), layers)
        case _:
            precise = False
    return fit_to_rows(Type.Q6_K if precise else GGMLQuantizationType[quantization.removesuffix("_M")], shape)


def fit_to_rows(kind: Type, shape: tuple[int, ...]) -> Type:
    """`kind`, or the nearest type of which a row holds a whole number of blocks."""
    while shape[0] % GGML_QUANT_SIZES[kind][0]:
        kind = _NARROWER.get(kind, Type.F32)
    return kind


def can_write(kind: Type) -> bool:
    """Return whether this can be written here. Without ggml's quantizer, only `gguf`'s plain types can."""
    return _ggml_quantizer() is not None or not kind.name.endswith("_K")


def quantize(rows: np.ndarray, kind: Type, importance: np.ndarray | None = None) -> np.ndarray:
    """Return the bytes of a matrix in `kind`. Other threads run meanwhile.

    `importance` has a number for each column: the rounding is chosen to spare those with the largest.
    """
    rows = np.ascontiguousarray(rows, np.float32)
    quantizer = _ggml_quantizer()
    if quantizer is None:
        try:
            return quants.quantize(rows, kind).view(np.uint8)
        except NotImplementedError as error:
            raise BoltvoiceError(f"This system's xllamacpp cannot write {kind.name}. Use Q8_0.") from error
    if importance is not None:
        importance = np.ascontiguousarray(importance, np.float32).reshape(rows.shape[1])
    out = np.empty(quants.quant_shape_to_byte_shape(rows.shape, kind), np.uint8)
    weights = None if importance is None else importance.ctypes.data
    quantizer(kind, rows.ctypes.data, out.ctypes.data, 0, *rows.shape, weights)
    return out


def dequantize(blocks: np.ndarray, kind: Type) -> np.ndarray:
    """Rows of bytes as rows of float32."""
    try:
        return quants.dequantize(blocks, kind)
    except NotImplementedError as error:
        raise InputError(f"Tensors of the type {kind.name} cannot be read. Use another build.") from error


@cache
def wheel_library() -> ctypes.CDLL | None:
    """Return the engine's own binary, which holds all of llama.cpp but exports it on some systems only."""
    package = importlib.util.find_spec("xllamacpp")
    folders = package.submodule_search_locations if package else None
    extension = importlib.machinery.PathFinder.find_spec("xllamacpp", folders or [])
    try:
        return ctypes.CDLL(extension.origin) if extension else None
    except OSError:
        return None


def _is_sensitive(layer: int, layers: int) -> bool:
    """Return whether a layer gets wider types: the first and last eighth, and every third between."""
    return not layers // 8 <= layer < 7 * layers // 8 or (layer - layers // 8) % 3 == 2


@cache
def _ggml_quantizer() -> Callable[..., int] | None:
    function: Any = getattr(wheel_library(), "ggml_quantize_chunk", None)
    if function is None:
        return None
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    # Type, source, destination, first weight, rows, weights a row, importance.
    function.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    function.restype = ctypes.c_size_t
    return cast(Callable[..., int], function)
