"""NVIDIA's table of speed and memory, measured on this machine."""

import asyncio
import logging
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from boltvoice.diagnostics.peaks import Peak
from boltvoice.diagnostics.trial import Trial, trial
from boltvoice.engine.client import LlamaClient
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.planning import Launch
from boltvoice.engine.prefixes import PrefixCache
from boltvoice.errors import InputError
from boltvoice.models.files import format_size
from boltvoice.models.memory.machine import nvidia_gpu
from boltvoice.settings import cache_dir

logger = logging.getLogger(__name__)

QUESTION_TOKENS = 24
"""The end of the prompt, which stands for a user's words and is in no cache."""

_USUAL_CONTEXT = 4096


@dataclass(frozen=True, slots=True)
class Workload:
    prompt: int = 3000
    generate: int = 50
    cached: int = 0
    """Tokens that are already in the context when the prompt arrives."""

    def __post_init__(self) -> None:
        if self.prompt < 2 * QUESTION_TOKENS or self.generate < 2 or self.cached < 0:
            raise InputError(
                f"The least that can be measured is --prompt {2 * QUESTION_TOKENS} --generate 2 --cached 0."
            )

    @property
    def tokens(self) -> int:
        return self.cached + self.prompt + self.generate + 1

    @property
    def context(self) -> int:
        return max(_USUAL_CONTEXT, self.tokens)


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    first_token_ms: float
    tokens_per_second: float
    vram_bytes: int | None = None
    ram_bytes: int | None = None
    reading_tokens_per_second: float | None = None
    restored_first_token_ms: float | None = None
    """After a restart, with all but the question restored from disk."""


# First token in ms, tokens a second and VRAM in GB: with nothing cached, and with 32,000 tokens.
_PUBLISHED = {
    "RTX 5070": ((548, 133.4, 3.5), (1238, 106.2, 4.3)),
    "RTX Spark": ((930, 67.0, 3.1), (1988, 52.0, 4.2)),
    "Jetson AGX Orin": ((3687, 24.0, 4.2), (4091, 20.3, 5.0)),
    "Jetson Orin Nano": ((5785, 15.5, 4.2), (6259, 13.0, 4.9)),
}


def published(*, cached: bool) -> list[Row]:
    """NVIDIA's own figures for Bolt Q4_K_M."""
    rows = ((device, both[cached]) for device, both in _PUBLISHED.items())
    return [Row(device, first, speed, round(vram * 1e9)) for device, (first, speed, vram) in rows]


async def measure_all(launch: Launch, work: Workload, *, compare: bool) -> list[Row]:
    """The plan and, with `compare`, llama.cpp's defaults unless they would overrun the memory allowed."""
    ours, model, free = launch.options, launch.build.footprint, launch.plan.machine.free
    rows = [await measure(ours, work)]
    if compare:
        # They keep the whole file resident and, on a CPU, a repacked copy of the working weights too.
        needed = launch.plan.ram + model.per_layer_table + (0 if ours.gpu_layers else model.working)
        if needed > free:
            logger.info("llama.cpp's defaults are left out: they need about %s of RAM.", format_size(needed))
        else:
            plain = ServerOptions(
                ours.model, context=ours.context, gives_way=False, plain=True, program=ours.program
            )
            rows.append(await measure(plain, work))
    return rows


async def measure(options: ServerOptions, work: Workload) -> Row:
    """Time a request from cold and, unless the options are plain, again after a restart."""
    if work.tokens > options.context:
        raise InputError(
            f"That takes a context of {work.tokens:,} tokens. Raise --context, or shorten --prompt."
        )
    name = "llama.cpp's defaults" if options.plain else "boltvoice"
    logger.info("Reading %s tokens with %s.", f"{work.cached + work.prompt:,}", name)
    cache_dir().mkdir(parents=True, exist_ok=True)
    # Beside the real prefixes, because the system's temporary folder may be in RAM.
    with tempfile.TemporaryDirectory(
        prefix=".bench-", dir=cache_dir(), ignore_cleanup_errors=True
    ) as temporary:
        folder, idle = Path(temporary), await asyncio.to_thread(nvidia_gpu)
        async with trial(options, folder) as first:
            with Peak(first.server.pid) as peak:
                tokens = await first.prompt(work.cached + work.prompt)
                row = await _cold(name, first, tokens, work, folder)
            busy = await asyncio.to_thread(nvidia_gpu) if idle and idle.kind == "nvidia" else None
        row = replace(row, ram_bytes=peak.bytes, vram_bytes=idle.free - busy.free if idle and busy else None)
        if options.plain:
            return row
        async with trial(options, folder) as second:
            started = time.perf_counter()
            await _prefixes(second, folder).restore(0, tokens[:-QUESTION_TOKENS])
            await second.time(tokens, 1)
            return replace(row, restored_first_token_ms=(time.perf_counter() - started) * 1000)


async def _cold(name: str, run: Trial, tokens: list[int], work: Workload, folder: Path) -> Row:
    if work.cached:
        await run.time(tokens[: work.cached], 0)
    parts = []
    if not run.server.options.plain:
        parts.append(await run.time(tokens[:-QUESTION_TOKENS], 0))
        await _prefixes(run, folder).save(0, tokens[:-QUESTION_TOKENS])
    parts.append(await run.time(tokens, work.generate))
    return Row(
        name,
        sum(part.first_token_seconds for part in parts) * 1000,
        parts[-1].generating,
        reading_tokens_per_second=work.prompt / sum(part.reading_seconds for part in parts),
    )


def _prefixes(run: Trial, folder: Path) -> PrefixCache:
    return PrefixCache(folder, "bench", LlamaClient(run.server.http), max_bytes=2**62)
