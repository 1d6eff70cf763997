"""The few numbers in a model's header that decide how much memory it takes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import Tensor

EMBEDDINGS, PER_LAYER_TABLE = "token_embd.weight", "per_layer_token_embd.weight"
HEAD = "output.weight"

_MAX_LAYERS = 1024
_MAX_DIMENSION = 2**31
_LAYER = re.compile(r"blk\.(\d{1,9})\.")


@dataclass(frozen=True, slots=True)
class Layer:
    weights: int
    """In bytes."""
    cached_values: int
    """Keys and values for each token. A layer that reads another's cache has none."""
    sliding: bool
    state_values: int = 0
    """What a recurrent layer keeps in place of a cache."""


@dataclass(frozen=True, slots=True)
class Footprint:
    """Sizes of tensors are in bytes."""

    architecture: str
    layers: tuple[Layer, ...]
    embeddings: int
    per_layer_table: int
    own_head: int
    """0 where the embeddings are also the output head."""
    width: int
    feed_forward: int
    per_layer_width: int
    heads: int
    head_size: int
    window: int
    longest_context: int
    vocabulary: int
    merges: int
    experts: int = 0

    @property
    def tables(self) -> int:
        return self.embeddings + self.per_layer_table

    @property
    def working(self) -> int:
        return self.own_head + sum(layer.weights for layer in self.layers)

    @property
    def size(self) -> int:
        return self.tables + self.working

    @property
    def is_recurrent(self) -> bool:
        return any(layer.state_values for layer in self.layers)

    def scaled_to(self, size: int) -> Self:
        """A guess at another build of this model, supposing that all its weights have as many bits."""
        table_weights = self.vocabulary * (self.width + self.per_layer_width * len(self.layers))
        a_weight = size / (table_weights + self.working / _BYTES_A_WORKING_WEIGHT)
        embeddings = int(self.vocabulary * self.width * a_weight)
        share = a_weight / _BYTES_A_WORKING_WEIGHT
        return replace(
            self,
            layers=tuple(replace(layer, weights=int(layer.weights * share)) for layer in self.layers),
            embeddings=embeddings,
            per_layer_table=int(table_weights * a_weight) - embeddings,
        )


# Q4_K_M's mix of 4.5 and 6.6 bits.
_BYTES_A_WORKING_WEIGHT = 4.9 / 8


def footprint(name: str, metadata: Mapping[str, Any], tensors: Sequence[Tensor]) -> Footprint:
    """Summarise a header. One whose sizes are missing or absurd is an `InputError`."""
    if not tensors:
        raise InputError(f"{name} holds no weights. Give the path of a whole GGUF model.")
    keys = _Keys(name, metadata)
    sizes = {tensor.name: tensor.size for tensor in tensors}
    embeddings, table, head = (sizes.pop(key, 0) for key in (EMBEDDINGS, PER_LAYER_TABLE, HEAD))
    width, heads = keys.most("embedding_length"), keys.most("attention.head_count")
    head_size = keys.most("attention.key_length") or width // max(heads, 1)
    tokens, merges = (metadata.get(f"tokenizer.ggml.{key}") for key in ("tokens", "merges"))
    return Footprint(
        keys.architecture,
        _layers(keys, sizes, head_size),
        embeddings,
        table,
        head,
        width,
        keys.most("feed_forward_length"),
        keys.most("embedding_length_per_layer_input"),
        heads,
        head_size,
        window=keys.most("attention.sliding_window"),
        longest_context=keys.most("context_length"),
        vocabulary=len(tokens) if isinstance(tokens, Sized) else 0,
        merges=len(merges) if isinstance(merges, Sized) else 0,
        experts=keys.most("expert_count"),
    )


class _Keys:
    """An architecture's numbers, each of which may be one for all layers or an array."""

    def __init__(self, name: str, metadata: Mapping[str, Any]) -> None:
        self._name, self._metadata = name, metadata
        self.architecture = str(metadata.get("general.architecture", ""))
        self.layer_count = self.most("block_count")
        if not 0 < self.layer_count <= _MAX_LAYERS:
            raise self._refusal(f"it claims {self.layer_count} layers")

    def most(self, key: str) -> int:
        return int(self._numbers(key).max(initial=0))

    def by_layer(self, key: str) -> list[int]:
        return [int(number) for number in np.resize(self._numbers(key), self.layer_count)]

    def sliding(self) -> list[bool]:
        """Where the header gives no pattern, every layer is counted as keeping every token."""
        pattern = self._numbers("attention.sliding_window_pattern")
        if pattern.ndim == 0 and pattern > 1:
            return [(layer + 1) % int(pattern) != 0 for layer in range(self.layer_count)]
        return [bool(flag) for flag in np.resize(pattern, self.layer_count)]

    def _numbers(self, key: str) -> np.ndarray:
        value = self._metadata.get(f"{self.architecture}.{key}", 0)
        numbers = np.asarray(value if isinstance(value, int | np.generic | np.ndarray) else -1)
        if (
            numbers.dtype.kind not in "biu"
            or (numbers < 0).any()
            or (numbers > np.int64(_MAX_DIMENSION)).any()
        ):
            raise self._refusal(f"its {key} is not a possible size")
        return numbers

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self._name} is damaged, or is not a language model: {reason}. Use another file.")


def _layers(keys: _Keys, sizes: Mapping[str, int], head_size: int) -> tuple[Layer, ...]:
    weights: Counter[int] = Counter()
    recurrent = set()
    for name, size in sizes.items():
        match = _LAYER.match(name)
        layer = min(int(match[1]), keys.layer_count - 1) if match else 0
        weights[layer] += size
        if ".ssm_" in name:
            recurrent.add(layer)

    whole = head_size + (keys.most("attention.value_length") or head_size)
    windowed = keys.most("attention.key_length_swa") + keys.most("attention.value_length_swa") or whole
    kv_key = "attention.head_count_kv" if keys.most("attention.head_count_kv") else "attention.head_count"
    with_cache = keys.layer_count - keys.most("attention.shared_kv_layers")
    state = keys.most("ssm.inner_size") * keys.most("ssm.state_size")
    layers = []
    for layer, (kv_heads, sliding) in enumerate(zip(keys.by_layer(kv_key), keys.sliding(), strict=True)):
        has_cache = layer < with_cache and layer not in recurrent
        values = kv_heads * (windowed if sliding else whole) if has_cache else 0
        layers.append(Layer(weights[layer], values, sliding, state if layer in recurrent else 0))
    return tuple(layers)
