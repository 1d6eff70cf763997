import io
import math
import struct
import wave

import av
import numpy as np
import pytest

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio, wav_bytes, write_wav


def tone(rate=16000, seconds=1):
    return Audio(0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate), rate)


def encoded(container, codec, rate, layout, sound=None):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        samples = np.tile((sound or tone(rate)).resampled(rate).samples, (stream.layout.nb_channels, 1))
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
        frame.sample_rate = rate
        file.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "kind",
    [
        ("wav", "pcm_u8", 8000, "mono"),
        ("wav", "pcm_mulaw", 8000, "mono"),
        ("wav", "pcm_s24le", 96000, "5.1"),
        ("wav", "pcm_f32le", 44100, "stereo"),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("flac", "flac", 22050, "stereo"),
        ("ogg", "libopus", 48000, "mono"),
        ("ipod", "aac", 44100, "stereo"),
        ("webm", "libopus", 48000, "stereo"),
    ],
    ids=str,
)
def test_a_format_is_told_by_content_not_by_name(tmp_path, kind):
    path = tmp_path / "zoë 100%d.txt"
    path.write_bytes(encoded(*kind))
    for audio in (read_audio(path), read_audio(path.read_bytes())):
        assert audio.rate == kind[2]
        assert audio.seconds == pytest.approx(1, abs=0.06)
        assert np.abs(np.fft.rfft(audio.samples)).argmax() / audio.seconds == pytest.approx(440, abs=2)
        assert audio.samples.std() == pytest.approx(0.35, abs=0.03)


@pytest.mark.parametrize(
    ("codec", "rate", "layout", "gain"),
    [
        ("pcm_s16le", 8000, "mono", 1),
        ("pcm_s24le", 48000, "stereo", 0.002),
        ("pcm_f32le", 44100, "stereo", 32768),
    ],
)
def test_a_recording_is_heard_as_the_clean_one_is(speech, codec, rate, layout, gain):
    said = speech.voice.synthesise("Have you got a screen for my phone?")
    heard = read_audio(encoded("wav", codec, rate, layout, Audio(said.samples * gain, said.rate)))
    assert "you got a screen for my phone" in speech.recogniser.transcribe(heard).lower()


def wav_of_floats(*channels):
    data = np.stack(channels, axis=1).astype("<f4").tobytes()
    count = len(channels)
    layout = struct.pack("<IHHIIHH", 16, 3, count, 16000, 64000 * count, 4 * count, 32)
    return (
        b"RIFF%bWAVEfmt %bdata%b" % (struct.pack("<I", 36 + len(data)), layout, struct.pack("<I", len(data)))
        + data
    )


@pytest.mark.parametrize("gains", [(65536,), (2, 0)], ids=["unscaled", "one side"])
def test_a_miswired_or_unscaled_recording_keeps_its_sound(gains):
    heard = read_audio(wav_of_floats(*(tone().samples * gain for gain in gains))).samples
    assert 0.49 < heard.max() <= 1 and np.corrcoef(heard, tone().samples)[0, 1] > 0.999


def test_a_microphone_array_is_mixed_down():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((12, 2, 16000, 0, "NONE", ""))
        file.writeframes(Audio(np.repeat(tone().samples, 12), 16000).to_pcm16())
    np.testing.assert_allclose(read_audio(buffer.getvalue()).samples, tone().samples, atol=1e-4)


@pytest.mark.parametrize("kind", [("wav", "pcm_s16le", 16000, "stereo"), ("flac", "flac", 16000, "mono")])
def test_a_recording_that_was_cut_off_is_read_as_far_as_it_goes(kind):
    data = encoded(*kind)
    assert 0.4 < read_audio(data[: len(data) * 9 // 10 | 1]).seconds < 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no audio file"),
        (b"", "is empty"),
        (b"Have you got a screen?\n" * 50, "not audio"),
        (np.random.default_rng(0).bytes(5000), "not audio"),
        (wav_bytes(Audio(np.zeros(0), 16000)), "no sound|not audio"),
        (b"ffconcat version 1.0\nfile other.wav\n", "not audio"),
    ],
    ids=["missing", "empty", "text", "random", "header only", "playlist"],
)
def test_what_is_not_audio_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    write_wav("other.wav", tone())
    if content is not None:
        (tmp_path / "in.wav").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_audio("in.wav")


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_audio(tmp_path)


def test_the_limit_on_length_can_be_set_and_lifted(monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_UTTERANCE_SECONDS", "2")
    assert read_audio(wav_bytes(tone(seconds=2))).seconds == 2
    assert read_audio(wav_bytes(tone(seconds=3)), max_seconds=math.inf).seconds == 3
    with pytest.raises(InputError, match="longer than 2 s"):
        read_audio(wav_bytes(tone(seconds=3)))


def test_a_written_file_reads_back_and_nothing_else_is_left(tmp_path):
    write_wav(tmp_path / "out.wav", tone())
    assert read_audio(tmp_path / "out.wav").to_pcm16() == tone().to_pcm16()
    for wrong in (tmp_path / "missing" / "out.wav", tmp_path):
        with pytest.raises(InputError, match="Cannot write"):
            write_wav(wrong, tone())
    assert [path.name for path in tmp_path.iterdir()] == ["out.wav"]
