"""Choosing the fastest settings that fit a machine."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from boltvoice.errors import InputError
from boltvoice.models.memory.estimate import Loading, Setup, Usage, estimate
from boltvoice.models.memory.footprint import Footprint
from boltvoice.models.memory.machine import Machine
from boltvoice.models.memory.tuning import Tuning
from boltvoice.settings import DEFAULT_CONTEXT, limits

_SHORTEST_CONTEXT = 64
# The shortest that the plan chooses by itself: an agent's instructions and a few turns.
_SHORTEST_CHOSEN = 2048
# A GPU needs a large batch to be busy. A CPU does not, and a small one is quicker to interrupt.
_CPU_BATCH, _GPU_BATCH, _LEAN_BATCH = 64, 512, 128
_QUANTIZED_BLOCK = 32
_KERNELS_HEAD_STEP = 64
# A budget is a promise, and an estimate may be a little low.
_USABLE = 0.97


@dataclass(frozen=True, slots=True)
class Wishes:
    context: int | None = None
    """One that is given is never shortened."""
    slots: int = 1
    whisper: str | None = None
    """The recogniser's size, if speech is loaded beside the model."""
    drafter: Footprint | None = None
    needs_drafter: bool = False
    """Otherwise the drafter is used only where it is faster and costs no other setting."""
    tuning: Tuning = field(default_factory=Tuning)


@dataclass(frozen=True, slots=True)
class Plan:
    setup: Setup
    usage: Usage
    machine: Machine
    drafts: bool = False

    @property
    def ram(self) -> int:
        """With the GPU's part, where that is the same memory."""
        total, gpu = self.usage.total, self.machine.gpu
        return total.both if gpu and gpu.shares_ram else total.ram

    @property
    def vram(self) -> int:
        return self.usage.total.vram

    @property
    def ram_needed(self) -> int:
        """The least budget in which this plan is chosen."""
        return int(self.ram / _USABLE) + 1

    @property
    def fits(self) -> bool:
        gpu = self.machine.gpu
        # With no layer there, only Whisper wants the GPU, and it moves to the CPU when it finds no room.
        fits_gpu = not self.setup.gpu_layers or (gpu is not None and self.vram <= gpu.free * _USABLE)
        return fits_gpu and self.ram_needed <= self.machine.free


def make_plan(model: Footprint, machine: Machine, wishes: Wishes) -> Plan:
    """The first plan that fits or, with `fits` false, the one that needs the least RAM."""
    tried = []
    for candidate in _candidates(model, machine, wishes):
        if candidate.fits:
            return candidate
        tried.append(candidate)
    unbounded = replace(machine, free=2**62)
    return min((each for each in tried if replace(each, machine=unbounded).fits), key=lambda each: each.ram)


def longest_context(model: Footprint, machine: Machine, wishes: Wishes) -> int | None:
    """The longest power of two that fits, if a useful one does."""
    context = 1 << _most_context(model).bit_length() - 1
    while context >= _SHORTEST_CHOSEN // 2:
        if make_plan(model, machine, replace(wishes, context=context)).fits:
            return context
        context //= 2
    return None


def checked_context(asked: int, most: int) -> int:
    if not _SHORTEST_CONTEXT <= asked <= most:
        raise InputError(f"--context is {asked:,}. This model takes {_SHORTEST_CONTEXT} to {most:,} tokens.")
    return asked


def drafter_is_faster(machine: Machine, tuning: Tuning) -> bool:
    """By measurement, and without one by what is published: faster on NVIDIA's cards, slower on a CPU."""
    if tuning.drafter_speedup is not None:
        return tuning.drafter_speedup > 1
    return machine.gpu is not None and machine.gpu.kind == "nvidia" and machine.gpu.free > 0


def _candidates(model: Footprint, machine: Machine, wishes: Wishes) -> Iterator[Plan]:
    """From the best to the leanest. Every other saving comes before a layer leaves the GPU."""

    def planned(setup: Setup, drafts: bool = wishes.needs_drafter) -> Plan:
        drafter = wishes.drafter if drafts else None
        usage = estimate(model, setup, machine, whisper=wishes.whisper, drafter=drafter)
        return Plan(setup, usage, machine, drafts)

    contexts = _contexts(model, wishes.context)
    most_layers = len(model.layers) + 1 if machine.gpu and machine.gpu.free else 0
    if wishes.drafter and not wishes.needs_drafter and drafter_is_faster(machine, wishes.tuning):
        yield planned(next(_setups(model, machine, wishes, contexts[0], most_layers)), drafts=True)
    for layers in range(most_layers, -1, -1):
        # A little more of the model on the GPU is not worth the shortest context.
        for context in contexts[:2] if 0 < layers < most_layers else contexts:
            yield from map(planned, _setups(model, machine, wishes, context, layers))


def _setups(model: Footprint, machine: Machine, wishes: Wishes, context: int, layers: int) -> Iterator[Setup]:
    """Each saving is added to those before it, the one that costs the least speed first."""
    tuning = wishes.tuning
    # Our kernels do not multiply by experts, for which llama.cpp's own are best with a repacked copy.
    kernels = None if layers or model.experts else machine.kernels
    attends = kernels and model.head_size % _KERNELS_HEAD_STEP == 0
    # On a CPU, llama.cpp's own flash attention is slow for a few tokens at a time. But without it, a window
    # would save no work.
    flash = bool(layers or attends or model.window) or context > DEFAULT_CONTEXT
    loadings: tuple[Loading, ...] = ("mapped",) if kernels else _loadings(machine, layers, tuning)
    for loading in loadings:
        setup = Setup(
            context=context,
            slots=wishes.slots,
            loading=loading,
            whole_cache=not model.is_recurrent and (context <= DEFAULT_CONTEXT or not model.window),
            batch=tuning.batch or (_GPU_BATCH if layers else _CPU_BATCH),
            cache_type=tuning.cache_type,
            flash_attention=flash if tuning.flash_attention is None else tuning.flash_attention,
            gpu_layers=layers,
            kernels=kernels,
        )
        yield setup
        if model.window:
            yield (setup := replace(setup, whole_cache=False))
        yield (setup := replace(setup, batch=min(setup.batch, _LEAN_BATCH), flash_attention=True))
        if model.head_size % _QUANTIZED_BLOCK == 0:
            yield replace(setup, cache_type="q8_0")


def _loadings(machine: Machine, layers: int, tuning: Tuning) -> tuple[Loading, ...]:
    """Metal computes on the mapped file itself. Any other GPU has its own copy, and needs no mapping."""
    if layers == 0:
        return ("copied", "mapped") if tuning.loading == "copied" else ("mapped",)
    return ("mapped",) if machine.gpu and machine.gpu.kind == "apple" else ("copied",)


def _most_context(model: Footprint) -> int:
    return min(limits().context, model.longest_context or limits().context)


def _contexts(model: Footprint, asked: int | None) -> list[int]:
    most = _most_context(model)
    if asked is None:
        contexts = [min(DEFAULT_CONTEXT, most)]
        while contexts[-1] // 2 >= _SHORTEST_CHOSEN:
            contexts.append(contexts[-1] // 2)
        return contexts
    return [checked_context(asked, most)]
