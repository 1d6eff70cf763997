"""When each word of a reply is spoken, for subtitles and lip sync."""

import functools
import itertools
import math
import re

from boltvoice.speech.audio import Audio, Samples, Span, shifted
from boltvoice.speech.text.chunker import Chunk

# How many words of the text and of the voice may pair up. eSpeak joins "of the", and splits "iPhone".
_PAIRINGS = ((1, 1), (2, 1), (3, 1), (1, 2), (1, 3))
_UNEVEN_COST = 1.5
_VOWELS = "aeiouæɐɑɒɔəɚɛɜɪʊʌ"


class Timing:
    """The times in one chunk's sound. They are worked out only if a transport asks."""

    def __init__(self, chunk: Chunk, reply: str, audio: Audio) -> None:
        """The chunk's offsets are in `reply`."""
        self.phonemes = audio.phonemes
        self._chunk, self._reply, self._voiced, self._seconds = chunk, reply, audio.words, audio.seconds

    @functools.cached_property
    def words(self) -> tuple[Span, ...]:
        """The reply's words as they are written: "$5" lasts as long as "five dollars"."""
        chunk, spans = self._chunk, []
        said = [word.said.split() for word in chunk.words]
        times = iter(_aligned([one for word in said for one in word], self._voiced))
        start, share = chunk.start, 0.0
        for word, parts in zip(chunk.words, said, strict=True):
            own = list(itertools.islice(times, len(parts))) or [
                (share * self._seconds, word.share * self._seconds)
            ]
            marks = re.match(r"[^\w\s]*", self._reply[word.end : chunk.end])
            end = word.end + (marks.end() if marks else 0)
            written = re.sub("[*`]", "", self._reply[start:end]).strip()
            spans.append((written, own[0][0], own[-1][1]))
            start, share = end, word.share
        return tuple(spans)


class Marks:
    """Collects the words and phonemes that begin in one block of playback."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._filled = 0
        self._words: tuple[Span, ...] = ()
        self._phonemes: tuple[Span, ...] = ()

    def add(self, timing: Timing, first: int, count: int) -> None:
        """The block goes on with `count` samples of a chunk, from its sample `first`."""

        def beginning(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            inside = (span for span in spans if first <= span[1] * self._rate < first + count)
            return shifted(inside, (self._filled - first) / self._rate)

        self._words += beginning(timing.words)
        self._phonemes += beginning(timing.phonemes)
        self._filled += count

    def on(self, samples: Samples) -> Audio:
        return Audio(samples, self._rate, words=self._words, phonemes=self._phonemes)


def _aligned(said: list[str], voiced: tuple[Span, ...]) -> list[tuple[float, float]]:
    """Return the words' times, from the voice's words of like length and first sound. Empty if none fit."""
    lengths = [max(1, sum(map(str.isalnum, word))) for word in said]
    sizes = [len(text) for text, *_ in voiced]
    ratio = sum(sizes) / max(sum(lengths), 1)
    reach = abs(len(lengths) - len(sizes)) + 2

    @functools.cache
    def best(word: int, other: int) -> tuple[float, tuple[tuple[int, int], ...]]:
        if word >= len(lengths) or other >= len(sizes) or abs(word - other) > reach:
            return (0 if (word, other) == (len(lengths), len(sizes)) else math.inf), ()
        choices = []
        for mine, theirs in _PAIRINGS:
            cost, rest = best(word + mine, other + theirs)
            cost += abs(ratio * sum(lengths[word : word + mine]) - sum(sizes[other : other + theirs]))
            choices.append((cost + _UNEVEN_COST * (mine + theirs - 2), ((mine, theirs), *rest)))
        cost, pairings = min(choices)
        return cost + _unlikeness(said[word][0].lower(), voiced[other][0][:1].lower()), pairings

    cost, pairings = best(0, 0)
    times: list[tuple[float, float]] = []
    spans = iter(voiced)
    for mine, theirs in pairings if cost < math.inf else ():
        group, joined = list(itertools.islice(spans, theirs)), lengths[len(times) : len(times) + mine]
        start, step = group[0][1], (group[-1][2] - group[0][1]) / sum(joined)
        times += itertools.pairwise(start + step * at for at in itertools.accumulate(joined, initial=0))
    return times


def _unlikeness(letter: str, sound: str) -> float:
    return (letter != sound) + 2 * ((letter in _VOWELS) != (sound in _VOWELS))
