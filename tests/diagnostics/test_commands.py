import json
import struct

import pytest

from tests.cli.running import boltvoice


@pytest.fixture
def run(empty_home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return boltvoice


def test_fit_knows_bolt_offline(run):
    report = json.loads(
        run("fit", "bolt", "--context", 4096, "--memory", "4GiB", "--vram", 0, "--json").stdout
    )
    assert (report["tables_bytes"], report["working_bytes"]) == (3_707_764_736, 2_456_852_648)
    assert (report["fits"], report["vram_bytes"]) == (True, 0)
    assert report["ram_bytes"] == sum(part["ram"] for part in report["parts"].values()) < 4 * 2**30


def test_fit_recommends_a_smaller_build_for_a_small_card(run):
    shown = run("fit", "--memory", "16GiB", "--vram", "3.5GB", "--no-speech").stdout
    assert "Only part of it fits on the GPU. All of --model bolt-q4 would." in shown


def test_fit_refuses_an_absurd_header_in_one_line(run, tmp_path):
    (tmp_path / "odd.gguf").write_bytes(b"GGUF" + struct.pack("<IQQQ", 3, 1, 1, 2**62))
    done = run("fit", tmp_path / "odd.gguf")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_bench_measures_us_and_the_defaults_and_leaves_nothing_behind(run, quick_twin, empty_home):
    report = json.loads(run("bench", "--model", quick_twin, "--prompt", 64, "--cached", 64, "--json").stdout)
    ours, defaults = report["results"]
    for key in ("first_token_ms", "reading_tokens_per_second", "tokens_per_second", "ram_bytes"):
        assert min(ours[key], defaults[key]) > 0
    assert ours["restored_first_token_ms"] > 0
    assert report["published"][0]["first_token_ms"] == 1238
    assert list(empty_home.iterdir()) == []


def test_doctor_passes_the_machine_and_fails_a_model_that_talks_nonsense(run, quick_twin):
    done = run("doctor", "--model", quick_twin, "--json")
    statuses = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert (statuses["llama.cpp"], statuses["model"], statuses["plain answer"]) == ("ok", "ok", "failed")
    assert done.returncode == 1
