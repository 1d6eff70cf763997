"""Maps a Hugging Face `config.json` to the GGUF keys and tensors that llama.cpp expects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, ValidationError, model_validator

from boltvoice.errors import InputError
from boltvoice.models import shapes
from boltvoice.models.conversion.checkpoint import read_json
from boltvoice.models.gguf.quantize import Type

_ROPE_FACTORS = "rope_freqs.weight"
_UNROTATED = 1e30
_MOST = 4096

Size = Annotated[int, Field(gt=0, lt=2**31)]
Small = Annotated[int, Field(gt=0, le=_MOST)]


@dataclass(frozen=True, slots=True)
class Architecture:
    name: str
    layers: int
    keys: Mapping[str, Any]
    shapes: Mapping[str, tuple[int, ...]]
    """Each tensor's, in GGUF's order. With a tied head there is no `output.weight`."""
    half: Type
    """The 16-bit type that holds it. F16 is the more exact, but Gemma's activations can overflow it."""
    computed: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Tensors that follow from the config, and are not in the checkpoint."""
    interleaved_head: int = 0
    """The size of a head, if llama.cpp wants the rows of its queries and keys in another order."""


def read_architecture(path: Path) -> Architecture:
    """Return the architecture of a Llama or of a Gemma 4's text model. Raises `InputError` for others."""
    config = read_json(path)
    kind = config.get("model_type")
    advice = "Convert it with llama.cpp's own tools, and give --model the GGUF."
    if config.get("quantization_config"):
        raise InputError(f"{path.parent} is already quantized. Give the folder of its 16-bit weights.")
    try:
        if kind == "llama":
            return _llama(_Llama.model_validate(config))
        if kind in ("gemma4", "gemma4_text"):
            return _gemma(_Gemma.model_validate(config.get("text_config") or config))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the config"
        why = first["msg"].removeprefix("Value error, ")
        raise InputError(
            f"{path} describes a model that is not supported ({where}: {why}). {advice}"
        ) from None
    raise InputError(
        f"{path.parent} has the architecture {kind!r}, and only Llama and Gemma 4 are supported. {advice}"
    )


class _Config(BaseModel):
    """Defaults are those of transformers, which may leave them out of a file."""

    num_hidden_layers: Small
    hidden_size: Size
    intermediate_size: Size
    num_attention_heads: Small
    vocab_size: Size
    rms_norm_eps: PositiveFloat = 1e-6
    attention_bias: Literal[False] = False


class _LlamaRope(BaseModel):
    rope_type: Literal["default", "linear", "llama3"] = "default"
    type: Literal["default", "linear", "llama3"] = "default"
    rope_theta: PositiveFloat | None = None
    factor: PositiveFloat = 1
    low_freq_factor: PositiveFloat = 1
    high_freq_factor: PositiveFloat = 4
    original_max_position_embeddings: Size = 8192

    def divisors(self, base: float, head: int) -> np.ndarray | None:
        """Return what each frequency is divided by."""
        if "llama3" not in (self.rope_type, self.type):
            return np.full(head // 2, self.factor) if "linear" in (self.rope_type, self.type) else None
        turns = self.original_max_position_embeddings / (2 * np.pi * base ** (np.arange(0, head, 2) / head))
        kept = np.interp(turns, (self.low_freq_factor, self.high_freq_factor), (0, 1))
        return np.asarray(1 / (kept + (1 - kept) / self.factor))


class _Llama(_Config):
    num_key_value_heads: Small | None = None
    head_dim: Small | None = None
    max_position_embeddings: Size = 2048
    tie_word_embeddings: bool = False
    hidden_act: Literal["silu"] = "silu"
    mlp_bias: Literal[False] = False
    rope_parameters: _LlamaRope | None = None
    # Before transformers 5.
    rope_scaling: _LlamaRope | None = None
    rope_theta: PositiveFloat = 10_000.0

    @property
    def head(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @model_validator(mode="after")
    def _rotates_in_pairs(self) -> Self:
        if self.head % 2 or not 0 < self.head <= _MOST:
            raise ValueError(f"a head cannot have {self.head} dimensions")
        return self


def _llama(config: _Llama) -> Architecture:
    width, heads = config.hidden_size, config.num_attention_heads
    head, kv_heads = config.head, config.num_key_value_heads or heads
    rope = config.rope_scaling or config.rope_parameters or _LlamaRope()
    base = rope.rope_theta or config.rope_theta
    keys = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": width,
        "feed_forward_length": config.intermediate_size,
        "vocab_size": config.vocab_size,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.dimension_count": head,
        "rope.freq_base": base,
    }
    if head * heads != width:
        keys |= {"attention.key_length": head, "attention.value_length": head}
    dense = shapes.DenseShapes(
        config.num_hidden_layers, width, config.intermediate_size, heads, kv_heads, head
    )
    tables = ["token_embd.weight"] if config.tie_word_embeddings else ["token_embd.weight", "output.weight"]
    named = dict.fromkeys(tables, (width, config.vocab_size)) | {"output_norm.weight": (width,)}
    divisors = rope.divisors(base, head)
    return Architecture(
        "llama",
        dense.layers,
        {f"llama.{key}": value for key, value in keys.items()},
        dense.blocks() | named,
        Type.F16,
        {} if divisors is None else {_ROPE_FACTORS: divisors},
        interleaved_head=head,
    )


class _SlidingRope(BaseModel):
    rope_type: Literal["default"] = "default"
    rope_theta: PositiveFloat = 1e4


class _GlobalRope(BaseModel):
    rope_type: Literal["proportional"] = "proportional"
    rope_theta: PositiveFloat = 1e6
    partial_rotary_factor: Annotated[float, Field(gt=0, le=1)] = 1
    factor: PositiveFloat = 1


class _GemmaRope(BaseModel):
    sliding_attention: _SlidingRope = _SlidingRope()
    full_attention: _GlobalRope = _GlobalRope(partial_rotary_factor=0.25)


class _GlobalLayer(BaseModel, extra="forbid"):
    head_dim: Small


class _Gemma(_Config):
    vocab_size: Size = 262_144
    num_attention_heads: Small = 8
    num_key_value_heads: Small = 4
    head_dim: Small = 256
    global_head_dim: Small = 512
    per_layer_config: dict[int, _GlobalLayer] | None = None
    """Where transformers 5 saves `global_head_dim`."""
    layer_types: list[Literal["sliding_attention", "full_attention"]] | None = None
    sliding_window: Size = 512
    num_kv_shared_layers: Annotated[int, Field(ge=0)] = 0
    hidden_size_per_layer_input: Size = 256
    max_position_embeddings: Size = 131_072
    final_logit_softcapping: PositiveFloat | None = None
    rope_parameters: _GemmaRope | None = None
    use_double_wide_mlp: bool = False
    tie_word_embeddings: bool = True
    hidden_activation: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"
    use_bidirectional_attention: Literal["vision"] | None = None
    enable_moe_block: Literal[False] = False
    attention_k_eq_v: Literal[False] = False

    @property
    def sliding(self) -> list[bool]:
        """transformers makes the last layer global, whatever the file says."""
        usual = [(layer + 1) % 6 != 0 for layer in range(self.num_hidden_layers)]
        return [*([kind == "sliding_attention" for kind in self.layer_types or ()] or usual)[:-1], False]

    @property
    def global_head(self) -> int:
        if self.per_layer_config is None:
            return self.global_head_dim
        return max((layer.head_dim for layer in self.per_layer_config.values()), default=self.head_dim)

    @model_validator(mode="after")
    def _runs_in_llama_cpp(self) -> Self:
        sliding, with_cache = self.sliding, self.num_hidden_layers - self.num_kv_shared_layers
        every = sliding.index(False) + 1
        if sliding[:-1] != [(layer + 1) % every != 0 for layer in range(self.num_hidden_layers - 1)]:
            raise ValueError("layer_types must name every layer, with the global ones evenly spaced")
        if with_cache < 2 or (
            self.num_kv_shared_layers and sliding[with_cache - 2 : with_cache] != [True, False]
        ):
            raise ValueError("the layers with a cache of their own must end with a sliding and a global one")
        return self


def _gemma(config: _Gemma) -> Architecture:
    model = shapes.Shapes(
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        feed_forward=config.intermediate_size,
        heads=config.num_attention_heads,
        kv_heads=config.num_key_value_heads,
        global_head=config.global_head,
        sliding_head=config.head_dim,
        global_every=config.sliding.index(False) + 1,
        shared_layers=config.num_kv_shared_layers,
        per_layer_width=config.hidden_size_per_layer_input,
        vocabulary=config.vocab_size,
        window=config.sliding_window,
        doubles_shared=config.use_double_wide_mlp,
    )
    rope = config.rope_parameters or _GemmaRope()
    own = {
        "context_length": config.max_position_embeddings,
        "final_logit_softcapping": config.final_logit_softcapping or 0.0,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.freq_base": rope.full_attention.rope_theta,
        "rope.freq_base_swa": rope.sliding_attention.rope_theta,
    }
    keys = shapes.model_metadata(model) | {f"gemma4.{key}": value for key, value in own.items()}
    named = {f"{stem}.weight": shape for stem, shape in shapes.named_shapes(model)}
    if not config.tie_word_embeddings:
        named["output.weight"] = named["token_embd.weight"]
    divisors = np.full(model.global_head // 2, _UNROTATED)
    divisors[: int(rope.full_attention.partial_rotary_factor * model.global_head // 2)] = (
        rope.full_attention.factor
    )
    return Architecture("gemma4", model.layers, keys, named, Type.BF16, {_ROPE_FACTORS: divisors})
