"""What waiting for a wake word or a wake phrase costs, and how often each wakes wrongly.

    python benchmarks/wake.py FOLDER...

Every WAV in the folders is heard as talk that is not meant for the agent. The figure is this process's CPU
time, as a share of one core over the length of the sound, so other work on the machine barely changes it.
"""

import argparse
import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import boltvoice
from boltvoice.speech.audio import Audio, Samples
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import load_speech, load_voice
from boltvoice.speech.vad import RATE
from boltvoice.speech.wake_word import WakeWord
from boltvoice.voice.session import TurnPolicy, VoiceSession

WORDS = ("hey_jarvis", "okay_nabu", "hey_mycroft", "alexa")
VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
BLOCK = RATE // 50


async def listen(session: VoiceSession, samples: Samples) -> tuple[float, bool]:
    """Return the CPU's seconds, and whether it woke. Recognition takes no time on the sound's clock."""
    async with session:
        began, woke = time.process_time(), False
        for start in range(0, len(samples), BLOCK):
            session.hear(Audio(samples[start : start + BLOCK], RATE))
            if session.recognition and not session.recognition.done():
                await session.recognition
            if woke := session._turns._woken_at >= 0:
                break
        return time.process_time() - began, woke


async def report(
    name: str, new: Callable[[], VoiceSession], talk: list[Samples], calls: list[Samples]
) -> None:
    quiet = np.random.default_rng(0).normal(0, 0.002, 60 * RATE).astype(np.float32)
    idle, _ = await listen(new(), quiet)
    seconds, wakes = zip(*[await listen(new(), clip) for clip in talk], strict=True)
    heard = sum([(await listen(new(), clip))[1] for clip in calls])
    busy = sum(seconds) / (sum(map(len, talk)) / RATE)
    print(f"| {name} | {idle / 60:.1%} | {busy:.1%} | {sum(wakes)} | {heard} of {len(calls)} |", flush=True)


async def main(folders: list[Path]) -> None:
    def padded(audio: Audio) -> Samples:
        return np.pad(audio.resampled(RATE).samples, RATE // 2)

    talk = [padded(read_audio(path)) for folder in folders for path in sorted(folder.glob("*.wav"))]
    speech, voices = load_speech(gpu=False), [load_voice("en", name) for name in VOICES]
    print(f"{len(talk)} recordings, {sum(map(len, talk)) / RATE:.0f} s\n")
    print("| Listening for | CPU, quiet room | CPU, others talking | False wakes | Woken when called |")
    async with boltvoice.load("tiny") as model:

        def session(policy: TurnPolicy, word: str | None) -> VoiceSession:
            conversation = model.conversation(boltvoice.Agent("Help."))
            return VoiceSession(conversation, speech, policy, wake_word=WakeWord(word) if word else None)

        for word in (*WORDS, None):
            phrase = WakeWord(word or WORDS[0]).phrase
            calls = [padded(voice.synthesise(f"{phrase}, what time is it?")) for voice in voices]
            policy = TurnPolicy(wake_phrase=None if word else phrase)
            name = f"--wake-word {word}" if word else f'--wake "{phrase}"'
            await report(name, partial(session, policy, word), talk, calls)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    asyncio.run(main(parser.parse_args().folders))
