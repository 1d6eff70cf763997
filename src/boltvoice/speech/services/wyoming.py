"""Clients of Wyoming, the protocol of Home Assistant's speech services."""

import contextlib
import socket
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, cast

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio
from boltvoice.speech.choice import Choice
from boltvoice.speech.pauses import with_pause

try:
    from wyoming.asr import Transcribe, Transcript
    from wyoming.audio import AudioChunk, AudioChunkConverter, AudioStart, AudioStop
    from wyoming.error import Error
    from wyoming.event import Event, Eventable, read_event, write_event
    from wyoming.tts import Synthesize, SynthesizeVoice
except ImportError as error:
    raise InputError('A Wyoming service needs an extra. Install it: pip install "boltvoice[home]"') from error

_CHUNK_BYTES = 8192


class WyomingRecogniser:
    def __init__(self, choice: Choice, language: str) -> None:
        self._choice, self._model, self._language = choice, choice.allow("model").get("model"), language

    def transcribe(self, audio: Audio, *, vocabulary: Sequence[str] = ()) -> str:
        pcm, shape = audio.to_pcm16(), (audio.rate, 2, 1)
        request = [
            Transcribe(self._model, self._language, transcript_names=list(vocabulary) or None),
            AudioStart(*shape),
            *(AudioChunk(*shape, pcm[at : at + _CHUNK_BYTES]) for at in range(0, len(pcm), _CHUNK_BYTES)),
            AudioStop(),
        ]
        *_, last = _exchange(self._choice, "recogniser", request, until="transcript")
        return Transcript.from_event(last).text


class WyomingVoice:
    def __init__(self, choice: Choice) -> None:
        options = choice.allow("voice", "speaker")
        self._choice = choice
        self._voice = (
            SynthesizeVoice(options.get("voice"), speaker=options.get("speaker")) if options else None
        )

    def synthesise(self, text: str) -> Audio:
        events = _exchange(self._choice, "voice", [Synthesize(text, self._voice)], until="audio-stop")
        mono = AudioChunkConverter(width=2, channels=1)
        chunks = [mono.convert(AudioChunk.from_event(one)) for one in events if AudioChunk.is_type(one.type)]
        if not chunks:
            raise BoltvoiceError(f"The voice at {self._choice.place} sent no sound. See its log.")
        return with_pause(Audio.from_pcm16(b"".join(chunk.audio for chunk in chunks), chunks[0].rate), text)


def _exchange(choice: Choice, role: str, request: Iterable[Eventable], *, until: str) -> Iterator[Event]:
    """Yield the service's events. Each request has its own connection, as Home Assistant's do."""
    (_, host, port), name = choice.address(), f"The {role} at {choice.place}"
    try:
        with (
            socket.create_connection((host, port), limits().speech_seconds) as connection,
            contextlib.closing(cast(BinaryIO, connection.makefile("rwb"))) as stream,
        ):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for message in request:
                write_event(message.event(), stream)
            while event := read_event(stream):
                if Error.is_type(event.type):
                    raise BoltvoiceError(f"{name} failed: {Error.from_event(event).text!r:.200}.")
                yield event
                if event.type == until:
                    return
    except OSError as error:
        raise BoltvoiceError(f"{name} does not answer ({error}). Check that it runs.") from error
    raise BoltvoiceError(f"{name} hung up. Check that it is a Wyoming {role}, and see its log.")
