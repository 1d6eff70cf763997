"""`boltvoice bench`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import DrafterOption, JsonFlag, MemoryOption, VramOption
from boltvoice.cli.terminal import show_json

if TYPE_CHECKING:
    from boltvoice.diagnostics.bench import Row, Workload
    from boltvoice.engine.planning import Launch, Planner


def bench(
    model: Annotated[
        str | None, typer.Option(help="A name, a GGUF file or hf:owner/repo[/file].  [default: bolt]")
    ] = None,
    prompt: Annotated[int, typer.Option(help="Tokens to read.")] = 3000,
    generate: Annotated[int, typer.Option(help="Tokens to write.")] = 50,
    cached: Annotated[int, typer.Option(help="Tokens already in the context. NVIDIA also gives 32000.")] = 0,
    compare: Annotated[bool, typer.Option(help="Also measure llama.cpp's defaults.")] = True,
    tune: Annotated[bool, typer.Option("--tune", help="Find the fastest settings, and keep them.")] = False,
    context: Annotated[int | None, typer.Option(help="[default: 4096, or what the tokens need]")] = None,
    memory: MemoryOption = None,
    vram: VramOption = None,
    drafter: DrafterOption = "auto",
    llama_server: Annotated[Path | None, typer.Option(help="A llama-server to run in place of ours.")] = None,
    json: JsonFlag = False,
) -> None:
    """Measure a model's speed and memory on this machine."""
    from boltvoice.diagnostics.bench import Workload
    from boltvoice.engine.planning import Demands, planner_here, prepare
    from boltvoice.models.memory.machine import parse_size

    work = Workload(prompt, generate, cached)
    budgets = parse_size(memory, "--memory"), parse_size(vram, "--vram")
    context = work.context if context is None and not tune else context
    planner = planner_here(Demands(context, 1, *budgets, drafter, program=llama_server))
    launch = prepare(model, planner)
    if tune:
        _tune(launch, planner, json)
    else:
        _measure(launch, work, compare, json)


def _measure(launch: "Launch", work: "Workload", compare: bool, json: bool) -> None:
    import asyncio

    from boltvoice.diagnostics.bench import measure_all, published

    rows = asyncio.run(measure_all(launch, work, compare=compare))
    theirs = published(cached=work.cached > 0)
    if json:
        settings = asdict(launch.plan.setup) | {
            "threads": launch.options.threads,
            "drafter": launch.plan.drafts,
        }
        tables = {"results": [asdict(row) for row in rows], "published": [asdict(row) for row in theirs]}
        show_json({"model": launch.file.name, **asdict(work), "settings": settings, **tables})
        return
    typer.echo(
        f"{launch.file.name}: {work.cached:,} tokens cached, {work.prompt:,} read, {work.generate} written\n"
    )
    _line("", "First token", "From disk", "Reading", "Generating", "RAM", "VRAM")
    for row in rows:
        _show(row)
    their_work = "32,000 tokens cached" if work.cached else "a 3,000-token prompt"
    typer.echo(f"\nNVIDIA's figures for Bolt Q4_K_M, {their_work}:")
    for row in theirs:
        _show(row)


def _show(row: "Row") -> None:
    from boltvoice.models.files import format_size

    times = (f"{ms:,.0f} ms" if ms else "-" for ms in (row.first_token_ms, row.restored_first_token_ms))
    speeds = (
        f"{each:,.1f}/s" if each else "-" for each in (row.reading_tokens_per_second, row.tokens_per_second)
    )
    _line(
        row.name,
        *times,
        *speeds,
        *(format_size(size) if size else "-" for size in (row.ram_bytes, row.vram_bytes)),
    )


def _line(name: str, *cells: str) -> None:
    typer.echo(f"{name:<22}" + "".join(f"{cell:>12}" for cell in cells))


def _tune(launch: "Launch", planner: "Planner", json: bool) -> None:
    import asyncio

    from boltvoice.diagnostics.tune import tune

    tuned, path = asyncio.run(tune(launch, planner))
    if json:
        show_json({"model": launch.file.name, **asdict(tuned), "speedup": tuned.speedup, "path": str(path)})
        return
    _line("", "Reading", "Generating", "A turn")
    for each in tuned.attempts:
        figures = f"{each.reading:,.1f}/s", f"{each.generating:,.1f}/s", f"{each.turn_seconds:.2f} s"
        _line(each.change, *figures, *(["kept"] if each.kept else []))
    typer.echo(f"\nA turn is {tuned.speedup:.2f} times as fast as before. The settings are stored in {path}.")
