"""`boltvoice train`"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from boltvoice.cli.options import JsonFlag
from boltvoice.cli.terminal import show_json
from boltvoice.errors import InputError


def train(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a bundled recipe: cpu, gpu or cluster.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for the run.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to train, in place of the recipe's.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps, in place of the recipe's.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the mix, sample prompts and the memory.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Post-train a model with GRPO, by Bolt's recipe."""
    from boltvoice.training.grpo.job import Job

    job = Job.of(recipe, model=model, steps=steps)
    if dry_run:
        result, describe = job.preview(), _preview_lines
    elif out is None:
        raise InputError("Say where the run goes with --out DIR, or add --dry-run.")
    else:
        try:
            result, describe = job.run(out, resume=resume) or {}, _result_lines
        except KeyboardInterrupt:
            typer.echo("Stopped. To go on, run the same command with --resume.", err=True)
            raise
    if result and json:
        show_json(result)
    elif result:
        typer.echo("\n".join(describe(result)))


def _preview_lines(preview: Mapping[str, Any], /) -> Iterator[str]:
    from boltvoice.models.files import format_size

    for name, part in preview["environments"].items():
        yield f"--- A prompt of {name} ---\n{part['sample']}"
    yield "\n{model}: {steps} steps, {rollouts:,} rollouts, {thinking_share:.0%} with thinking".format(
        **preview
    )
    yield f"\n{'Environment':<24}{'Share':>7}{'Prompts':>9}{'Held out':>10}"
    for name, part in preview["environments"].items():
        yield f"{name:<24}{part['share']:>7.0%}{part['prompts']:>9}{part['held_out']:>10}"
    yield "\nEstimated memory if every reply runs to its cap, before FSDP shares it, without vLLM or a judge"
    for name, size in preview["memory_bytes"].items():
        yield f"{name:<24}{format_size(size):>9}"
    yield f"\nThe recipe is {preview['recipe']}."


def _result_lines(result: Mapping[str, Any], /) -> Iterator[str]:
    if result["n"]:
        turns = {f"  {name.replace('_', ' ')}": part for name, part in result["tool_turns"].items()}
        rows: dict[str, Any] = {}
        for name, part in result["environments"].items():
            rows |= {name: part} | (turns if name == "tool_calling" else {})
        yield f"{'Held-out tasks':<24}{'n':>5}{'Before':>8}{'After':>7}{'95% gain':>17}{'Tokens':>11}"
        for name, part in (rows | {"all": result}).items():
            gain = "{:+.2f} to {:+.2f}".format(*part["gain_interval"])
            tokens = f"{part['tokens_before']:.0f} > {part['tokens_after']:.0f}"
            yield f"{name:<24}{part['n']:>5}{part['before']:>8.2f}{part['after']:>7.2f}{gain:>17}{tokens:>11}"
        yield f"The best constant reply scores {result['best_constant']['score']:.2f}."
    yield f"The model is in {result['model']}. Give that folder to --model."
