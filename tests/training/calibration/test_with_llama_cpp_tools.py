"""Against llama.cpp's own programs. These skip unless `llama-imatrix` and `llama-quantize` are on PATH."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from boltvoice.errors import EngineError
from boltvoice.models.conversion.sources import gguf_source, row_count
from boltvoice.models.gguf.imatrix import importance, read_imatrix, write_imatrix
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.training.calibration import measuring
from boltvoice.training.calibration.building import quantize_model
from boltvoice.training.calibration.request import QuantizeRequest
from boltvoice.training.rollouts import Rollout

IMATRIX, QUANTIZE = shutil.which("llama-imatrix"), shutil.which("llama-quantize")
pytestmark = pytest.mark.skipif(not (IMATRIX and QUANTIZE), reason="needs llama.cpp's programs on the PATH")

TEXT, CHUNK, BOS = "The quick brown fox asks for a spare lid, and books a repair on Monday. " * 8, 64, 2


@pytest.fixture(scope="module")
def chunk(wide_gguf):
    """The tokens that `llama-imatrix` reads first."""
    return [Rollout((BOS,), tuple(Tokenizer.from_gguf(wide_gguf).encode([TEXT])[: CHUNK - 1]))]


@pytest.fixture(scope="module")
def ours(wide_gguf, chunk):
    return measuring.Meter(threads=1).importance(wide_gguf, chunk)


def assert_alike(matrix, other, model):
    tensors = gguf_source(model).tensors
    one, two = importance(matrix, tensors, "one"), importance(other, tensors, "other")
    assert one.keys() == two.keys()
    assert max(np.abs(one[name] - two[name]).sum() / one[name].sum() for name in one) < 0.01


def contents(path):
    source = gguf_source(path)
    return {each: source.blocks(each, 0, row_count(each)).tobytes() for each in source.tensors}


@pytest.mark.parametrize("form", ["gguf", "dat"])
def test_their_matrix_is_read_and_agrees_with_ours(form, wide_gguf, ours, tmp_path):
    text, theirs = tmp_path / "text", tmp_path / f"theirs.{form}"
    text.write_text(TEXT, encoding="utf-8")
    sizes = f"--ctx-size {CHUNK} --batch-size {CHUNK} --chunks 1 --threads 1 --output-format {form}".split()
    subprocess.run(
        [IMATRIX, "-m", wide_gguf, "-f", text, "-o", theirs, *sizes], check=True, capture_output=True
    )
    assert_alike(read_imatrix(theirs), ours, wide_gguf)


@pytest.mark.parametrize("max_size", [None, 2_700_000])
def test_their_quantizer_reads_our_matrix_and_writes_our_weights(max_size, wide_gguf, ours, tmp_path):
    write_imatrix(tmp_path / "matrix", ours)

    def build(name, **options):
        quantize_model(
            QuantizeRequest(str(wide_gguf), tmp_path / name, compare=False, max_size=max_size, **options)
        )
        assert (tmp_path / name).stat().st_size <= (max_size or np.inf)
        return contents(tmp_path / name)

    theirs = build("theirs", imatrix=tmp_path / "matrix", quantizer=Path(QUANTIZE))
    mine, plain = build("mine", imatrix=tmp_path / "matrix"), build("plain", calibrate=False)

    def share_alike(other):
        pairs = [
            (np.frombuffer(theirs[key], "u1"), np.frombuffer(other[key], "u1"))
            for key in theirs.keys() & other
        ]
        return sum((a == b).sum() for a, b in pairs) / sum(map(len, theirs.values()))

    # Two compilers' floating point may break a tie differently.
    assert share_alike(mine) > 0.98 > 0.9 > share_alike(plain)


def test_their_libraries_calibrate_where_the_wheel_cannot(wide_gguf, chunk, ours, monkeypatch):
    monkeypatch.setattr("boltvoice.training.calibration.llama_api.wheel_library", lambda: None)
    try:
        meter = measuring.find_meter(Path(QUANTIZE))
    except EngineError:
        pytest.skip("this llama.cpp has no shared libraries")
    assert meter.libraries is not None
    assert_alike(meter.importance(wide_gguf, chunk), ours, wide_gguf)
