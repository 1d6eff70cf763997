"""Finding the fastest settings by trying one change at a time."""

import logging
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boltvoice.diagnostics.trial import trial
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.planning import Launch, Planner, drafter_if_served
from boltvoice.errors import EngineError
from boltvoice.models.builds import local_build
from boltvoice.models.memory.estimate import estimate
from boltvoice.models.memory.machine import logical_cores, physical_cores
from boltvoice.models.memory.plan import Wishes, make_plan
from boltvoice.models.memory.tuning import Tuning, store_tuning
from boltvoice.threads import in_thread

logger = logging.getLogger(__name__)

# A turn of a conversation, by which reading and generating are weighed against each other.
_TURN_READ, _TURN_GENERATED = 100, 50
# A smaller gain cannot be told from noise.
_WORTHWHILE = 1.05
_GENERATED = 24
_READ_ON_CPU, _READ_ON_GPU = 128, 2048


@dataclass(frozen=True, slots=True)
class Attempt:
    change: str
    reading: float
    generating: float
    kept: bool = False

    @property
    def turn_seconds(self) -> float:
        return _TURN_READ / self.reading + _TURN_GENERATED / self.generating


@dataclass(frozen=True, slots=True)
class Tuned:
    tuning: Tuning
    attempts: list[Attempt]
    """The first is the untuned plan."""

    @property
    def speedup(self) -> float:
        best = min(attempt.turn_seconds for attempt in self.attempts if attempt.kept)
        return self.attempts[0].turn_seconds / best


Speeds = Callable[[ServerOptions], Awaitable[tuple[float, float] | None]]
"""Tokens a second, reading and generating. None for settings that do not fit or do not run."""


async def tune(launch: Launch, planner: Planner) -> tuple[Tuned, Path]:
    """Measure, and store the winner where later plans find it. Returns where that is."""
    drafter = launch.options.drafter
    if drafter is None and planner.demands.drafter == "auto":
        drafter = await in_thread(drafter_if_served, launch.build)
    drafter_size = local_build(drafter.name, drafter).footprint if drafter else None

    async def speeds(options: ServerOptions) -> tuple[float, float] | None:
        drafts = drafter_size if options.drafter else None
        usage = estimate(launch.build.footprint, options, planner.machine, drafter=drafts)
        if launch.plan.fits and not replace(launch.plan, usage=usage).fits:
            return None
        try:
            return await _speeds(options)
        except EngineError as error:
            logger.info("  That does not run here: %s", error)
            return None

    # What was stored is forgotten first, or a setting could never lose its place.
    untuned = make_plan(launch.build.footprint, planner.machine, Wishes(launch.options.context)).setup
    start = replace(
        launch.options,
        threads=physical_cores(),
        loading=untuned.loading,
        batch=untuned.batch,
        flash_attention=untuned.flash_attention,
        cache_type=untuned.cache_type,
        drafter=None,
    )
    tuned = await search(start, drafter, speeds)
    return tuned, store_tuning(planner.identity(launch.build), tuned.tuning)


async def search(start: ServerOptions, drafter: Path | None, speeds: Speeds) -> Tuned:
    """Keep each change that makes a turn clearly faster. Only a change that won is in the result."""
    attempts: list[Attempt] = []

    async def attempt(change: str, options: ServerOptions) -> Attempt | None:
        logger.info("Trying %s.", change)
        measured = await speeds(options)
        return Attempt(change, *measured) if measured else None

    best, options, tuning = await attempt("the plan as it is", start), start, Tuning()
    if best is None:
        raise EngineError("The model does not run with the planned settings. See `boltvoice doctor`.")
    attempts.append(replace(best, kept=True))
    for name, change in _changes(start):
        if tried := await attempt(name, replace(options, **change)):
            won = best.turn_seconds / tried.turn_seconds > _WORTHWHILE
            attempts.append(replace(tried, kept=won))
            if won:
                best, options, tuning = tried, replace(options, **change), replace(tuning, **change)
    if drafter and (tried := await attempt("the drafter", replace(options, drafter=drafter))):
        tuning = replace(tuning, drafter_speedup=round(best.turn_seconds / tried.turn_seconds, 3))
        attempts.append(replace(tried, kept=tried.turn_seconds < best.turn_seconds))
    return Tuned(tuning, attempts)


def _changes(start: ServerOptions) -> Iterator[tuple[str, dict[str, Any]]]:
    if start.gpu_layers == 0:
        if start.loading == "copied":
            yield "weights: mapped", {"loading": "mapped"}
        # Some cores are slow ones, and memory may be saturated before every core is busy.
        counts = {start.threads // 2, start.threads * 3 // 4, logical_cores()} - {0, start.threads}
        yield from ((f"threads: {count}", {"threads": count}) for count in sorted(counts))
    for batch in (256, 1024, 2048) if start.gpu_layers else (512,):
        if batch != start.batch:
            yield f"batch: {batch}", {"batch": batch}
    # A quantized cache needs flash attention, so each of these two sets both.
    flash = not start.flash_attention
    yield f"flash attention: {'on' if flash else 'off'}", {"flash_attention": flash, "cache_type": "f16"}
    if start.cache_type != "q8_0":
        yield "cache: q8_0", {"flash_attention": True, "cache_type": "q8_0"}


async def _speeds(options: ServerOptions) -> tuple[float, float]:
    length = min(_READ_ON_GPU if options.gpu_layers else _READ_ON_CPU, options.context - 2 * _GENERATED)
    with tempfile.TemporaryDirectory() as folder:
        async with trial(options, Path(folder)) as run:
            timing = await run.time(await run.prompt(length), _GENERATED)
    return timing.reading, timing.generating
