"""Bolt's shapes, and the metadata and tensors of a Gemma 4 text model that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltvoice.models.gguf.header import Tensor
from boltvoice.models.gguf.quantize import Type, fit_to_rows, tensor_type


@dataclass(frozen=True, slots=True)
class Shapes:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    global_head: int
    sliding_head: int
    global_every: int
    shared_layers: int
    """How many of the last layers read an earlier layer's cache, and keep none."""
    per_layer_width: int
    vocabulary: int = 262_144
    window: int = 512
    doubles_shared: bool = False
    """Whether the layers that keep no cache have twice the feed-forward width, as E2B's do."""

    def is_sliding(self, layer: int) -> bool:
        return (layer + 1) % self.global_every != 0 and layer != self.layers - 1

    def feed_forward_of(self, layer: int) -> int:
        return self.feed_forward * (
            2 if self.doubles_shared and layer >= self.layers - self.shared_layers else 1
        )


BOLT = Shapes(
    layers=42,
    width=2560,
    feed_forward=10_240,
    heads=8,
    kv_heads=2,
    global_head=512,
    sliding_head=256,
    global_every=6,
    shared_layers=18,
    per_layer_width=256,
)


def model_metadata(shapes: Shapes) -> dict[str, Any]:
    keys = {
        "block_count": shapes.layers,
        "context_length": 131_072,
        "embedding_length": shapes.width,
        "embedding_length_per_layer_input": shapes.per_layer_width,
        "feed_forward_length": shapes.feed_forward,
        "final_logit_softcapping": 30.0,
        "attention.head_count": shapes.heads,
        "attention.head_count_kv": shapes.kv_heads,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "attention.shared_kv_layers": shapes.shared_layers,
        "attention.sliding_window": shapes.window,
        "attention.sliding_window_pattern": np.array([shapes.is_sliding(n) for n in range(shapes.layers)]),
        "rope.freq_base": 1e6,
        "rope.freq_base_swa": 1e4,
    }
    if shapes.doubles_shared:
        keys["feed_forward_length"] = np.array(
            list(map(shapes.feed_forward_of, range(shapes.layers))), np.int32
        )
    for key in ("attention.key_length", "attention.value_length", "rope.dimension_count"):
        keys |= {key: shapes.global_head, f"{key}_swa": shapes.sliding_head}
    return {"general.architecture": "gemma4"} | {f"gemma4.{key}": value for key, value in keys.items()}


def model_tensors(shapes: Shapes) -> list[Tensor]:
    """Return the tensors, with the types that they have in NVIDIA's Q4_K_M file."""
    own_types = {
        "token_embd": Type.Q8_0,
        "per_layer_token_embd": Type.Q8_0,
        "per_layer_model_proj": Type.BF16,
    }
    tensors = []
    for stem, shape in named_shapes(shapes):
        name = f"{stem}.weight"
        kind = own_types.get(stem) or tensor_type(name, shape, shapes.layers, "Q4_K_M")
        tensors.append(Tensor(name, shape, fit_to_rows(kind, shape)))
    return tensors


def named_shapes(shapes: Shapes) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, per_layer = shapes.width, shapes.per_layer_width
    yield "token_embd", (width, shapes.vocabulary)
    yield "per_layer_token_embd", (per_layer * shapes.layers, shapes.vocabulary)
    yield "per_layer_model_proj", (width, per_layer * shapes.layers)
    yield "per_layer_proj_norm", (per_layer,)
    yield "output_norm", (width,)
    yield "rope_freqs", (shapes.global_head // 2,)
    norms = ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm", "post_norm")
    for layer in range(shapes.layers):
        head = shapes.sliding_head if shapes.is_sliding(layer) else shapes.global_head
        block: dict[str, tuple[int, ...]] = {
            "attn_q": (width, shapes.heads * head),
            "attn_k": (width, shapes.kv_heads * head),
            "attn_v": (width, shapes.kv_heads * head),
            "attn_output": (shapes.heads * head, width),
            "attn_q_norm": (head,),
            "attn_k_norm": (head,),
            "ffn_gate": (width, shapes.feed_forward_of(layer)),
            "ffn_up": (width, shapes.feed_forward_of(layer)),
            "ffn_down": (shapes.feed_forward_of(layer), width),
            "inp_gate": (width, per_layer),
            "proj": (per_layer, width),
            "layer_output_scale": (1,),
        } | dict.fromkeys(norms, (width,))
        yield from ((f"blk.{layer}.{name}", shape) for name, shape in block.items())


@dataclass(frozen=True, slots=True)
class DenseShapes:
    """A model whose layers are all alike, as SmolLM2's and the drafter's are."""

    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int

    def keys(self, architecture: str, more: dict[str, Any]) -> dict[str, Any]:
        keys = {
            "block_count": self.layers,
            "embedding_length": self.width,
            "feed_forward_length": self.feed_forward,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.key_length": self.head_size,
            "attention.value_length": self.head_size,
        }
        named = {f"{architecture}.{key}": value for key, value in (keys | more).items()}
        return {"general.architecture": architecture} | named

    def blocks(self, *head_norms: str) -> dict[str, tuple[int, ...]]:
        width, queries, keys = self.width, self.heads * self.head_size, self.kv_heads * self.head_size
        block: dict[str, tuple[int, ...]] = {
            "attn_norm": (width,),
            "attn_q": (width, queries),
            "attn_k": (width, keys),
            "attn_v": (width, keys),
            "attn_output": (queries, width),
            "ffn_norm": (width,),
            "ffn_gate": (width, self.feed_forward),
            "ffn_up": (width, self.feed_forward),
            "ffn_down": (self.feed_forward, width),
        } | dict.fromkeys(head_norms, (self.head_size,))
        return {f"blk.{n}.{name}.weight": shape for n in range(self.layers) for name, shape in block.items()}


@dataclass(frozen=True, slots=True)
class DrafterShapes:
    dense: DenseShapes
    taps: tuple[int, ...]
    """The layers of the model whose output the drafter reads."""


BOLT_DRAFTER = DrafterShapes(DenseShapes(5, BOLT.width, 5120, 32, 8, 128), taps=(5, 11, 17, 23, 35))


def drafter_metadata(shapes: DrafterShapes) -> dict[str, Any]:
    more = {
        "context_length": 131_072,
        "block_size": 8,
        # GGUF names the layer that takes an output as its input.
        "target_layers": np.array(shapes.taps, np.int32) + 1,
        "embedding_scale": shapes.dense.width**0.5,
        "attention.causal": False,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "attention.sliding_window": 1024,
        "attention.sliding_window_pattern": np.ones(shapes.dense.layers, bool),
        "rope.freq_base": 1e6,
    }
    return shapes.dense.keys("dflash", more)


def drafter_tensors(shapes: DrafterShapes) -> list[Tensor]:
    """It has no embeddings and no head: it borrows the model's."""
    width = shapes.dense.width
    named: dict[str, tuple[int, ...]] = {
        "fc.weight": (width * len(shapes.taps), width),
        "enc.output_norm.weight": (width,),
        "output_norm.weight": (width,),
    }
    named |= shapes.dense.blocks("attn_q_norm", "attn_k_norm")
    return [Tensor(name, shape, Type.BF16 if len(shape) == 2 else Type.F32) for name, shape in named.items()]
