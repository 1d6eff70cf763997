"""Writes Whisper's encoder and decoder as ONNX graphs with 8-bit weights.

Both take a bias for each frame of sound, added to its attention scores, so that one frame can stand for many.
The decoder reads any number of tokens in one pass.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

from boltvoice.speech.audio import Samples

Tensor = Callable[[str], Samples]

_HEAD = 64
_BLOCK = 128


def write_encoder(tensor: Tensor, layers: int, decoder_layers: int, path: Path) -> None:
    """Write the graph from a spectrogram to each decoder layer's cross-attention keys and values."""
    graph = _Graph(tensor, _many_rows)
    x = "mel"
    for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        weights = graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias")
        x = graph.op("Gelu", graph.op("Conv", x, *weights, pads=[1, 1], strides=[stride]))
    x = graph.op("Transpose", graph.op("Squeeze", x, graph.constant([0])))
    places = graph.op("Gather", graph.weight("encoder.embed_positions.weight"), "positions")
    x = graph.op("Add", graph.op("Gather", x, "rows"), places)
    for layer in (f"encoder.layers.{index}" for index in range(layers)):
        normed = graph.norm(x, f"{layer}.self_attn_layer_norm")
        keys, values = graph.keys_and_values(normed, f"{layer}.self_attn")
        x = graph.op("Add", x, graph.attention(normed, keys, values, "bias", f"{layer}.self_attn"))
        x = graph.feed_forward(x, layer)
    x = graph.norm(x, "encoder.layer_norm")
    outputs = {}
    for index in range(decoder_layers):
        pair = graph.keys_and_values(x, f"decoder.layers.{index}.encoder_attn")
        outputs[f"sound_keys_{index}"], outputs[f"sound_values_{index}"] = pair
    graph.save(path, ["mel", "bias"], ["rows", "positions"], outputs)


def write_decoder(tensor: Tensor, layers: int, path: Path) -> None:
    """Write the graph from new tokens' embeddings to the `wanted` logits and the longer KV cache."""
    graph = _Graph(tensor, _few_rows)
    places = graph.op("Gather", graph.weight("decoder.embed_positions.weight"), "positions")
    x = graph.op("Add", "embeddings", places)
    inputs, cache = ["embeddings", "mask", "bias"], {}
    for index in range(layers):
        layer = f"decoder.layers.{index}"
        past = f"keys_{index}", f"values_{index}"
        sound = f"sound_keys_{index}", f"sound_values_{index}"
        inputs += [*past, *sound]
        normed = graph.norm(x, f"{layer}.self_attn_layer_norm")
        keys, values = graph.keys_and_values(normed, f"{layer}.self_attn")
        keys = cache[f"new_{past[0]}"] = graph.op("Concat", past[0], keys, axis=1)
        values = cache[f"new_{past[1]}"] = graph.op("Concat", past[1], values, axis=1)
        x = graph.op("Add", x, graph.attention(normed, keys, values, "mask", f"{layer}.self_attn"))
        normed = graph.norm(x, f"{layer}.encoder_attn_layer_norm")
        x = graph.op("Add", x, graph.attention(normed, *sound, "bias", f"{layer}.encoder_attn"))
        x = graph.feed_forward(x, layer)
    x = graph.norm(graph.op("Gather", x, "wanted"), "decoder.layer_norm")
    logits = graph.linear(x, "decoder.embed_tokens", biased=False)
    graph.save(path, inputs, ["positions", "wanted"], {"logits": logits, **cache})


class _Graph:
    """Collects nodes. Each method returns the name of the value that it computes."""

    def __init__(self, tensor: Tensor, product: Callable[["_Graph", str, Samples, str], str]) -> None:
        self._tensor, self._product = tensor, product
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = np.array(value, dtype=np.int64) if isinstance(value, list) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def weight(self, name: str) -> str:
        return self.constant(self._tensor(name))

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def linear(self, x: str, name: str, *, biased: bool = True) -> str:
        y = self._product(self, x, self._tensor(f"{name}.weight"), name)
        return self.op("Add", y, self.weight(f"{name}.bias")) if biased else y

    def keys_and_values(self, x: str, name: str) -> tuple[str, str]:
        keys = self.linear(x, f"{name}.k_proj", biased=False)
        return self._heads(keys), self._heads(self.linear(x, f"{name}.v_proj"))

    def attention(self, x: str, keys: str, values: str, bias: str, name: str) -> str:
        queries = self._heads(self.linear(x, f"{name}.q_proj"))
        scores = self.op("FusedMatMul", queries, keys, domain="com.microsoft", transB=1, alpha=_HEAD**-0.5)
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scores, bias)), values)
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[1, 0, 2]), self.constant([0, -1]))
        return self.linear(joined, f"{name}.out_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        hidden = self.op("Gelu", self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1"))
        return self.op("Add", x, self.linear(hidden, f"{layer}.fc2"))

    def _heads(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, self.constant([0, -1, _HEAD])), perm=[1, 0, 2])

    def save(
        self, path: Path, floats: Sequence[str], integers: Sequence[str], outputs: dict[str, str]
    ) -> None:
        def declared(names: Sequence[str], kind: int) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(name, kind, None) for name in names]

        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            path.stem,
            declared(floats, TensorProto.FLOAT) + declared(integers, TensorProto.INT64),
            declared(list(outputs), TensorProto.FLOAT),
            self._constants,
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=10)
        onnx.save(model, str(path), save_as_external_data=True, location=f"{path.stem}.weights")


def _many_rows(graph: _Graph, x: str, weight: Samples, name: str) -> str:
    """The encoder's matrix product. It is quickest on many rows, but rounds all of `x` on one scale."""
    if name.endswith("fc2"):  # Its input has a few huge values, beside which the rest would round to nothing.
        return graph.op("MatMul", x, graph.constant(np.ascontiguousarray(weight.T)))
    quantized, scales = _bytes(weight)
    constants = np.ascontiguousarray(quantized.T), scales, np.full(len(scales), 128, dtype=np.uint8)
    return graph.op("DynamicQuantizeMatMul", x, *map(graph.constant, constants), domain="com.microsoft")


def _few_rows(graph: _Graph, x: str, weight: Samples, _name: str) -> str:
    """The decoder's. It rounds each row by itself, so a wrong guess cannot disturb the tokens before it."""
    rows, columns = weight.shape
    constants = map(graph.constant, _bytes(weight.reshape(rows, -1, _BLOCK)))
    shape = {"K": columns, "N": rows, "bits": 8, "block_size": _BLOCK}
    return graph.op("MatMulNBits", x, *constants, domain="com.microsoft", accuracy_level=4, **shape)


def _bytes(weight: Samples) -> tuple[npt.NDArray[np.uint8], Samples]:
    """Quantize to unsigned bytes with a scale for each block of the last axis.

    Signed ones saturate on AVX2.
    """
    scales = np.maximum(np.abs(weight).max(axis=-1), 1e-12) / np.float32(127)
    return (np.rint(weight / scales[..., None]) + 128).astype(np.uint8), scales
