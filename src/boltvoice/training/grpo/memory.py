"""About how much memory a recipe takes in one process, from the model's shapes alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from boltvoice.errors import InputError
from boltvoice.models import shapes
from boltvoice.training.grpo.recipe import Recipe

_RUNTIME_BYTES = 1_500_000_000  # torch itself, and what its allocator holds on to.
_GRADIENT_AND_ADAM_BYTES = 12


@dataclass(frozen=True, slots=True)
class Size:
    layers: int
    width: int
    feed_forward: int
    vocabulary: int
    cache_width: int
    """The numbers that all layers together keep for one token."""
    tables: int
    working: int
    """Parameters outside the lookup tables."""

    @classmethod
    def of_bolt(cls) -> Self:
        bolt = shapes.BOLT
        counts = {name: math.prod(shape) for name, shape in shapes.named_shapes(bolt)}
        tables = sum(count for name, count in counts.items() if name.endswith("token_embd"))
        cache = 2 * (bolt.layers - bolt.shared_layers) * bolt.kv_heads * bolt.sliding_head
        sizes = bolt.layers, bolt.width, bolt.feed_forward, bolt.vocabulary
        return cls(*sizes, cache, tables, sum(counts.values()) - tables)

    @classmethod
    def of_config(cls, config: Mapping[str, Any]) -> Self:
        text = config.get("text_config", config)
        try:
            layers, width, inner = text["num_hidden_layers"], text["hidden_size"], text["intermediate_size"]
            heads, vocabulary = text["num_attention_heads"], text["vocab_size"]
        except KeyError as error:
            raise InputError(f"The model's config.json has no {error}. Use Gemma 4 or SmolLM2.") from None
        head, per_layer = text.get("head_dim") or width // heads, text.get("hidden_size_per_layer_input") or 0
        cached = 2 * head * text.get("num_key_value_heads", heads)
        working = layers * width * (2 * heads * head + cached + 3 * inner + 3 * per_layer)
        cache = cached * (layers - text.get("num_kv_shared_layers", 0))
        return cls(
            layers, width, inner, vocabulary, cache, vocabulary * (width + layers * per_layer), working
        )


def estimate(recipe: Recipe, size: Size, prompt_tokens: int, reply_tokens: int) -> dict[str, int]:
    """Bytes, when every reply runs to its cap. FSDP divides the weights and the optimiser among processes."""
    optimiser, rollouts = recipe.optimiser, recipe.rollouts
    number = 2 if optimiser.precision == "bfloat16" else 4
    trained = size.working
    if optimiser.lora:
        trained = optimiser.lora.rank * size.layers * (9 * size.width + 3 * size.feed_forward)

    generated = recipe.prompts_per_step * rollouts.per_prompt
    learnt = min(optimiser.micro_batch, generated)
    sharing = rollouts.per_prompt if rollouts.engine == "tree" else 1
    tokens_a_row = prompt_tokens // sharing + reply_tokens
    a_layer = 7 * size.width + 4 * size.feed_forward
    kept = size.layers * size.width + a_layer if optimiser.gradient_checkpointing else size.layers * a_layer
    # TRL's own head works through the vocabulary in pieces.
    logits = 8 * size.vocabulary * (learnt * reply_tokens if rollouts.engine == "tree" else 1024)
    learning = learnt * tokens_a_row * kept * number + logits
    generating = generated * tokens_a_row * size.cache_width * number * (rollouts.engine != "vllm")

    parts = {
        "weights": (size.tables + size.working) * (number if optimiser.lora else 4),
        "optimiser": trained * _GRADIENT_AND_ADAM_BYTES,
        "activations": max(learning, generating),
        "runtime": _RUNTIME_BYTES,
    }
    return parts | {"total": sum(parts.values())}
