import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models.conversion.sources import gguf_source, write_model
from boltvoice.models.files import DiskFullError
from boltvoice.models.gguf.header import read_header
from boltvoice.models.gguf.imatrix import read_imatrix
from boltvoice.models.gguf.quantize import Type
from boltvoice.models.memory.machine import Machine
from boltvoice.training.calibration.building import quantize_model
from boltvoice.training.calibration.planning import make_plan
from boltvoice.training.calibration.request import QuantizeRequest
from tests.cli.running import assert_refused, boltvoice
from tests.models.conftest import free_disk  # noqa: F401
from tests.training.calibration.reading import logits_in_llama_cpp

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "builds").mkdir()
    return tmp_path / "builds" / "out.gguf"


def quickly(source, out, **options):
    return quantize_model(QuantizeRequest(str(source), out, calibrate=False, compare=False, **options))


def snapshot(folder):
    return {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()}


def test_a_folder_is_calibrated_compared_and_left_as_it_was(wide_gemma, out):
    before, matrix = snapshot(wide_gemma), out.with_name("matrix.gguf")
    sizes = ["--tokens", "1", "--compare-tokens", "1", "--json"]
    result = boltvoice("quantize", wide_gemma, out, "--save-imatrix", matrix, *sizes)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["type"], report["bytes"], report["calibrated"]) == ("Q4_K_M", out.stat().st_size, True)
    assert 0 < report["kl"] < 0.2 and 0.3 < report["top_token_agreement"] <= 1
    assert {inputs.count for inputs in read_imatrix(matrix).values()} == {report["calibration_tokens"]}
    assert sorted(out.parent.iterdir()) == [matrix, out] and snapshot(wide_gemma) == before

    again, plain = out.with_name("again.gguf"), out.with_name("plain.gguf")
    quantize_model(QuantizeRequest(str(wide_gemma), again, compare=False, imatrix=matrix))
    assert quickly(wide_gemma, plain).bytes == report["bytes"]
    assert again.read_bytes() == out.read_bytes() != plain.read_bytes()


def test_the_comparison_shares_no_prompt_with_calibration(wide_gguf, out, tmp_path):
    conversations = tmp_path / "conversations.jsonl"
    turns = ["Hello", "Hi", "Is it ready?", "Yes"]

    def conversation(number):
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
        return json.dumps({"messages": [*messages, {"role": "user", "content": f"Order {number}"}]})

    conversations.write_text("\n".join(map(conversation, range(10))), encoding="utf-8")
    plan = make_plan(QuantizeRequest(str(wide_gguf), out, conversations=conversations))
    assert (len(plan.calibration), len(plan.held_out)) == (11, 1)
    assert not set(plan.calibration) & set(plan.held_out)


def test_a_size_is_met_to_the_byte_and_the_file_runs(wide_gguf, out):
    usual = quickly(wide_gguf, out).bytes
    assert quickly(wide_gguf, out, max_size=usual).bytes == usual
    for size in (usual - 1, usual * 7 // 10):
        report = quickly(wide_gguf, out, max_size=size)
        assert report.experimental and out.stat().st_size == report.bytes <= size
    assert logits_in_llama_cpp(out, [2, 300, 400]).std() > 0
    with pytest.raises(InputError, match="nothing goes below Q2_K"):
        quickly(wide_gguf, out, max_size=usual // 10)
    assert out.stat().st_size == report.bytes


def test_the_twin_is_not_calibrated_to_be_copied_and_loses_only_what_it_never_uses(quick_twin, out):
    report = quantize_model(QuantizeRequest(str(quick_twin), out, compare=False))
    assert not report.calibrated
    assert len(read_header(quick_twin).tensors) - len(read_header(out).tensors) == 6
    assert (logits_in_llama_cpp(out, [2, 300, 400]) == logits_in_llama_cpp(quick_twin, [2, 300, 400])).all()


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_source_is_never_the_output(link, wide_gguf, out, tmp_path):
    source = shutil.copy(wide_gguf, tmp_path)
    if link:
        link(source, out)
    with pytest.raises(InputError, match="would overwrite"):
        quickly(source, out if link else tmp_path / "builds" / ".." / wide_gguf.name)
    assert Path(source).read_bytes() == wide_gguf.read_bytes()


def test_nothing_is_written_into_a_source_folder_or_over_another_kind_of_file(wide_gemma, out):
    out.write_text("notes", encoding="utf-8")
    before = snapshot(wide_gemma)
    for target in (wide_gemma / "model.safetensors", wide_gemma / "new.gguf", out):
        with pytest.raises(InputError):
            quickly(wide_gemma, target)
        with pytest.raises(InputError):
            quantize_model(QuantizeRequest(str(wide_gemma), out.with_name("other.gguf"), save_imatrix=target))
    assert snapshot(wide_gemma) == before and out.read_text(encoding="utf-8") == "notes"


def test_a_matrix_never_replaces_a_model(wide_gemma, wide_gguf, out):
    with pytest.raises(InputError, match="not an importance matrix"):
        make_plan(QuantizeRequest(str(wide_gemma), out, save_imatrix=wide_gguf))


def test_a_source_too_large_to_run_is_refused_before_it_is_converted(wide_gemma, out, monkeypatch):
    monkeypatch.setattr("boltvoice.engine.backend.detect", lambda: Machine(10**6, 10**6))
    with pytest.raises(BoltvoiceError, match=r"of RAM.*--no-calibrate"):
        make_plan(QuantizeRequest(str(wide_gemma), out))
    assert quickly(wide_gemma, out).bytes


def test_an_unsupported_architecture_is_refused_and_leaves_nothing(wide_gguf, out, tmp_path):
    source, other = gguf_source(wide_gguf), tmp_path / "other.gguf"
    write_model(source, other, {"general.architecture": "qwen3"}, source.tensors[:1], action="")
    assert_refused(boltvoice("quantize", other, out), 2, "'qwen3'")
    assert list(out.parent.iterdir()) == []


def test_too_little_disk_for_the_scratch_files_is_refused_first(wide_gemma, out, free_disk):  # noqa: F811
    free_disk(quickly(wide_gemma, out).bytes + 1)
    out.unlink()
    with pytest.raises(DiskFullError, match="is free"):
        quantize_model(QuantizeRequest(str(wide_gemma), out))
    assert list(out.parent.iterdir()) == []


def test_a_disk_that_fills_up_keeps_the_earlier_file(wide_gguf, out, monkeypatch):
    quickly(wide_gguf, out, mix="Q8_0")
    before = snapshot(out.parent)

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("boltvoice.models.conversion.sources.quantize", fail)
    with pytest.raises(DiskFullError, match="filled up"):
        quickly(wide_gguf, out)
    assert snapshot(out.parent) == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
@pytest.mark.parametrize(("stage", "stop"), [("Calibrating", signal.SIGINT), ("Collecting", signal.SIGTERM)])
def test_an_interruption_leaves_no_file_and_no_process(stage, stop, wide_gemma, out):
    # A shell may have started the tests with Ctrl-C ignored.
    start = "import signal as s, boltvoice.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    command = [sys.executable, "-c", start, "quantize", wide_gemma, out, "--tokens", "1", "--no-compare"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as run:
        assert any(line.startswith(stage) for line in run.stderr)
        while not (children := psutil.Process(run.pid).children()):
            pass
        assert list(out.parent.iterdir())
        run.send_signal(stop)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130 and list(out.parent.iterdir()) == []
    assert psutil.wait_procs(children, timeout=10)[1] == []


@pytest.fixture
def bare_wheel(monkeypatch):
    """As on Windows, where the wheel exports nothing."""
    monkeypatch.setattr("boltvoice.models.gguf.quantize._ggml_quantizer", lambda: None)
    monkeypatch.setattr("boltvoice.training.calibration.llama_api.wheel_library", lambda: None)
    monkeypatch.setenv("PATH", "")


def test_a_missing_quantizer_is_noticed_before_the_source_is_fetched(bare_wheel, out, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(BoltvoiceError, match="no quantizer"):
        quantize_model(QuantizeRequest("small", out))
    with pytest.raises(InputError, match="not a program"):
        quantize_model(QuantizeRequest("small", out, quantizer=Path("nowhere")))


def test_q8_0_needs_no_quantizer(wide_gemma, bare_wheel, out):
    report = quantize_model(QuantizeRequest(str(wide_gemma), out, "Q8_0"))
    assert report.kl is None and Type.Q8_0 in {tensor.type for tensor in read_header(out).tensors}


def test_a_quantizer_that_fails_is_reported_and_leaves_nothing(wide_gguf, out):
    with pytest.raises(BoltvoiceError, match=r"failed with status 2.*allow-requantize"):
        quickly(wide_gguf, out, quantizer=Path(sys.executable))
    assert list(out.parent.iterdir()) == []
