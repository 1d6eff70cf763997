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

_HELP = """\
/state NAME=VALUE  sets a fact, as an application would; NAME= removes it, and /state alone shows them
/notice TEXT       tells the agent that something happened, and it speaks first
/reset             starts afresh
/quit              ends"""


@with_option_groups
def chat(
    agent: AgentArgument = "shop",
    name: ConversationOption = None,
    verbose: VerboseFlag = False,
    *,
    model_options: ModelOptions,
) -> None:
    """Type to an agent, or pipe it a message a line. /help lists the commands, such as /state and /quit."""
    import asyncio

    from boltvoice.agent.loader import load_agent
    from boltvoice.scope import until_one_ends

    definition = load_agent(agent)

    async def run() -> int:
        async with model_options.load() as model:
            conversation = model.conversation(definition, name=name)
            await conversation.warm()
            if sys.stdin.isatty():
                typer.secho(
                    f"{definition.name} on {model.name}. /help lists the commands, and /quit ends.",
                    err=True,
                    dim=True,
                )
            showing = asyncio.create_task(_show(conversation.events(), verbose))
            await until_one_ends(_type_into(conversation), asyncio.wait([showing]))
        return await showing

    status = asyncio.run(run())
    raise typer.Exit(0 if sys.stdin.isatty() else status)


async def _type_into(conversation: "Conversation") -> None:
    import asyncio

    from boltvoice.agent.conversation import core_of
    from boltvoice.cli.keyboard import typed_lines
    from boltvoice.cli.transcript import show_aside

    _prompt()
    async for line in typed_lines():
        first, *more = line.split(maxsplit=1) or [""]
        command, rest = first.lower(), "".join(more)
        if (command == "/quit" and not rest) or core_of(conversation).closed:
            return
        if command == "/reset" and not rest:
            conversation.reset()
        elif command == "/notice" and rest:
            await _announce(conversation, rest)
        elif command in ("/state", "/notice", "/help"):
            show_aside(_change_state(conversation, rest) if command == "/state" else _HELP)
            _prompt()
        elif line:
            await asyncio.gather(
                conversation.send(line), return_exceptions=True
            )  # `_show` reports a failure.
        else:
            _prompt()
    await conversation.settled()


def _change_state(conversation: "Conversation", assignment: str) -> str:
    """Returns what to show."""
    from boltvoice.agent.conversation import core_of
    from boltvoice.chat.notation import compact

    name, equals, value = (part.strip() for part in assignment.partition("="))
    if name and equals:
        conversation.set_state({name: value or None})
    elif assignment:
        return _HELP
    return f"state  {compact(core_of(conversation).state)}"


async def _announce(conversation: "Conversation", notice: str) -> None:
    """Waits for the agent to speak of it, since a piped line that follows would be answered first."""
    from boltvoice import TurnFinished
    from boltvoice.agent.conversation import core_of

    events = conversation.events()
    conversation.notify(notice)
    async for event in events:
        if isinstance(event, TurnFinished) and not core_of(conversation).visit.notices:
            return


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
