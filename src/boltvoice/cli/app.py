"""The list of commands."""

import typer

app = typer.Typer(
    name="boltvoice",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def boltvoice() -> None:
    """A local voice agent: speech in, tools, speech out."""
