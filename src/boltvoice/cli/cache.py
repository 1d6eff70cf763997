"""`boltvoice cache`"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import JsonFlag
from boltvoice.cli.terminal import show_json

if TYPE_CHECKING:
    from boltvoice.models.cache import Item

cache = typer.Typer(rich_markup_mode=None)


@cache.callback(invoke_without_command=True)
def overview(context: typer.Context, json: JsonFlag = False) -> None:
    """List the stored models, prefixes and benchmarks' data, or delete some."""
    context.obj = json
    if context.invoked_subcommand is None:
        list_items(context)


@cache.command("list")
def list_items(context: typer.Context, json: JsonFlag = False) -> None:
    """List what is stored."""
    from boltvoice.models.cache import stored

    _show(stored(), "in", json or context.obj)


@cache.command()
def prune(context: typer.Context, json: JsonFlag = False) -> None:
    """Delete saved prefixes, benchmarks' data and unfinished downloads. Models stay."""
    from boltvoice.models.cache import prune

    _show(prune(), "freed from", json or context.obj)


@cache.command()
def remove(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="As `boltvoice cache` lists them.")],
    json: JsonFlag = False,
) -> None:
    """Delete by name."""
    from boltvoice.models.cache import forget

    _show(forget(names), "freed from", json or context.obj)


def _show(items: Sequence["Item"], relation: str, json: bool) -> None:
    from boltvoice.models.files import format_size
    from boltvoice.settings import cache_dir

    total = sum(item.bytes for item in items if item.kind != "elsewhere")
    if json:
        listed = [asdict(item) | {"path": str(item.path)} for item in items]
        show_json({"folder": str(cache_dir()), "bytes": total, "items": listed})
        return
    for item in items:
        place = f"  ({item.path})" if item.kind == "elsewhere" else ""
        typer.echo(f"{format_size(item.bytes):>9}  {item.kind:<10}  {item.name}{place}")
    typer.echo(f"{format_size(total):>9}  {relation} {cache_dir()}")
