import json

import numpy as np
import pytest

from boltvoice.models.tokenizer import Tokenizer
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio, write_wav
from tests.cli.running import assert_refused, boltvoice


@pytest.mark.parametrize(
    ("content", "words"), [(None, "question.wav"), (b"", "empty"), (b"Dear diary" * 99, "question.wav")]
)
def test_file_that_is_no_recording_is_refused(tmp_path, content, words):
    if content is not None:
        (tmp_path / "question.wav").write_bytes(content)
    assert_refused(boltvoice("ask", "--audio", "question.wav", "--out", "reply.wav", cwd=tmp_path), 2, words)
    assert not (tmp_path / "reply.wav").exists()


def test_silence_invents_no_turn(tmp_path):
    write_wav(tmp_path / "silence.wav", Audio(np.zeros(32_000), 16_000))
    assert_refused(boltvoice("ask", "--audio", tmp_path / "silence.wav", "--json"), 2, "no speech heard")


def test_cut_off_model_is_refused(tmp_path, quick_twin):
    (tmp_path / "cut.gguf").write_bytes(quick_twin.read_bytes()[:-1000])
    assert_refused(boltvoice("ask", "--text", "Hi", "--model", tmp_path / "cut.gguf"), 2, "cut.gguf")


def test_no_network_and_no_model_is_a_failure_at_run_time(empty_home, tmp_path):
    homes = dict.fromkeys(("HF_HOME", "HOME", "USERPROFILE"), str(tmp_path))
    result = boltvoice("ask", "--text", "Hi", HF_HUB_OFFLINE="1", **homes)
    assert_refused(result, 1, "HF_HUB_OFFLINE")
    assert not [file for file in empty_home.rglob("*") if file.is_file() and file.stat().st_size]


def test_agent_file_that_fails_to_import_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("import nothing_such", encoding="utf-8")
    assert_refused(boltvoice("ask", tmp_path / "mine.py", "--text", "Hi"), 2, "nothing_such")


def test_prompt_longer_than_the_context_is_refused(quick_twin):
    assert_refused(boltvoice("ask", "--text", "Hi", "--model", quick_twin, "--context", 128), 2, "--context")


def test_after_a_restart_little_more_than_the_message_is_read(empty_home, quick_twin):
    question = "Do you repair tablets as well?"
    options = ("--model", quick_twin, "--max-tokens", 4, "--json")
    cold = json.loads(boltvoice("ask", "--text", "Hello", *options).stdout)
    warm = json.loads(boltvoice("ask", "--text", question, *options).stdout)
    assert list(warm) == ["model", "transcript", "reply", "tool_calls", "timings_ms", "tokens"]
    assert cold["tokens"]["cached"] == 0 and warm["tokens"]["cached"] > 200
    assert warm["tokens"]["read"] <= len(Tokenizer.from_gguf(quick_twin).encode([question])) + 16


@pytest.mark.slow
def test_demo_answers_the_spoken_question_from_the_tool(tmp_path, speech):
    result = boltvoice("demo", "--model", "small", cwd=tmp_path)
    assert result.returncode == 0 and "check_stock" in result.stdout, result.stderr
    assert all(stage in result.stdout for stage in ("recognition", "first token", "first sound", "total"))
    heard = speech.recogniser.transcribe(read_audio(tmp_path / "boltvoice-reply.wav")).lower()
    assert "two" in heard or " 2" in heard
