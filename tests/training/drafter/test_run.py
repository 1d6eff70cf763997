import json
import logging
import shutil
import signal
from types import SimpleNamespace

import pytest

pytest.importorskip("torch")

from typer.testing import CliRunner

from boltvoice.cli.app import app
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models.files import DiskFullError
from boltvoice.training.drafter import replies, run

QUICK = "--prompts 20 --held-out 3 --max-tokens 12 --epochs 2 --context 2048"
WHOLE = {"draft.json", "rollouts", "checkpoint.pt", "drafter", "drafter.gguf", "report.json"}


def draft(target, out, *more):
    arguments = ["draft", str(target), "--out", str(out), *QUICK.split(), "--json", *map(str, more)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("boltvoice"), "propagate", True)
    caplog.set_level(logging.INFO, "boltvoice")
    return caplog


def test_a_run_survives_ctrl_c_in_each_stage_and_leaves_its_target_alone(
    miniature_gemma, tmp_path, monkeypatch, said
):
    out, before = tmp_path / "run", contents(miniature_gemma)
    roll_out = replies.roll_out

    def interrupted_roll_out(engine, prompts, keep, **options):
        def keep_and_interrupt(*arguments):
            keep(*arguments)
            if not pressed:
                pressed.append(signal.raise_signal(signal.SIGINT))

        pressed = []
        return roll_out(engine, prompts, keep_and_interrupt, **options)

    with monkeypatch.context() as patch:
        patch.setattr(replies, "roll_out", interrupted_roll_out)
        assert draft(miniature_gemma, out).exit_code == 130
    early = replies.stored(out / "rollouts")
    assert 0 < len(early) < 20 and names(out) == {"draft.json", "rollouts"}

    def interrupt_at_step_two(record):
        return not record.getMessage().startswith("Step 2:") or signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(
            logging.getLogger("boltvoice.training.drafter.trainer"), "filters", [interrupt_at_step_two]
        )
        assert draft(miniature_gemma, out, "--resume").exit_code == 130
    assert f"Collecting {len(replies.stored(out / 'rollouts')) - len(early)} replies" in said.text
    assert names(out) == {"draft.json", "rollouts", "checkpoint.pt"}

    said.clear()
    report = json.loads(draft(miniature_gemma, out, "--resume").stdout)
    assert "Training from step 3" in said.text and "Collecting" not in said.text
    assert report["drafter"] == str(out / "drafter.gguf") and report["unchanged"] == report["held_out"] == 3
    assert names(out) == WHOLE and not list(out.rglob(".*"))
    assert contents(miniature_gemma) == before

    finished = contents(out)
    for more, words in [
        ((), "Add --resume"),
        (("--resume", "--max-tokens", 13), "another --max-tokens. Use the one"),
        (("--resume", "--epochs", 3), "another --epochs. To train afresh"),
    ]:
        with pytest.raises(InputError, match=words):
            draft(miniature_gemma, out, *more)
    assert contents(out) == finished


def test_an_unsupported_architecture_leaves_nothing(miniature_gemma, tmp_path):
    target = shutil.copytree(miniature_gemma, tmp_path / "qwen")
    (target / "config.json").write_text('{"model_type": "qwen2"}', encoding="utf-8")
    with pytest.raises(InputError, match="architecture 'qwen2'"):
        draft(target, tmp_path / "run")
    assert names(tmp_path) == {"qwen"}


def test_too_little_disk_is_refused_before_any_work(miniature_gemma, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(DiskFullError, match=r"run needs \d+ MB of disk and 1 MB is free"):
        draft(miniature_gemma, tmp_path / "run")
    assert not names(tmp_path)


def test_too_little_memory_is_refused_before_any_reply_is_collected(miniature_gemma, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "detect", lambda: SimpleNamespace(ram=2_000_000))
    with pytest.raises(BoltvoiceError, match=r"needs over \d+ MB of RAM, and a process can have 2 MB"):
        draft(miniature_gemma, tmp_path / "run")
    assert not names(tmp_path)


def test_it_writes_neither_into_the_target_nor_over_other_files(miniature_gemma, tmp_path):
    with pytest.raises(InputError, match="target's own folder"):
        draft(miniature_gemma, miniature_gemma / "run")
    (tmp_path / "report.json").write_text("mine", encoding="utf-8")
    for out in (tmp_path, tmp_path / "report.json"):
        with pytest.raises(InputError, match="is not a drafter's run"):
            draft(miniature_gemma, out, "--resume")


def test_a_build_of_another_model_is_refused(miniature_gemma, quick_twin, tmp_path):
    with pytest.raises(InputError, match="is not a build of"):
        draft(miniature_gemma, tmp_path / "run", "--model", quick_twin)
