"""The sound card that both sides talk to, and all that is measured of a turn. It needs only NumPy."""

import asyncio
import time
from itertools import pairwise

import numpy as np

RATE = 16_000
BLOCK = RATE // 50
AUDIBLE = 0.01
TIMEOUT_SECONDS = 90
_NOTICEABLE_SECONDS = 0.1
_BUFFER_SECONDS = 0.02  # A block may come this late without a gap.


class Card:
    """Hands over each 20 ms of a clip when it has been spoken, and plays what it is given without a gap."""

    def __init__(self, clip, last_voiced):
        self.clip = clip
        self.started = time.perf_counter()
        self.speech_end = self.started + last_voiced / RATE
        self.transcripts = []
        self.reply = ""
        self._calls = []
        self._filler = False
        self._turns = []
        self._marks = {}
        self._played = []
        self._free_at = 0.0

    async def microphone(self, until):
        """The clip and then silence, in real time."""
        for end in range(BLOCK, TIMEOUT_SECONDS * RATE, BLOCK):
            await asyncio.sleep(self.started + end / RATE - time.perf_counter())
            block = self.clip[end - BLOCK : end]
            yield np.pad(block, (0, BLOCK - len(block)))
            if end >= len(self.clip) and until():
                return
        raise TimeoutError("The agent did not answer.")

    def play(self, samples, rate):
        """Queue sound behind what is playing, so that nobody has to sit through the reply."""
        if len(samples):
            now = time.perf_counter()
            start = self._free_at if now < self._free_at + _BUFFER_SECONDS else now
            self._played.append((start, samples, rate))
            self._free_at = start + len(samples) / rate

    def tapping(self, play, rate):
        """Wrap a function that returns the speaker's next samples, so that they are played here."""

        def tapped(*arguments):
            self.play(samples := play(*arguments), rate)
            return samples

        return tapped

    def turn_final(self):
        self._turns.append(time.perf_counter())
        self._free_at = 0.0
        self.reply = ""

    def called(self, name, arguments):
        self._calls.append((time.perf_counter(), name, dict(arguments)))
        self._filler = self._filler or bool(self.reply.strip())
        self.mark("tool")

    def mark(self, stage, at=None):
        self._marks[stage] = at or time.perf_counter()

    @property
    def answered(self):
        return (
            bool(self._turns)
            and self._turns[-1] > self.speech_end - 0.3
            and len(self._audible(self._turns[-1])) > 0
        )

    def result(self, whole):
        answer = self._audible(self._turns[-1])
        gaps = np.diff(answer)
        spans = [(start, start + len(samples) / rate) for start, samples, rate in self._played]
        dry = [after - until for (_, until), (after, _) in pairwise(spans) if answer[0] < until < answer[-1]]
        stages = {**self._marks, "turn_final": self._turns[-1], "wait": answer[0]}
        return {
            f"{stage}_ms": round(float(at - self.speech_end) * 1000, 1) for stage, at in stages.items()
        } | {
            "transcript": " ".join(" ".join(self.transcripts).split()),
            "reply": self.reply.strip(),
            "calls": [call[1:] for call in self._calls],
            "filler": self._filler,
            "whole": whole,
            # Judged by what the user meets. A turn that was taken back unheard is no fault, on either side.
            "early": bool(min([self._audible(0)[0], *(call[0] for call in self._calls)]) < self.speech_end),
            # The speaker had nothing to play. Silence also counts the voice's own pauses at punctuation.
            "stalls_ms": round(sum(dry) * 1000, 1),
            "silence_in_reply_ms": round(float(gaps[gaps > _NOTICEABLE_SECONDS].sum()) * 1000, 1),
        }

    def _audible(self, since):
        """The time of every audible sample."""
        times = [
            start + np.flatnonzero(np.abs(samples) > AUDIBLE) / rate
            for start, samples, rate in self._played
            if start >= since
        ]
        return np.concatenate([[], *times])
