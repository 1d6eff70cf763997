"""Reads audio files of any common format, and writes WAV."""

import io
import os
import secrets
import wave
from pathlib import Path
from typing import BinaryIO

import numpy as np

from boltvoice.errors import InputError
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio

# FFmpeg also reads playlists, which name other files and URLs. Only these self-contained formats are let in.
_CONTAINERS = "wav,w64,mp3,flac,ogg,mov,aac,aiff,caf,matroska"


def read_audio(source: str | os.PathLike[str] | bytes, *, max_seconds: float | None = None) -> Audio:
    """Return a local file, or a file's bytes, mixed down to mono at its own rate.

    The format is told from the content. `max_seconds` defaults to the limit on an utterance;
    `math.inf` lifts it. Whatever cannot be read is an `InputError`.
    """
    limit = limits().utterance_seconds if max_seconds is None else max_seconds
    name = "The audio" if isinstance(source, bytes) else os.fspath(source)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.seekable():
                return read_audio(file.read(), max_seconds=limit)
            if not file.read(1):
                raise InputError(f"{name} is empty. Record it again.")
            file.seek(0)
            audio = _decode(file, name, limit)
    except FileNotFoundError:
        raise InputError(f"There is no audio file at {name}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Name a readable audio file.") from None
    if audio.seconds > limit:
        advice = ", or raise BOLTVOICE_MAX_UTTERANCE_SECONDS" if max_seconds is None else ""
        raise InputError(f"{name} is longer than {limit:g} s. Shorten it{advice}.")
    return audio


def _decode(file: BinaryIO, name: str, limit: float) -> Audio:
    """Stops just past `limit` seconds, so that a long file is refused without being held in memory."""
    import av  # FFmpeg's libraries are large, and a live conversation needs none of them.

    blocks, rate, length = [], 0, 0
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    try:
        with av.open(_Nameless(file), "r", options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise InputError(f"{name} has no sound track. Use a WAV, MP3, FLAC, Ogg or M4A recording.")
            for frame in container.decode(audio=0):
                rate = rate or frame.sample_rate
                # Interleaved, because PyAV cannot hand over more than eight planes.
                (floats,) = av.AudioResampler(format="flt").resample(frame)
                mono = np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, -1).mean(axis=1)
                blocks.append(Audio(mono, frame.sample_rate).resampled(rate).samples)
                length += len(blocks[-1])
                if length > limit * rate:
                    break
    except av.FFmpegError as error:
        # A recording that was cut off while it was being saved is good as far as it goes.
        if not blocks or file.read(1):
            raise InputError(
                f"{name} is not audio, or is damaged. Use a WAV, MP3, FLAC, Ogg or M4A recording."
            ) from error
    if not length:
        raise InputError(f"{name} holds no sound. Record it again.")
    samples = np.nan_to_num(np.concatenate(blocks), posinf=1, neginf=-1)
    return Audio(samples / np.abs(samples).max(initial=1), rate)  # Floats may pass full scale.


class _Nameless:
    """A file without its name, which FFmpeg would take as a hint of the format."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def wav_bytes(audio: Audio) -> bytes:
    """Return a 16-bit mono WAV file."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(audio.rate)
        file.writeframes(audio.to_pcm16())
    return buffer.getvalue()


def write_wav(path: str | os.PathLike[str], audio: Audio) -> None:
    """Writes the whole file, or leaves what was there."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
            target.write_bytes(wav_bytes(audio))
            return
        target = target.resolve()
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            partial.write_bytes(wav_bytes(audio))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
