import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Resampler

RATES = [(48000, 16000), (44100, 16000), (8000, 16000), (22050, 24000), (22050, 48000), (16001, 16000)]


def tone(hertz, rate, length):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(length) / rate)).astype(np.float32)


def test_pcm16_survives_a_round_trip():
    data = np.arange(-32768, 32768, dtype="<i2").tobytes()
    assert Audio.from_pcm16(data, 16000).to_pcm16() == data


def test_too_loud_is_clipped_and_does_not_wrap():
    assert np.frombuffer(Audio(np.array([2.0, -2.0]), 8000).to_pcm16(), "<i2").tolist() == [32767, -32768]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Audio.from_pcm16(b"abc", 8000),
        lambda: Audio(np.zeros(2), 0),
        lambda: Audio(np.zeros((2, 2)), 8),
    ],
)
def test_impossible_audio_is_refused(make):
    with pytest.raises(InputError):
        make()


def test_resampling_keeps_pitch_and_length():
    audio = Audio(tone(440, 22050, 22050), 22050).resampled(16000)
    assert (audio.rate, audio.seconds) == (16000, 1)
    assert np.abs(np.fft.rfft(audio.samples)).argmax() == 440


@pytest.mark.parametrize(("source", "target"), RATES)
def test_a_stream_is_resampled_truly_and_holds_back_under_3_ms(source, target):
    output = Resampler(source, target).feed(tone(1000, source, source))
    assert 0 <= target - len(output) < 0.003 * target
    assert np.abs(output - tone(1000, target, len(output)))[100:].max() < 1e-3


def test_what_the_lower_rate_cannot_carry_is_removed():
    assert np.abs(Resampler(48000, 16000).feed(tone(10000, 48000, 9600))[100:]).max() < 1e-3


@given(st.sampled_from(RATES), st.lists(st.integers(0, 2000), max_size=8))
def test_the_blocks_of_a_stream_do_not_change_it(rates, cuts):
    samples, resampler = tone(700, rates[0], 2000), Resampler(*rates)
    joined = np.concatenate([resampler.feed(block) for block in np.split(samples, sorted(cuts))])
    np.testing.assert_allclose(joined, Resampler(*rates).feed(samples), atol=1e-6)
