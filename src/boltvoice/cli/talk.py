"""`boltvoice talk`"""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import (
    AgentArgument,
    ConversationOption,
    ModelOptions,
    SpeechOptions,
    VerboseFlag,
    check_writable,
    with_option_groups,
)
from boltvoice.errors import InputError

if TYPE_CHECKING:
    from boltvoice.voice.session import VoiceSession


@with_option_groups
def talk(
    agent: AgentArgument = "shop",
    audio: Annotated[Path | None, typer.Option(help="Play this recording in place of a microphone.")] = None,
    out: Annotated[Path | None, typer.Option(help="Record both sides to this WAV file.")] = None,
    microphone: Annotated[str | None, typer.Option(help="Its number, or a part of its name.")] = None,
    speaker: Annotated[str | None, typer.Option(help="Its number, or a part of its name.")] = None,
    list_devices: Annotated[bool, typer.Option("--list-devices", help="List sound devices and end.")] = False,
    push_to_talk: Annotated[
        bool, typer.Option("--push-to-talk", help="Enter starts and ends a turn.")
    ] = False,
    wake: Annotated[str | None, typer.Option(help='Answer only after a phrase, such as "hey Bolt".')] = None,
    wake_word: Annotated[
        str | None,
        typer.Option(help="Like --wake, on less CPU: hey_jarvis, okay_nabu, hey_mycroft or alexa."),
    ] = None,
    echo_cancellation: Annotated[bool, typer.Option(help="Turn it off for a headset.")] = True,
    name: ConversationOption = None,
    verbose: VerboseFlag = False,
    *,
    model_options: ModelOptions,
    speech_options: SpeechOptions,
) -> None:
    """Talk with an agent. Ctrl-C ends."""
    import asyncio

    from boltvoice.agent.loader import load_agent
    from boltvoice.cli.live import show_live
    from boltvoice.cli.transcript import show_aside
    from boltvoice.scope import TaskScope
    from boltvoice.voice.session import TurnPolicy, VoiceSession
    from boltvoice.voice.talking import load_wake_word, local_transport
    from boltvoice.voice.transports import devices
    from boltvoice.voice.transports.recording import open_tape

    if list_devices:
        typer.echo(devices.list_devices())
        return
    if audio and push_to_talk:
        raise InputError("--push-to-talk needs a microphone. Leave it out with --audio.")
    check_writable(out, source=audio)
    definition = speech_options.applied_to(load_agent(agent))
    detector = load_wake_word(wake_word, wake)
    transport = local_transport(audio, microphone, speaker, echo_cancellation)

    async def run() -> int:
        async with (
            model_options.load(whisper=speech_options.whisper) as model,
            contextlib.AsyncExitStack() as stack,
        ):
            load = partial(speech_options.load, gpu=model_options.allows_gpu)
            speech = await load(definition)
            conversation = model.conversation(definition, name=name)
            await conversation.warm()
            tape = stack.enter_context(open_tape(out)) if out else None
            policy = TurnPolicy(vad=not push_to_talk, wake_phrase=wake)
            session = VoiceSession(conversation, speech, policy, load_speech=load, wake_word=detector)
            showing = asyncio.create_task(show_live(session.events(), verbose=verbose))
            await stack.enter_async_context(session)
            if push_to_talk:
                keyboard = await stack.enter_async_context(contextlib.aclosing(TaskScope()))
                keyboard.spawn(_use_enter_as_button(session))
            how = " Press Enter to talk, and again when you have." if push_to_talk else ""
            show_aside(f"ready  {definition.name} on {model.name}.{how}")
            await session.run(replace(transport, tape=tape))
        return await showing

    with contextlib.suppress(KeyboardInterrupt):
        raise typer.Exit(asyncio.run(run()))


async def _use_enter_as_button(session: "VoiceSession") -> None:
    from boltvoice.cli.keyboard import typed_lines

    down = False
    async for _ in typed_lines():
        down = not down
        (session.press if down else session.release)()
