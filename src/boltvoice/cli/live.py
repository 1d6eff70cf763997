"""The live view of a spoken conversation."""

import shutil
import sys
from collections.abc import AsyncIterator

import typer

from boltvoice.agent.events import Event, TurnFinished
from boltvoice.cli.terminal import exit_status, show_error
from boltvoice.cli.transcript import Transcript, printable
from boltvoice.voice.events import Heard, ReplyPlayed, SpeechFailed, Timeline, UserStarted


async def show_live(events: AsyncIterator[Event], *, verbose: bool) -> int:
    """Show events until they end. Returns the exit status that the last failed turn calls for."""
    transcript, status = Transcript(verbose=verbose), 0
    timeline: Timeline | None = None
    async for event in events:
        match event:
            case UserStarted():
                transcript.end_line()
                _in_progress("...")
            case Heard(text, final=False):
                _in_progress(f"{text} ...")
            case Heard(text):
                if text:
                    transcript.end_line()
                if not transcript.in_reply:
                    _in_progress(None)
                if text:
                    typer.echo(f"{_YOU}{printable(text)}", err=True)
            case Timeline():
                timeline = event
            case ReplyPlayed(text, interrupted):
                if timeline:
                    transcript.aside(_wait_line(timeline, verbose))
                if interrupted:
                    transcript.aside(f'cut    after "{text}"' if text else "cut    before a word was played")
                timeline = None
            case SpeechFailed(error):
                show_error(str(error))
            case _:
                transcript.show(event)
        if isinstance(event, TurnFinished | SpeechFailed) and event.error:
            status = exit_status(event.error)
    return status


_YOU = typer.style("you    ", fg="cyan", bold=True)


def _in_progress(text: str | None) -> None:
    """Rewrite the current line with the words so far, or clear it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 8
        line = _YOU + typer.style(printable(text)[-width:], dim=True) if text else ""
        typer.echo(f"\r\x1b[K{line}", nl=False, err=True)


def _wait_line(timeline: Timeline, verbose: bool) -> str:
    if not verbose:
        return f"wait   {timeline.first_sound_ms:,.0f} ms"
    return (
        f"wait   end of speech 0, transcript {timeline.transcript_ms:,.0f}, "
        f"first token {timeline.first_token_ms:,.0f}, turn final {timeline.turn_final_ms:,.0f}, "
        f"first sound {timeline.first_sound_ms:,.0f} ms"
    )
