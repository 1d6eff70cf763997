import wave

import numpy as np

from boltvoice.speech.audio_files import write_wav
from tests.cli.running import assert_refused, boltvoice


def test_recording_is_answered_and_both_sides_are_taped(tmp_path, speech):
    write_wav(tmp_path / "in.wav", speech.voice.synthesise("When are you open?"))
    (tmp_path / "plain.py").write_text('import boltvoice\nagent = boltvoice.Agent("Chat.")', encoding="utf-8")
    options = ("--audio", "in.wav", "--out", "both.wav", "--model", "tiny", "--max-tokens", 6, "--verbose")
    result = boltvoice("talk", "plain.py", *options, cwd=tmp_path)
    assert result.returncode == 0 and result.stdout.strip(), result.stderr
    assert "are you open" in result.stderr and "first sound" in result.stderr
    with wave.open(str(tmp_path / "both.wav")) as tape:
        sides = np.frombuffer(tape.readframes(tape.getnframes()), dtype="<i2").reshape(-1, 2)
    user, agent = (np.flatnonzero(np.abs(side) > 1000) for side in sides.T)
    assert user[-1] < agent[0]


def test_without_portaudio_it_says_what_to_install(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')", encoding="utf-8")
    result = boltvoice("talk", PYTHONPATH=str(tmp_path))
    assert_refused(result, 1, "install")
    assert "boltvoice serve" in result.stderr
