"""`boltvoice chat`"""

import sys
from typing import TYPE_CHECKING

import typer

from boltvoice.cli.options import (
    AgentArgument,
    ConversationOption,
    ModelOptions,
    VerboseFlag,
    with_option_groups,
)
from boltvoice.cli.terminal import exit_status

if TYPE_CHECKING:
    from collections.abc import AsyncIterator

    from boltvoice import Conversation, Event


@with_option_groups
def chat(
    agent: AgentArgument = "shop",
    name: ConversationOption = None,
    verbose: VerboseFlag = False,
    *,
    model_options: ModelOptions,
) -> None:
    """Type to an agent, or pipe it a message a line. /reset starts afresh, and /quit ends."""
    import asyncio

    from boltvoice.agent.loader import load_agent

    definition = load_agent(agent)

    async def run() -> int:
        async with model_options.load() as model:
            conversation = model.conversation(definition, name=name)
            await conversation.warm()
            if sys.stdin.isatty():
                typer.secho(f"{definition.name} on {model.name}. /quit ends.", err=True, dim=True)
            showing = asyncio.create_task(_show(conversation.events(), verbose))
            await _type_into(conversation)
        return await showing

    status = asyncio.run(run())
    raise typer.Exit(0 if sys.stdin.isatty() else status)


async def _type_into(conversation: "Conversation") -> None:
    import asyncio

    from boltvoice.cli.keyboard import typed_lines

    _prompt()
    async for line in typed_lines():
        if line == "/quit":
            return
        if line == "/reset":
            conversation.reset()
        elif line:
            await asyncio.gather(
                conversation.send(line), return_exceptions=True
            )  # `_show` reports a failure.
        else:
            _prompt()
    await conversation.settled()


async def _show(events: "AsyncIterator[Event]", verbose: bool) -> int:
    """Returns the exit status that the last failed turn calls for."""
    from boltvoice import ConversationReset, TurnFinished, TurnStarted
    from boltvoice.cli.transcript import Transcript

    transcript, status = Transcript(verbose=verbose), 0
    async for event in events:
        if isinstance(event, TurnStarted) and event.cause != "user" and sys.stdin.isatty():
            typer.echo(err=True)
        transcript.show(event)
        if isinstance(event, TurnFinished) and event.error:
            status = exit_status(event.error)
        if isinstance(event, TurnFinished | ConversationReset):
            _prompt()
    return status


def _prompt() -> None:
    if sys.stdin.isatty():
        typer.secho("you    ", nl=False, err=True, fg="cyan", bold=True)
