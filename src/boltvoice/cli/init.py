"""`boltvoice init`"""

from pathlib import Path
from typing import Annotated

import typer

from boltvoice.errors import InputError


def init(
    example: Annotated[str, typer.Argument(help="shop, npc, home, robot, reception or regulars.")] = "shop",
    file: Annotated[Path | None, typer.Argument(help="Where to put it.  [default: EXAMPLE.py]")] = None,
) -> None:
    """Copy a bundled agent to start from."""
    from boltvoice.agent.loader import EXAMPLES, example_names

    if example not in example_names():
        raise InputError(
            f"There is no example {example!r}. Choose one of {', '.join(example_names())}, "
            "and then your file's name: boltvoice init shop mine.py"
        )
    file = file or Path()
    if file.is_dir():
        file /= f"{example}.py"
    try:
        with file.open("xb") as copy:
            copy.write((EXAMPLES / f"{example}.py").read_bytes())
    except FileExistsError:
        raise InputError(f"{file} already exists. Name another file: boltvoice init {example} FILE") from None
    except FileNotFoundError:
        raise InputError(f"There is no folder {file.parent}. Make it first.") from None
    typer.echo(f"Wrote {file}. Try it: boltvoice chat {file}")
