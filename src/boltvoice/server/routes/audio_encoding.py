"""Speech in the formats of OpenAI's speech API."""

import io
import math
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

import numpy as np

from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import wav_bytes

if TYPE_CHECKING:
    import av

RATE = 24_000

Format = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]
MEDIA_TYPES: dict[Format, str] = {
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "pcm": "audio/pcm",
}
_CONTAINERS_AND_CODECS = {
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    "aac": ("adts", "aac"),
    "flac": ("flac", "flac"),
}


def encode(pcm: bytes, form: Format) -> bytes:
    """A whole file of 16-bit mono samples at `RATE`."""
    if form == "wav":
        return wav_bytes(Audio.from_pcm16(pcm, RATE))
    import av  # FFmpeg's libraries are large, and WAV needs none of them.

    container, codec = _CONTAINERS_AND_CODECS[form]
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        output.mux(stream.encode(_frame(pcm)))
        output.mux(stream.encode(None))
    return file.getvalue()


def at_speed(pcm: bytes, speed: float) -> bytes:
    """Faster or slower, at the same pitch."""
    if speed == 1 or not pcm:
        return pcm
    import av

    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=RATE, format="s16", layout="mono", time_base=Fraction(1, RATE))
    halves = [graph.add("atempo", str(math.sqrt(speed))) for _ in range(2)]  # One is good from 0.5 to 2.
    graph.link_nodes(source, *halves, graph.add("abuffersink")).configure()
    graph.push(_frame(pcm))
    graph.push(None)
    stretched = b""
    try:
        while True:
            stretched += graph.pull().to_ndarray().tobytes()
    except EOFError:
        return stretched


def _frame(pcm: bytes) -> "av.AudioFrame":
    import av

    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = RATE, 0
    return frame
