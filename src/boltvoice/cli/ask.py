"""`boltvoice ask`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boltvoice.cli.options import (
    AgentArgument,
    JsonFlag,
    ModelOptions,
    SpeechOptions,
    check_writable,
    with_option_groups,
)
from boltvoice.cli.terminal import show_json
from boltvoice.errors import InputError

if TYPE_CHECKING:
    from boltvoice.voice.exchange import Exchange


@with_option_groups
def ask(
    agent: AgentArgument = "shop",
    text: Annotated[str | None, typer.Option(help="The question, typed.")] = None,
    audio: Annotated[Path | None, typer.Option(help="The question, recorded.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the spoken reply to this WAV file.")] = None,
    json: JsonFlag = False,
    *,
    model_options: ModelOptions,
    speech_options: SpeechOptions,
) -> None:
    """Ask an agent one question."""
    import asyncio

    from boltvoice.agent.definition import for_one_question
    from boltvoice.agent.loader import load_agent
    from boltvoice.cli.transcript import call_line, show_aside
    from boltvoice.speech.audio_files import read_audio, write_wav
    from boltvoice.voice.exchange import exchange, require_speech

    if (text is None) == (audio is None):
        raise InputError("Give the question with either --text or --audio.")
    if text is not None and not text.strip():
        raise InputError("--text is empty. Give it a question.")
    check_writable(out, source=audio)
    definition = for_one_question(speech_options.applied_to(load_agent(agent)))
    question = require_speech(read_audio(audio)) if audio else str(text)

    async def run() -> tuple[str, "Exchange"]:
        whisper = speech_options.whisper if audio or out else None
        async with model_options.load(whisper=whisper) as model:
            speech = await speech_options.load(definition, gpu=model_options.allows_gpu) if whisper else None
            return model.name, await exchange(model.conversation(definition), question, speech)

    name, result = asyncio.run(run())
    if json:
        show_json(_as_json(name, result))
    else:
        if audio:
            show_aside(f"heard  {result.transcript}")
        for call in result.calls:
            show_aside(call_line(call))
        typer.echo(result.reply)
    if out and result.audio:
        write_wav(out, result.audio)


def _as_json(model: str, result: "Exchange") -> dict[str, object]:
    usage = result.usage
    return {
        "model": model,
        "transcript": result.transcript,
        "reply": result.reply,
        "tool_calls": [
            {
                "id": outcome.call.id,
                "name": outcome.call.name,
                "arguments": outcome.call.arguments,
                "status": outcome.status,
                "result": outcome.result,
            }
            for outcome in result.calls
        ],
        "timings_ms": result.timings_ms,
        "tokens": {"cached": usage.cached, "read": usage.read, "generated": usage.generated},
    }
