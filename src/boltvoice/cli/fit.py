"""`boltvoice fit`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import DrafterOption, JsonFlag
from boltvoice.cli.terminal import show_json

if TYPE_CHECKING:
    from boltvoice.diagnostics.fit import Fit

_PARTS = {
    "tables": "Lookup tables",
    "working": "Working weights",
    "cache": "Cache",
    "rewinds": "Room for rewinds",
    "buffers": "Buffers",
    "drafter": "Drafter",
    "speech": "Speech models",
    "engine": "llama.cpp",
    "own": "boltvoice",
}


def fit(
    model: Annotated[str, typer.Argument(help="A name, a GGUF file or hf:owner/repo[/file].")] = "bolt",
    context: Annotated[
        int | None, typer.Option(help="Tokens that a conversation holds.  [default: 8192, or what fits]")
    ] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Plan for this much RAM, such as 4GiB.")
    ] = None,
    vram: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Plan for an NVIDIA card of this size, or 0 for none.")
    ] = None,
    drafter: DrafterOption = "auto",
    slots: Annotated[int, typer.Option(min=1, help="Conversations that generate at once.")] = 1,
    speech: Annotated[bool, typer.Option(help="Count the recogniser and the voice.")] = True,
    whisper: Annotated[str, typer.Option(help="The recogniser's size.")] = "base",
    llama_server: Annotated[Path | None, typer.Option(help="Plan for this llama-server.")] = None,
    json: JsonFlag = False,
) -> None:
    """Show how much memory a model takes and the settings that fit, without downloading it."""
    from boltvoice.diagnostics.fit import fit
    from boltvoice.engine.planning import Demands
    from boltvoice.models.memory.machine import parse_size

    budgets = parse_size(memory, "--memory"), parse_size(vram, "--vram")
    found = fit(model, Demands(context, slots, *budgets, drafter, whisper if speech else None, llama_server))
    if json:
        show_json(found.as_json())
        return
    _show_parts(found)
    _show_settings(found)


def _show_parts(found: "Fit") -> None:
    from boltvoice.models.files import format_size

    def row(name: str, ram: int, vram: int, note: str = "") -> None:
        cells = (format_size(size) if size else "-" for size in (ram, vram))
        typer.echo("{:<18}{:>9}{:>12}  {}".format(name, *cells, note).rstrip())

    plan, model, gpu = found.plan, found.build.footprint, found.plan.machine.gpu
    guessed = ", with its parts guessed from that size" if found.build.is_guess else ""
    typer.echo(f"{found.build.name}: {format_size(model.size)} on disk{guessed}")
    card = (
        f"{gpu.name} with {format_size(gpu.free)} {'of it' if gpu.shares_ram else 'free'}"
        if gpu
        else "no GPU"
    )
    typer.echo(f"Planned for {format_size(plan.machine.free)} of RAM and {card}\n")
    typer.secho(f"{'':<18}{'RAM':>9}{'On a card' if found.on_a_card else 'VRAM':>12}", bold=True)
    on_disk = f"{format_size(model.per_layer_table)} more stays on disk" if model.per_layer_table else ""
    for part, name in _PARTS.items():
        ram, vram = getattr(plan.usage, part).ram, getattr(found.on_a_card or plan.usage, part).vram
        row(name, ram, vram, on_disk if part == "tables" else "")
    row("Predicted peak", plan.ram, found.vram, "the RAM includes the VRAM" if gpu and gpu.shares_ram else "")


def _show_settings(found: "Fit") -> None:
    setup, layers = found.plan.setup, len(found.build.footprint.layers) + 1
    longest = f" (up to {found.longest_context:,} fits)" if found.longest_context else ""
    rewinds = "free rewinds" if setup.whole_cache else "rewinds by checkpoint"
    typer.secho("\nIt fits." if found.plan.fits else "\nIt does not fit, even with:", bold=True)
    typer.echo(f"Context  {setup.context:,} tokens{longest}")
    typer.echo(f"Weights  {setup.loading}, {setup.gpu_layers} of {layers} layers on the GPU")
    if setup.kernels:
        typer.echo(f"Kernels  {setup.kernels}")
    typer.echo(f"Cache    {setup.cache_type}, {rewinds}, batches of {setup.batch}")
    typer.echo(f"Drafter  {found.drafter}")
    for line in found.advice:
        typer.echo(f"\n{line}")
