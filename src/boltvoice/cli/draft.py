"""`boltvoice draft`"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from boltvoice.cli.options import JsonFlag, with_option_groups
from boltvoice.cli.terminal import show_json


@dataclass(frozen=True)
class RecipeOptions:
    """What is left out depends on the target's size."""

    prompts: Annotated[int | None, typer.Option(min=1, help="How many prompts the target answers.")] = None
    held_out: Annotated[int | None, typer.Option(min=0, help="How many to measure the drafter on.")] = None
    max_tokens: Annotated[int | None, typer.Option(min=2, help="The longest reply.")] = None
    context: Annotated[int | None, typer.Option(help="The longest prompt and reply together.")] = None
    layers: Annotated[int | None, typer.Option(min=1, max=64, help="The drafter's depth.")] = None
    block: Annotated[int | None, typer.Option(min=2, max=8, help="One more than the tokens it guesses.")] = (
        None
    )
    window: Annotated[int | None, typer.Option(min=8, help="How many tokens back it sees.")] = None
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the replies.")] = None
    batch: Annotated[int | None, typer.Option(min=1, help="Replies in a step of each process.")] = None
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, max=1, help="At its peak.")] = None
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="For prompts, replies and weights.")
    ] = None


@with_option_groups
def draft(
    target: Annotated[
        str,
        typer.Argument(metavar="TARGET", help="bolt, small, tiny, a Hugging Face folder or hf:owner/repo."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the drafter and its run.")],
    recipe: RecipeOptions,
    model: Annotated[
        str | None,
        typer.Option(help="The GGUF of TARGET that the drafter will run beside.  [default: TARGET]"),
    ] = None,
    conversations: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Prompts, from `conversations export`.  [default: bundled tasks]"),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    json: JsonFlag = False,
) -> None:
    """Train a DFlash drafter on a model's own replies. Defaults follow the model's size."""
    from boltvoice.training.drafter.job import plan_job
    from boltvoice.training.drafter.report import describe

    job = plan_job(target, out, asdict(recipe), model=model, conversations=conversations, resume=resume)

    from boltvoice.training.drafter.run import run

    try:
        report = run(job)
    except KeyboardInterrupt:
        typer.echo("Stopped. To go on, run the same command with --resume.", err=True)
        raise
    if report and json:
        show_json(asdict(report))
    elif report:
        typer.echo("\n".join(describe(report)))
