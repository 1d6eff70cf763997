"""What to train for a target: the drafter's shape, and how much work goes into it."""

from dataclasses import dataclass, replace

from boltvoice.models.memory.estimate import DRAFTED_TOKENS
from boltvoice.models.shapes import BOLT, BOLT_DRAFTER, DenseShapes, DrafterShapes

NORM_EPSILON, ROPE_BASE = 1e-6, 1e6
CHECKPOINT_BYTES_A_WEIGHT = 12  # The weight and Adam's two averages.

_SMALL_WIDTH = 1024
# The first layer brings the block's first token to the masks. Only a second can look anything up by it.
_FEWEST_LAYERS = 2


@dataclass(frozen=True, slots=True)
class Target:
    """What a drafter must know of the model that it drafts for."""

    layers: int
    width: int
    vocabulary: int
    mask_token: int
    embedding_scale: float = 1.0
    """What the model multiplies a row of its table by. The drafter borrows the table, but not the factor."""
    logit_cap: float | None = None


@dataclass(frozen=True, slots=True)
class Recipe:
    prompts: int = 20_000
    held_out: int = 100
    max_tokens: int = 512
    context: int = 2048
    layers: int = BOLT_DRAFTER.dense.layers
    block: int = DRAFTED_TOKENS + 1
    window: int = 1024
    epochs: int = 6
    batch: int = 4
    """Replies in a step of one process."""
    anchors: int = 128
    """The most blocks that are drawn from a reply each time it comes up."""
    learning_rate: float = 6e-4
    seed: int = 0


def usual_recipe(target: Target) -> Recipe:
    """Return Bolt's recipe, with fewer layers for a narrower target and less work for a small one."""
    bolt = Recipe()
    layers = min(max(round(bolt.layers * target.width / BOLT.width), _FEWEST_LAYERS), bolt.layers)
    if target.width >= _SMALL_WIDTH:
        return replace(bolt, layers=layers)
    return Recipe(
        prompts=600,
        held_out=40,
        max_tokens=96,
        context=1024,
        layers=layers,
        block=4,
        window=8,  # So few replies cannot teach it where to look in a longer one.
        epochs=12,
        batch=4,
        anchors=16,
        learning_rate=1e-3,
    )


def drafter_shapes(target: Target, layers: int) -> DrafterShapes:
    """Bolt's proportions at the target's width."""
    bolt = BOLT_DRAFTER.dense
    head_size = bolt.head_size if target.width >= _SMALL_WIDTH else bolt.head_size // 2
    kv_heads = max(bolt.kv_heads * bolt.head_size * target.width // (bolt.width * head_size), 1)
    heads = kv_heads * bolt.heads // bolt.kv_heads
    feed_forward = bolt.feed_forward * target.width // bolt.width
    return DrafterShapes(
        DenseShapes(layers, target.width, feed_forward, heads, kv_heads, head_size), _taps(target.layers)
    )


def _taps(layers: int) -> tuple[int, ...]:
    """Return evenly spread layers. llama.cpp exposes each layer's input, so the last output cannot be had."""
    if layers == BOLT.layers:
        return BOLT_DRAFTER.taps
    count = len(BOLT_DRAFTER.taps)
    return tuple(sorted({round(n * (layers - 2) / (count - 1)) for n in range(count)}))
