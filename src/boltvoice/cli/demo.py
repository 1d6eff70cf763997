"""`boltvoice demo`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from boltvoice.cli.options import ModelOptions, check_writable, with_option_groups

_QUESTION = "Have you got a screen for an iPhone 17?"


@with_option_groups
def demo(
    out: Annotated[Path, typer.Option(help="Where to write the spoken reply.")] = Path("boltvoice-reply.wav"),
    *,
    model_options: ModelOptions,
) -> None:
    """Speak a question to the shop agent, and show each stage of its answer."""
    import asyncio

    from boltvoice.agent.loader import load_agent
    from boltvoice.cli.options import SpeechOptions
    from boltvoice.cli.transcript import call_line, printable
    from boltvoice.engine.loading import kernels_in_use
    from boltvoice.speech.audio_files import write_wav
    from boltvoice.speech.loading import synthesise
    from boltvoice.speech.text.chunker import chunks
    from boltvoice.voice.exchange import exchange
    from boltvoice.voice.transports.devices import play_if_possible

    check_writable(out)
    shop = load_agent("shop")
    last = time.perf_counter()

    def stage(name: str, detail: object, milliseconds: float | None = None) -> None:
        nonlocal last
        now = time.perf_counter()
        took, last = (now - last) * 1000 if milliseconds is None else milliseconds, now
        typer.echo(
            f"{typer.style(f'{name:<12}', bold=True)} {took:>7,.0f} ms  {printable(str(detail))}".rstrip()
        )

    async def run() -> None:
        async with model_options.load(whisper=SpeechOptions.whisper) as model:
            kernels = kernels_in_use(model.engine)
            stage("model", f"{model.name}, on the {kernels} CPU kernels" if kernels else model.name)
            speech = await SpeechOptions().load(shop, gpu=model_options.allows_gpu)
            stage("speech", "Whisper and Piper")
            conversation = model.conversation(shop)
            await conversation.warm()
            stage("prefix", "the instructions and tools, read once and kept on disk")
            question = await synthesise(speech.voice, " ".join(chunk.text for chunk in chunks(_QUESTION)))
            stage("question", _QUESTION)
            await asyncio.to_thread(play_if_possible, question)

            result = await exchange(conversation, question, speech)
        typer.echo("\nFrom the end of the question:")
        times = result.timings_ms
        stage("recognition", result.transcript, times["recognition"])
        stage(
            "first token",
            "; ".join(call_line(call).split(maxsplit=1)[1] for call in result.calls),
            times["first_token"],
        )
        stage("first sound", result.reply, times["first_sound"] or 0)
        assert result.audio is not None
        write_wav(out, result.audio)
        stage("total", f"the spoken reply is in {out}", times["total"])
        await asyncio.to_thread(play_if_possible, result.audio)

    asyncio.run(run())
