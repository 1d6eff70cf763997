"""Choosing a tensor's type, and turning floats into its blocks with ggml's own arithmetic."""

import ctypes
import importlib.machinery
import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants

from boltvoice.errors import BoltvoiceError

Quantization = Literal["Q4_K_M", "Q8_0"]
Type = GGMLQuantizationType

# What llama.cpp uses where a row is not a whole number of blocks.
_NARROWER = {Type.Q4_K: Type.Q5_0, Type.Q6_K: Type.Q8_0, Type.Q5_0: Type.F32, Type.Q8_0: Type.F32}


def best_quantization() -> Quantization:
    """Q4_K_M needs ggml's quantizer, which the engine's wheel exports on some systems only."""
    return "Q4_K_M" if _ggml_quantizer() else "Q8_0"


def tensor_type(name: str, shape: tuple[int, ...], layers: int, quantization: Quantization) -> Type:
    """The type that llama.cpp's mix gives a tensor of a dense model whose head is tied."""
    if len(shape) == 1:
        return Type.F32
    if quantization == "Q8_0":
        return fit_to_rows(Type.Q8_0, shape)
    match name.split("."):
        case ["token_embd", _]:
            precise = True
        case ["blk", layer, "attn_v" | "ffn_down", _]:
            precise = _is_sensitive(int(layer), layers)
        case _:
            precise = False
    return fit_to_rows(Type.Q6_K if precise else Type.Q4_K, shape)


def fit_to_rows(kind: Type, shape: tuple[int, ...]) -> Type:
    """`kind`, or the nearest type of which a row holds a whole number of blocks."""
    while shape[0] % GGML_QUANT_SIZES[kind][0]:
        kind = _NARROWER[kind]
    return kind


def quantize(rows: np.ndarray, kind: Type) -> np.ndarray:
    """The bytes of a matrix in `kind`. Other threads run meanwhile."""
    rows = np.ascontiguousarray(rows, np.float32)
    quantizer = _ggml_quantizer()
    if quantizer is None:
        try:
            return quants.quantize(rows, kind).view(np.uint8)
        except NotImplementedError as error:
            raise BoltvoiceError(f"This system's xllamacpp cannot write {kind.name}. Use Q8_0.") from error
    out = np.empty(quants.quant_shape_to_byte_shape(rows.shape, kind), np.uint8)
    quantizer(kind, rows.ctypes.data, out.ctypes.data, 0, *rows.shape, None)
    return out


def _is_sensitive(layer: int, layers: int) -> bool:
    """The first and last eighth of the layers, and every third between."""
    return not layers // 8 <= layer < 7 * layers // 8 or (layer - layers // 8) % 3 == 2


@cache
def _ggml_quantizer() -> Callable[..., int] | None:
    package = importlib.util.find_spec("xllamacpp")
    folders = package.submodule_search_locations if package else None
    extension = importlib.machinery.PathFinder.find_spec("xllamacpp", folders or [])
    if extension is None:
        return None
    try:
        function = ctypes.CDLL(extension.origin).ggml_quantize_chunk
    except (OSError, AttributeError):
        return None
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    # Type, source, destination, first weight, rows, weights a row, importance.
    function.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    function.restype = ctypes.c_size_t
    return function
