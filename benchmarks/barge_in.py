"""How soon a user who speaks over real echo pauses the reply.

    python benchmarks/barge_in.py FOLDER

FOLDER holds NAME_mic.wav and NAME_lpb.wav for farend_singletalk, nearend_singletalk and doubletalk.
"""

import json
import sys
from pathlib import Path

import numpy as np

from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.echo import EchoCanceller
from boltvoice.speech.vad import FRAME, RATE, Detector
from boltvoice.voice.turn_taking import TurnTaking

PHRASES = (0.13, 4.04, 6.02)  # Seconds at which the near end begins one.
MOMENTS = {
    "learning": (1.3, 1.5, 1.7, 1.9, 2.2, 2.5, 2.9),
    "learnt": (3.5, 3.9, 5.2, 5.6, 6.1, 7.2, 7.9, 8.5),
}


def device(folder, name):
    return [read_audio(folder / f"{name}_{side}.wav").resampled(RATE).samples for side in ("mic", "lpb")]


def barge_in_at(microphone, played):
    """The second at which a reply would pause, or None."""
    canceller, vad, now = EchoCanceller(), Detector(), 0
    turns = TurnTaking(lambda: now / RATE)
    for now in range(FRAME, min(len(microphone), len(played)), FRAME):
        if turns.frame(
            vad.probability(canceller.cancel(microphone[now - FRAME : now], played[now - FRAME : now]))
        ):
            return now / RATE
    return None


def delays_ms(folder, moments, gain):
    """The near end is added to the far end's echo at each moment, for 1.5 s. None is a miss."""
    (echo, played), user = device(folder, "farend_singletalk"), device(folder, "nearend_singletalk")[0]
    for index, moment in enumerate(moments):
        phrase = user[round(PHRASES[index % len(PHRASES)] * RATE) :][: RATE * 3 // 2]
        speech = np.pad(gain * phrase, (round(moment * RATE), 0))
        at = barge_in_at(echo[: len(speech)] + speech, played)
        yield at and round((at - moment) * 1000)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in ("farend_singletalk", "nearend_singletalk", "doubletalk"):
        print(name, barge_in_at(*device(folder, name)))
    for decibels in (0, -6, -12):
        for phase, moments in MOMENTS.items():
            print(
                f"{decibels} dB, {phase}:",
                json.dumps(list(delays_ms(folder, moments, 10 ** (decibels / 20)))),
            )
