import itertools

import numpy as np
import pytest

from boltvoice import Audio
from boltvoice.speech.text.chunker import chunks
from boltvoice.voice.endpointing import words_of
from boltvoice.voice.timing import Marks, Timing

REPLY = "One of the screens for the iPhone costs $35 at the market on Saturday."


@pytest.fixture(scope="module")
def spoken(timed_voice):
    [chunk] = chunks(REPLY)
    return chunk, timed_voice.synthesise(chunk.text)


def test_written_words_are_where_a_recogniser_hears_them(spoken, speech):
    chunk, audio = spoken
    words = Timing(chunk, REPLY, audio).words
    assert [word for word, *_ in words] == REPLY.split()
    assert all(one[1] < one[2] <= following[1] + 1e-9 for one, following in itertools.pairwise(words))
    for first, last, heard in [(7, 8, {"costs", "35"}), (10, 11, {"market"}), (12, 13, {"saturday"})]:
        part = audio.samples[round(words[first][1] * audio.rate) : round(words[last][2] * audio.rate)]
        padded = Audio(np.pad(part, audio.rate // 4), audio.rate)
        found = set(words_of(speech.recogniser.transcribe(padded)))
        assert found & {"iphone", "costs", "35", "market", "saturday"} == heard


def test_words_that_the_voice_joins_do_not_shift_the_rest():
    [chunk] = chunks(reply := "I am at the **NASA** desk from 9am to 5pm.")
    voiced = ["aɪɐm", "at", "ðə", "nasɐ", "dɛsk", "fɹɒm", "naɪn", "eɪɛm", "tə", "faɪv", "piːʲɛm"]
    audio = Audio(np.zeros(11), 1, words=tuple((word, at, at + 1) for at, word in enumerate(voiced)))
    starts = {word: start for word, start, _ in Timing(chunk, reply, audio).words}
    assert [starts[word] for word in ("at", "NASA", "9am", "to", "5pm.")] == [1, 3, 6, 8, 9]


def test_phonemes_are_where_their_sound_is(spoken):
    _, audio = spoken

    def crossings(phoneme):
        parts = [
            audio.samples[round(a * audio.rate) : round(b * audio.rate)]
            for p, a, b in audio.phonemes
            if p == phoneme
        ]
        return np.mean(np.diff(np.signbit(np.concatenate(parts))))

    assert crossings("s") > 2 * crossings("n")


def test_words_of_a_voice_without_times_are_estimated(spoken):
    chunk, audio = spoken
    estimated = Timing(chunk, REPLY, Audio(audio.samples, audio.rate)).words
    true = Timing(chunk, REPLY, audio).words
    assert [start for _, start, _ in estimated] == pytest.approx([start for _, start, _ in true], abs=0.6)


@pytest.mark.parametrize("block", [1, 441, 10**6])
def test_each_word_comes_once_however_the_sound_is_taken(spoken, block):
    chunk, audio = spoken
    timing, found = Timing(chunk, REPLY, audio), []
    for first in range(0, 5000 if block == 1 else len(audio.samples), block):
        (marks := Marks(audio.rate)).add(timing, first, block)
        found += [first / audio.rate + start for _, start, _ in marks.on(audio.samples[:0]).words]
    assert found and found == pytest.approx([start for _, start, _ in timing.words][: len(found)])
    assert block == 1 or len(found) == len(timing.words)
