"""Choosing each tensor's type: a mix such as Q4_K_M, narrowed further if the file must meet a size."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gguf import GGML_QUANT_SIZES

from boltvoice.models.gguf.header import Tensor
from boltvoice.models.gguf.quantize import Mix, Type, fit_to_rows, tensor_type
from boltvoice.models.memory.footprint import EMBEDDINGS, HEAD, PER_LAYER_TABLE

_TABLES = PER_LAYER_TABLE, EMBEDDINGS

# What gives way, in order. A table that is only looked up goes first: an error there touches one token. The
# head's touches every logit, and the working weights' add up through the layers.
_LADDER = (
    ("lookup", Type.Q6_K),
    ("head", Type.Q6_K),
    ("lookup", Type.Q5_K),
    ("head", Type.Q5_K),
    ("working", Type.Q6_K),
    ("lookup", Type.Q4_K),
    ("head", Type.Q4_K),
    ("lookup", Type.Q3_K),
    ("working", Type.Q5_K),
    ("working", Type.Q4_K),
    ("lookup", Type.Q2_K),
    ("head", Type.Q3_K),
    ("working", Type.Q3_K),
    ("head", Type.Q2_K),
    ("working", Type.Q2_K),
)
_MIX_OF = {
    Type.Q2_K: "Q2_K",
    Type.Q3_K: "Q3_K_M",
    Type.Q4_0: "Q4_0",
    Type.Q4_K: "Q4_K_M",
    Type.Q5_0: "Q4_K_M",
    Type.Q5_K: "Q5_K_M",
    Type.Q5_1: "Q5_K_M",
    Type.Q6_K: "Q6_K",
}


def apply_mix(tensors: Sequence[Tensor], layers: int, mix: Mix, tables: Type | None = None) -> list[Tensor]:
    """Return the tensors in a mix's types. None is widened, which would cost bytes and bring nothing back.

    Unless `tables` says otherwise, a model with a per-layer table keeps both in Q8_0, as NVIDIA's file does.
    """
    if tables is None and any(tensor.name == PER_LAYER_TABLE for tensor in tensors):
        tables = Type.Q8_0

    def choose(tensor: Tensor) -> Tensor:
        if tables is not None and tensor.name in _TABLES:
            return _at_most(tensor, tables)
        if is_working(tensor) or tensor.name in (EMBEDDINGS, HEAD):
            return _at_most(tensor, tensor_type(tensor.name, tensor.shape, layers, mix))
        return tensor

    return list(map(choose, tensors))


def shrink(tensors: Sequence[Tensor], excess: int, *, spare_tables: bool = False) -> list[Tensor]:
    """The tensors, at least `excess` bytes smaller if that is possible, and otherwise as small as they go."""
    chosen = {tensor.name: tensor for tensor in tensors}
    for name, kind in _steps(tensors):
        if excess <= 0:
            break
        if not (spare_tables and name in _TABLES):
            before, chosen[name] = chosen[name], _at_most(chosen[name], kind)
            excess -= before.size - chosen[name].size
    return list(chosen.values())


def mix_name(tensors: Sequence[Tensor], layers: int, asked: Mix) -> str:
    """What to call the result: the mix that was asked for, unless most working weights are narrower."""
    weights: Counter[str] = Counter()
    for tensor in filter(is_working, tensors):
        as_asked = tensor.type == tensor_type(tensor.name, tensor.shape, layers, asked)
        weights[asked if as_asked else _MIX_OF.get(tensor.type, asked)] += math.prod(tensor.shape)
    return max(weights, key=weights.__getitem__, default=asked)


def is_working(tensor: Tensor) -> bool:
    """Return whether the tensor is one of a layer's matrices."""
    return len(tensor.shape) == 2 and _layer(tensor) is not None


def uses_importance(tensor: Tensor) -> bool:
    """Return whether an importance matrix affects this type. Q8_0 and the floats ignore one."""
    return is_working(tensor) and _bits(tensor.type) < _bits(Type.Q8_0)


def _steps(tensors: Sequence[Tensor]) -> Iterator[tuple[str, Type]]:
    names = {tensor.name for tensor in tensors}
    head = HEAD if HEAD in names else EMBEDDINGS
    working = {tensor.name: _layer(tensor) or 0 for tensor in filter(is_working, tensors)}
    middle = max(working.values(), default=0) / 2
    groups = {
        "lookup": [name for name in _TABLES if name != head],
        "head": [head],
        # From the middle outwards, and values last, as llama.cpp's own mixes judge what matters most.
        "working": sorted(working, key=lambda name: ("attn_v" in name, abs(working[name] - middle))),
    }
    return ((name, kind) for group, kind in _LADDER for name in groups[group] if name in names)


def _at_most(tensor: Tensor, kind: Type) -> Tensor:
    kind = fit_to_rows(kind, tensor.shape)
    return replace(tensor, type=kind) if _bits(kind) < _bits(tensor.type) else tensor


def _bits(kind: Type) -> float:
    weights, size = GGML_QUANT_SIZES[kind]
    return 8 * size / weights


def _layer(tensor: Tensor) -> int | None:
    match tensor.name.split("."):
        case ["blk", number, _, "weight"] if number.isdecimal() and len(number) < 10:
            return int(number)
    return None
