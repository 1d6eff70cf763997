"""`boltvoice twin`"""

from pathlib import Path
from typing import Annotated

import typer

from boltvoice.cli.options import check_writable


def twin(
    out: Annotated[Path, typer.Argument(help="The GGUF to write.")],
    vocab: Annotated[
        Path | None, typer.Option(help="A GGUF with Gemma 4's vocabulary, in place of a made-up one.")
    ] = None,
    small: Annotated[bool, typer.Option("--small", help="Shrink every size, for tests.")] = False,
) -> None:
    """Write a model with Bolt's shapes and random weights (6.2 GB), and its drafter (0.7 GB)."""
    from boltvoice.models.builds import drafter_beside
    from boltvoice.models.files import format_size
    from boltvoice.models.twin import check_replaceable, write_drafter, write_twin

    check_writable(out)
    check_replaceable(drafter_beside(out))
    write_twin(out, vocab=vocab, small=small)
    for path in (out, write_drafter(out, small=small)):
        typer.echo(f"Wrote {path} ({format_size(path.stat().st_size)}).")
