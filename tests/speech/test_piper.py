import json
import shutil
import sys

import numpy as np
import onnx.parser
import pytest

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.models.hub.download import fetch
from boltvoice.speech.loading import load_speech, load_voice, voice_files
from boltvoice.speech.piper import Piper
from tests.models.conftest import hub  # noqa: F401


def silence_at_the_ends(audio):
    audible = np.flatnonzero(np.abs(audio.samples) > 0.01)
    return audible[0] / audio.rate, audio.seconds - audible[-1] / audio.rate


@pytest.mark.parametrize(("ending", "pause"), [("", 0.01), (",", 0.12), (".", 0.25), ('?"', 0.25)])
def test_sound_starts_at_once_and_the_pause_fits_the_ending(speech, ending, pause):
    audio = speech.voice.synthesise(f"We have two screens{ending}")
    before, after = silence_at_the_ends(audio)
    assert audio.rate == speech.voice.rate
    assert before <= 0.006
    assert pause <= after <= pause + 0.025
    assert 0.2 < np.abs(audio.samples).max() < 1


@pytest.mark.parametrize("text", ["", " \n", "...", "\0"])
def test_no_words_make_no_sound(speech, text):
    assert speech.voice.synthesise(text).seconds == 0


def test_brackets_and_control_characters_lose_no_words(speech):
    heard = speech.recogniser.transcribe(speech.voice.synthesise("Please bring [[the box]]\0 with you."))
    assert "the box with you" in heard.lower()


def test_a_voice_loads_from_a_path(tmp_path):
    for suffix in ("", ".json"):
        source = fetch("rhasspy/piper-voices", f"en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx{suffix}")
        shutil.copyfile(source, tmp_path / f"mine.onnx{suffix}")
    settings = tmp_path / "mine.onnx.json"
    settings.write_text(settings.read_text(encoding="utf-8"), encoding="utf-16", newline="\r\n")
    assert load_voice(voice=tmp_path / "mine.onnx").synthesise("Hello.").seconds > 0.3


def test_each_wrong_voice_is_explained(tmp_path):
    path = tmp_path / "mine.onnx"
    with pytest.raises(InputError, match="no default voice"):
        load_voice("xx")
    with pytest.raises(InputError, match="neither a file nor a Piper name"):
        load_voice(voice=path)
    path.write_bytes(b"cut off")
    with pytest.raises(InputError, match="configuration beside it"):
        load_voice(voice=path)
    (tmp_path / "mine.onnx.json").write_bytes(b"{}")
    with pytest.raises(InputError, match="not a working Piper voice"):
        load_voice(voice=path)


def test_no_network_and_no_model_is_one_error_and_leaves_nothing(empty_home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("boltvoice.models.hub.download.find_elsewhere", lambda file: None)
    with pytest.raises(ModelUnavailableError):
        load_speech()
    assert not [path for path in empty_home.rglob("*") if path.is_file()]


def test_what_was_fetched_once_works_offline(speech, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert load_speech(language="en-GB").language == "en"


def test_a_default_voice_that_is_not_served_points_to_the_option(hub):  # noqa: F811
    with pytest.raises(ModelUnavailableError, match=r"de_DE-thorsten-medium.*404.*--voice") as raised:
        load_voice("de")
    assert "Check the name" not in str(raised.value)


def test_a_voice_of_another_language_is_a_warning(caplog):
    load_voice("en-GB", "en_US-ljspeech-medium")
    assert not caplog.messages
    load_voice("de", "en_US-ljspeech-medium")
    assert "speaks 'en' and the agent 'de'" in caplog.text


@pytest.mark.parametrize(
    ("phonemes", "module", "extra"),
    [("japanese", "pyopenjtalk", "ja"), ("thai", "tltk", "th"), ("pinyin", "piper.g2pw_onnx", "zh")],
)
def test_a_missing_phonemizer_is_named(tmp_path, monkeypatch, phonemes, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    model, configuration = voice_files("en", None)
    changed = json.loads(configuration.read_bytes()) | {"phoneme_type": phonemes}
    (tmp_path / "voice.json").write_text(json.dumps(changed), encoding="utf-8")
    with pytest.raises(InputError, match=rf"piper-tts\[{extra}\]"):
        Piper(model, tmp_path / "voice.json")


def test_speed_changes_the_pace_and_not_the_words(speech):
    text = "We are open every morning."
    slow = load_voice(voice="en_US-ljspeech-medium?speed=0.7").synthesise(text)
    assert slow.seconds > 1.15 * speech.voice.synthesise(text).seconds
    assert speech.recogniser.transcribe(slow) == text


def test_speaker_is_chosen_by_name_or_number(tmp_path):
    """The model stands in for one with several speakers. Its sound lasts a second for each step of the id."""
    graph = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 15]>
        v (int64[1, N] input, int64[1] input_lengths, float[3] scales, int64[1] sid) => (float[M] output) {
            step = Constant <value = int64[1] {22050}> ()
            length = Mul(sid, step)
            output = ConstantOfShape <value = float[1] {0.5}> (length)
        }"""
    )
    onnx.save(graph, model := tmp_path / "many.onnx")
    speakers = {"num_speakers": 3, "speaker_id_map": {"ann": 0, "bob": 1, "cy": 2}}
    described = json.loads(voice_files("en", None)[1].read_bytes()) | speakers
    (tmp_path / "many.onnx.json").write_text(json.dumps(described), encoding="utf-8")
    lengths = [load_voice(voice=f"{model}?speaker={name}").synthesise("Hi").seconds for name in ("bob", "2")]
    assert lengths == pytest.approx([1, 2], abs=0.05)
    with pytest.raises(InputError, match="below 3, or a name such as ann, bob, cy"):
        load_voice(voice=f"{model}?speaker=dee")


def test_long_sentence_is_made_in_short_runs_that_lose_no_word(speech):
    text = (
        "We have a screen for your phone in the back room and my colleague can fit it while you wait "
        "in the garden or you can leave it here with us and come back after lunch"
    )
    runs = speech.voice._voice.phonemize(text)
    assert len(runs) > 1 and max(map(len, runs)) <= 90
    audio = speech.voice.synthesise(text)
    assert all(run[0] == " " for run in runs[1:])
    assert all(word in speech.recogniser.transcribe(audio).lower() for word in ("screen", "garden", "lunch"))
