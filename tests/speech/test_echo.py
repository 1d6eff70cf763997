from itertools import pairwise

import numpy as np
import pytest

from benchmarks import barge_in
from boltvoice.speech.echo import EchoCanceller
from boltvoice.speech.vad import FRAME, RATE, Detector
from tests.data import public_data
from tests.speech.sounds import recording

ROOMS = pytest.mark.parametrize(("delay", "gain"), [(0.01, 0.3), (0.06, 0.3), (0.25, 0.2)])


@pytest.fixture(scope="module")
def played(speech):
    text = "Yes, we have two screens in stock. Fitting one takes about an hour. We are open until six today."
    samples = speech.voice.synthesise(text).resampled(RATE).samples
    return np.pad(samples, (0, 20 * FRAME - len(samples) % FRAME))


def through_room(played, delay, gain):
    """The direct sound after `delay` seconds, 0.3 s of reverberation, and the microphone's hiss."""
    random, length = np.random.default_rng(0), int(0.3 * RATE)
    tail = random.normal(0, 1, length) * 10 ** (-3 * np.arange(length) / length)
    response = gain * np.r_[np.zeros(int(delay * RATE)), 1, 0.5 * tail / np.linalg.norm(tail)]
    size = 2**19
    echo = np.fft.irfft(np.fft.rfft(played, size) * np.fft.rfft(response, size))[: len(played)]
    return (echo + random.normal(0, 0.001, len(played))).astype(np.float32)


def cancelled(microphone, played, block=FRAME):
    canceller, edges = EchoCanceller(), range(0, len(played) + block, block)
    return np.concatenate([canceller.cancel(microphone[a:b], played[a:b]) for a, b in pairwise(edges)])


def voiced(samples):
    return Detector().probabilities(samples) > 0.5


@ROOMS
def test_its_own_voice_is_not_speech(played, delay, gain):
    microphone = through_room(played, delay, gain)
    assert voiced(microphone).mean() > 0.6
    assert voiced(cancelled(microphone, played)).sum() <= 2


@ROOMS
def test_a_user_talking_over_it_is_speech(played, delay, gain):
    user = recording("librivox_0880")[0].samples[3500:]
    microphone, start = through_room(played, delay, gain), 80 * FRAME
    microphone[start : start + len(user)] += user * 0.5 / np.abs(user).max()
    assert voiced(cancelled(microphone, played))[80 : 80 + len(user) // FRAME].mean() > 0.3


def test_with_nothing_playing_the_user_comes_through_within_20_ms(played):
    output = cancelled(played, np.zeros_like(played))
    assert voiced(output).sum() == pytest.approx(voiced(played).sum(), rel=0.1)
    envelope, expected = np.abs(output), np.abs(played[: 2 * RATE])
    assert np.correlate(envelope[: 2 * RATE + 1000], expected).argmax() <= 0.02 * RATE


@pytest.mark.parametrize("block", [37, 160, 4000])
def test_the_size_of_the_blocks_does_not_matter(played, block):
    microphone = through_room(played, 0.05, 0.3)
    np.testing.assert_array_equal(cancelled(microphone, played, block), cancelled(microphone, played))


def device(name):
    return barge_in.device(public_data("echo"), name)


def test_real_echo_alone_never_barges_in():
    assert barge_in.barge_in_at(*device("farend_singletalk")) is None


@pytest.mark.parametrize(("name", "start"), [("nearend_singletalk", 0.1), ("doubletalk", 4.15)])
def test_real_user_barges_in_within_400_ms(name, start):
    assert start < barge_in.barge_in_at(*device(name)) < start + 0.4


def test_real_user_barges_in_over_loud_echo_also_while_the_room_is_learnt():
    delays = list(barge_in.delays_ms(public_data("echo"), [1.3, 1.7, 2.2, 5.6], gain=1))
    assert all(0 < delay < 400 for delay in delays), delays
