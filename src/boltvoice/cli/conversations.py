"""`boltvoice conversations`"""

import contextlib
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import JsonFlag
from boltvoice.cli.terminal import show_json

if TYPE_CHECKING:
    from boltvoice.agent.storage.store import Store

conversations = typer.Typer(rich_markup_mode=None)


@conversations.callback(invoke_without_command=True)
def overview(context: typer.Context, json: JsonFlag = False) -> None:
    """List, export or delete what --conversation has stored."""
    context.obj = json
    if context.invoked_subcommand is None:
        list_conversations(context)


@conversations.command("list")
def list_conversations(context: typer.Context, json: JsonFlag = False) -> None:
    """List the stored conversations, the latest first."""
    with _store() as store:
        summaries = store.summaries()
    if json or context.obj:
        show_json({"file": str(store.path), "conversations": list(map(asdict, summaries))})
        return
    for one in summaries:
        typer.echo(f"{one.updated}  {one.turns:>5} turns  {one.name}  ({one.agent or 'agent'}, {one.model})")
    if not summaries:
        typer.echo("Nothing is stored. To store one: boltvoice chat --conversation NAME", err=True)


@conversations.command()
def export(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="[default: all]")] = None,
) -> None:
    """Print conversations as JSON Lines in the chat-completions shape. Each reset begins a new line."""
    with _store() as store:
        for line in store.export(names or []):
            show_json(line)


@conversations.command("to-scenario")
def to_scenario(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Print a conversation as a draft scenario file for `boltvoice eval`."""
    from boltvoice.evals.scenarios.recording import scenario_yaml

    with _store() as store:
        visits = list(store.export([name]))
    typer.echo(scenario_yaml(visits).encode(), nl=False)  # As UTF-8, whatever the console's encoding.


@conversations.command()
def delete(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    json: JsonFlag = False,
) -> None:
    """Delete conversations for good."""
    with _store() as store:
        deleted = store.delete(names)
    if json or context.obj:
        show_json({"deleted": deleted})
    else:
        typer.echo(f"Deleted {', '.join(deleted)}.")


def _store() -> "contextlib.closing[Store]":
    from boltvoice.agent.storage.store import Store

    return contextlib.closing(Store())
