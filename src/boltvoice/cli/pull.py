"""`boltvoice pull`"""

from typing import Annotated

import typer

from boltvoice.cli.options import SpeechOptions, with_option_groups


@with_option_groups
def pull(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="bolt, small, tiny or hf:owner/repo[/file]."),
    ] = None,
    *,
    speech: SpeechOptions,
) -> None:
    """Download ahead, to work offline. With no MODEL: the default model and the speech models."""
    from boltvoice.models.catalog import resolve

    specs: list[str | None] = [*models] if models else [None]
    for model in map(resolve, specs):
        typer.echo(f"{model.name}: {model.path}")
    if not models or speech != SpeechOptions():
        from boltvoice.speech import loading

        language = speech.language or "en"
        loading.pull(
            language=language, whisper=speech.whisper, voice=speech.voice, recogniser=speech.recogniser
        )
        recogniser = speech.recogniser or f"Whisper {speech.whisper}"
        typer.echo(f"speech: {recogniser} and {speech.voice or f'the voice for {language}'}")
