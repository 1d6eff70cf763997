"""`boltvoice train`"""

from pathlib import Path
from typing import Annotated

import typer

from boltvoice.cli.options import JsonFlag
from boltvoice.cli.terminal import show_json
from boltvoice.errors import InputError


def train(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or a bundled recipe: cpu, gpu or cluster.")],
    out: Annotated[Path | None, typer.Option(help="The folder for the run, and for the model.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to train, in place of the recipe's.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="How many steps, in place of the recipe's.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint in --out.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the mix, sample prompts and the memory, and load no weights.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Post-train a model with GRPO, by Bolt's recipe."""
    from boltvoice.training.grpo.environments import load_environments
    from boltvoice.training.grpo.folder import RunFolder
    from boltvoice.training.grpo.recipe import find_recipe, load_recipe

    file = find_recipe(recipe)
    loaded = load_recipe(file, model=model, steps=steps)
    environments = load_environments(loaded, file)
    from boltvoice.training.grpo.run import train as run

    show_json(run(loaded, environments, RunFolder(out.absolute()), resume=resume))
