"""The memory plan of a model, for this machine or another, without loading or downloading it."""

from dataclasses import asdict, dataclass, fields, replace

from boltvoice.engine.planning import Demands, Planner, planner_here
from boltvoice.engine.process import GPU_ADVICE, OWN_BUILD
from boltvoice.models.builds import Build, catalog_build, confirmed, find_build
from boltvoice.models.catalog import BOLT_BUILDS
from boltvoice.models.files import format_size
from boltvoice.models.memory.estimate import Usage, estimate
from boltvoice.models.memory.footprint import Footprint
from boltvoice.models.memory.machine import Gpu, Machine, detect
from boltvoice.models.memory.plan import Plan, Wishes, drafter_is_faster, longest_context, make_plan

_BOUNDLESS = Machine(2**62, 2**62, Gpu("a card", 2**62))


@dataclass(frozen=True, slots=True)
class Fit:
    build: Build
    plan: Plan
    """The leanest there is, if none fits."""
    on_a_card: Usage | None
    """Where there is no GPU: the model alone, as it would be with all of it on a card."""
    longest_context: int | None
    drafter: str
    """Whether it is used, and why."""
    advice: list[str]

    @property
    def vram(self) -> int:
        return self.on_a_card.model.vram if self.on_a_card else self.plan.vram

    def as_json(self) -> dict[str, object]:
        plan, usage, model = self.plan, self.plan.usage, self.build.footprint
        return {
            "model": self.build.name,
            "fits": plan.fits,
            "guessed": self.build.is_guess,
            "tables_bytes": model.tables,
            "working_bytes": model.working,
            "kv_bytes": usage.cache.both,
            "rewind_bytes": usage.rewinds.both,
            "ram_bytes": plan.ram,
            "vram_bytes": self.vram,
            "parts": {part.name: asdict(getattr(usage, part.name)) for part in fields(usage)},
            "settings": asdict(plan.setup) | {"drafter": plan.drafts},
            "longest_context": self.longest_context,
            "machine": asdict(plan.machine),
            "advice": self.advice,
        }


def fit(spec: str, demands: Demands) -> Fit:
    """`demands.memory` and `demands.vram` describe a machine, and may exceed what this one has."""
    here, gpu = planner_here(replace(demands, memory=None, vram=None)), detect().gpu
    advice = []
    if gpu and not here.machine.gpu:
        advice.append(
            GPU_ADVICE if gpu.kind == "nvidia" else f"llama.cpp cannot use this GPU yet. {OWN_BUILD}"
        )
    machine = replace(here.machine, gpu=here.machine.gpu or gpu)
    demands = replace(demands, program=here.demands.program)
    planner = Planner(machine.supposing(demands.memory, demands.vram), demands)
    build = confirmed(find_build(spec))
    wishes, plan = planner.wishes(build), planner.plan(build)
    if not plan.fits:
        advice.append(planner.refusal(build, plan))
    elif whole := _wholly_on_gpu(build, plan, planner):
        advice.append(f"Only part of it fits on the GPU. All of --model {whole} would.")

    on_a_card = None
    if planner.machine.gpu is None and demands.vram is None:
        on_a_card = make_plan(build.footprint, _BOUNDLESS, Wishes(plan.setup.context, demands.slots)).usage
    longest = longest_context(build.footprint, planner.machine, wishes)
    return Fit(build, plan, on_a_card, longest, _drafter_verdict(build.footprint, plan, wishes), advice)


def _wholly_on_gpu(build: Build, plan: Plan, planner: Planner) -> str | None:
    layers = len(build.footprint.layers)
    if not build.is_bolt or plan.machine.gpu is None or plan.setup.gpu_layers > layers:
        return None
    plans = ((name, planner.plan(catalog_build(name))) for name in BOLT_BUILDS)
    return next((name for name, each in plans if each.fits and each.setup.gpu_layers > layers), None)


def _drafter_verdict(model: Footprint, plan: Plan, wishes: Wishes) -> str:
    speedup = wishes.tuning.drafter_speedup
    measured = "" if speedup is None else f": measured at {speedup:.2f} times the speed without it"
    if plan.drafts:
        return f"on{measured}"
    if wishes.drafter is None:
        return "off"
    size = format_size(estimate(model, plan.setup, plan.machine, drafter=wishes.drafter).drafter.both)
    if drafter_is_faster(plan.machine, wishes.tuning):
        return f"off: there is no room for its {size}"
    why = measured or ": not known to be faster here (`boltvoice bench --tune` measures it)"
    return f"off{why}, and it would take {size}"
