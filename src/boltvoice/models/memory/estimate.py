"""How much RAM and VRAM a model takes with given settings. The sums follow llama.cpp's own allocations."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from boltvoice.models.memory.footprint import Footprint, Layer
from boltvoice.models.memory.machine import Machine
from boltvoice.models.whisper_sizes import WHISPER_WEIGHTS, checked_whisper

Loading = Literal["copied", "mapped"]
CacheType = Literal["f16", "q8_0"]

CHECKPOINTS = 4
DRAFTED_TOKENS = 7
GUESSED_TOKENS = 15
"""The longest of our own drafts, which come with the kernels."""

_BYTES_A_VALUE = {"f16": 2, "q8_0": 34 / 32}
_FLOAT = 4
_CELL_BLOCK = 256
# What the system may map around one row of a table that is read from the disk.
_BYTES_AROUND_A_ROW = 2**16

# These do not follow from shapes. docs/run/memory.md says where each comes from.
_ENGINE_BYTES = 36 * 10**6
_ENGINE_BYTES_A_STRING = 210
_OWN_BYTES = 75 * 10**6
_OWN_BYTES_A_STRING = 30
_SPEECH_BYTES = 220 * 10**6
_WHISPER_BYTES_A_WEIGHT = 1.5
_GPU_RUNTIME_BYTES = 300 * 10**6


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """The settings of llama.cpp that change its memory."""

    context: int
    """Tokens for each slot."""
    slots: int = 1
    loading: Loading = field(default="copied", repr=False)
    """`copied` reads the weights in, in the CPU's fastest layout. `mapped` uses the file in place."""
    whole_cache: bool = True
    """Whether sliding-window layers keep every token, so that any rewind is free. Otherwise they take less
    memory, and llama.cpp rewinds to a checkpoint: a few tokens read again, and an extra pass each time."""
    batch: int = 512
    cache_type: CacheType = "f16"
    flash_attention: bool = True
    """True leaves it to llama.cpp, which uses it wherever the device can."""
    gpu_layers: int = field(default=0, repr=False)
    """Counted from the output head, which is one, backward."""
    kernels: str | None = field(default=None, repr=False)
    """The variant of our CPU kernels. They read the weights as the file has them, so it is `mapped`."""


@dataclass(frozen=True, slots=True)
class Share:
    ram: int = 0
    vram: int = 0

    def __add__(self, other: "Share") -> "Share":
        return Share(self.ram + other.ram, self.vram + other.vram)

    @property
    def both(self) -> int:
        return self.ram + self.vram


@dataclass(frozen=True, slots=True)
class Usage:
    """The peak, by part. Memory that a GPU shares with the system is under `vram` only."""

    tables: Share
    working: Share
    cache: Share
    rewinds: Share
    """What sliding layers keep beyond their window: every token, or room for a batch and checkpoints."""
    buffers: Share
    drafter: Share
    speech: Share
    engine: Share
    own: Share

    @property
    def model(self) -> Share:
        """What llama.cpp's process takes without a drafter."""
        return self.tables + self.working + self.cache + self.rewinds + self.buffers + self.engine

    @property
    def total(self) -> Share:
        return self.model + self.drafter + self.speech + self.own


def estimate(
    model: Footprint,
    setup: Setup,
    machine: Machine,
    *,
    whisper: str | None = None,
    drafter: Footprint | None = None,
) -> Usage:
    """`whisper` is the size of the recogniser, if the agent listens and speaks."""
    on_gpu = setup.gpu_layers > 0
    split = min(len(model.layers) + 1 - setup.gpu_layers, len(model.layers))
    in_ram, in_vram = model.layers[:split], model.layers[split:]
    working = Share(*(sum(layer.weights for layer in layers) for layers in (in_ram, in_vram)))
    kept, extra, checkpoints = map(
        Share, _cache(in_ram, model.window, setup), _cache(in_vram, model.window, setup)
    )
    runtime = _gpu_runtime(machine) if on_gpu else Share()
    return Usage(
        _tables(model, setup, machine),
        working + _placed(model.own_head, on_gpu),
        kept,
        extra + Share(checkpoints.both),
        _buffers(model, setup),
        _drafter(drafter, model, setup) if drafter else Share(),
        _speech(whisper, machine) if whisper else Share(),
        engine=Share(_ENGINE_BYTES + _ENGINE_BYTES_A_STRING * _strings(model)) + runtime,
        own=Share(_OWN_BYTES + _OWN_BYTES_A_STRING * _strings(model)),
    )


def _placed(size: float, on_gpu: bool) -> Share:
    return Share(vram=int(size)) if on_gpu else Share(int(size))


def _strings(model: Footprint) -> int:
    return model.vocabulary + model.merges


def _cells(tokens: int) -> int:
    return tokens + -tokens % _CELL_BLOCK


def _sliding_cells(window: int, setup: Setup) -> int:
    return _cells(setup.context if setup.whole_cache else min(setup.context, window + setup.batch))


def _cache(layers: Sequence[Layer], window: int, setup: Setup) -> tuple[int, int, int]:
    """The bytes that attention needs, those that are allocated beyond them, and those of checkpoints."""
    a_value = _BYTES_A_VALUE[setup.cache_type] * setup.slots
    whole = int(a_value * sum(layer.cached_values for layer in layers if not layer.sliding))
    sliding = int(a_value * sum(layer.cached_values for layer in layers if layer.sliding))
    state = _FLOAT * setup.slots * sum(layer.state_values for layer in layers)
    windows = sliding * min(window, setup.context)
    return (
        whole * _cells(setup.context) + windows + state,
        sliding * _sliding_cells(window, setup) - windows,
        0 if setup.whole_cache else (windows + state) * CHECKPOINTS,
    )


def _tables(model: Footprint, setup: Setup, machine: Machine) -> Share:
    """The per-layer table stays on disk. The embeddings are read in full only as the output head."""
    rows = Share(min(model.per_layer_table, setup.batch * _BYTES_AROUND_A_ROW))
    if model.own_head:
        return rows + Share(model.embeddings)
    head = _placed(model.embeddings, setup.gpu_layers > 0)
    # The head is a second copy on a GPU, where ARM repacks it, and wherever llama.cpp copies a Gemma 4.
    twice = setup.loading == "copied" and (head.vram > 0 or machine.arm or model.architecture == "gemma4")
    return rows + head + Share(model.embeddings if twice else 0)


def _buffers(model: Footprint, setup: Setup) -> Share:
    """The activations of one batch that are alive at once, the attention masks, and the logits."""
    per_layer = model.per_layer_width * len(model.layers)
    cells = _cells(setup.context) + (_sliding_cells(model.window, setup) if model.window else 0)
    attention = cells // 2 if setup.flash_attention else cells + model.heads * setup.context
    compute = _FLOAT * setup.batch * (3 * model.feed_forward + 2 * per_layer + 5 * model.width + attention)
    logits = Share(_FLOAT * 4 * model.vocabulary * setup.slots)  # With the sampler's three values a token.
    if setup.kernels:
        logits += Share(_FLOAT * GUESSED_TOKENS * model.vocabulary * (setup.slots + 1))
    if setup.gpu_layers == 0:
        return logits + Share(compute)
    inputs = _FLOAT * setup.batch * (per_layer + model.width + cells // 2)
    return logits + Share(inputs if setup.gpu_layers > len(model.layers) else compute, compute)


def _drafter(drafter: Footprint, model: Footprint, setup: Setup) -> Share:
    on_gpu = setup.gpu_layers > 0
    kept, extra, checkpoints = _cache(drafter.layers, drafter.window, setup)
    share = _buffers(drafter, setup) + _placed(drafter.size + kept + extra, on_gpu) + Share(checkpoints)
    # It is fed a tapped layer of the model for each of its own, and both give logits for a whole block.
    tapped = _FLOAT * setup.batch * model.width * len(drafter.layers)
    logits = 2 * _FLOAT * model.vocabulary * (DRAFTED_TOKENS + 1) * setup.slots
    return share + _placed(2 * tapped, on_gpu) + Share(logits + _ENGINE_BYTES_A_STRING * _strings(drafter))


def _speech(whisper: str, machine: Machine) -> Share:
    weights = int(WHISPER_WEIGHTS[checked_whisper(whisper)] * _WHISPER_BYTES_A_WEIGHT)
    if machine.gpu and machine.gpu.kind == "nvidia" and machine.gpu.free:
        return Share(_SPEECH_BYTES + _GPU_RUNTIME_BYTES, weights + _GPU_RUNTIME_BYTES)
    return Share(_SPEECH_BYTES + weights)


def _gpu_runtime(machine: Machine) -> Share:
    """A driver's libraries in RAM, and its context on a card that has memory of its own."""
    if machine.gpu and machine.gpu.shares_ram:
        return Share(0 if machine.gpu.kind == "apple" else _GPU_RUNTIME_BYTES)
    return Share(_GPU_RUNTIME_BYTES, _GPU_RUNTIME_BYTES)
