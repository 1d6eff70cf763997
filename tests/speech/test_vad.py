import numpy as np
import pytest

from boltvoice.speech.audio import Audio
from boltvoice.speech.vad import FRAME, RATE, Detector, has_speech
from tests.speech.sounds import noises


@pytest.fixture(scope="module")
def spoken(speech):
    samples = speech.voice.synthesise("Have you got a screen for my phone?").resampled(RATE).samples
    return np.pad(samples, (30 * FRAME, 30 * FRAME - len(samples) % FRAME))


def test_a_stream_is_speech_only_while_someone_speaks(spoken):
    detector = Detector()
    voiced = np.array([detector.probability(frame) > 0.5 for frame in spoken.reshape(-1, FRAME)])
    assert not voiced[:30].any()
    assert voiced[33:-40].mean() > 0.9
    assert not voiced[-20:].any()


def test_streams_do_not_disturb_each_other(spoken):
    ours, other, heard = Detector(), Detector(), []
    for frame in spoken.reshape(-1, FRAME):
        other.probability(frame[::-1])
        heard.append(ours.probability(frame))
    np.testing.assert_allclose(heard, Detector().probabilities(spoken), atol=1e-4)


def test_a_broken_frame_does_not_deafen_the_stream(spoken):
    detector = Detector()
    detector.probability(np.full(FRAME, np.nan))
    assert detector.probabilities(spoken).max() > 0.9


@pytest.mark.parametrize("gain", [1, 0.01, 0.001])
def test_quiet_speech_counts(spoken, gain):
    assert has_speech(Audio.from_pcm16(Audio(spoken * gain, RATE).to_pcm16(), RATE))


@pytest.mark.parametrize("name", noises())
def test_noise_is_not_speech(name):
    assert not has_speech(noises()[name])
