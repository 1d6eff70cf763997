"""The kernels inside llama.cpp's server, beside the same server without them."""

import contextlib
from pathlib import Path

import numpy as np
import psutil
import pytest

from boltvoice.diagnostics.doctor import check_kernels
from boltvoice.diagnostics.trial import Trial
from boltvoice.engine.loading import kernels_in_use, start_engine
from boltvoice.kernels.build import LIBRARY
from boltvoice.kernels.selection import supported_variants


async def likeliest(engine, tokens, slot):
    """The log probabilities of the likeliest next tokens."""
    request = {"prompt": tokens, "id_slot": slot, "n_predict": 1, "n_probs": 50, "temperature": 0}
    (token,) = (await engine.server.http.post("/completion", json=request)).json()["completion_probabilities"]
    return {each["id"]: each["logprob"] for each in token["top_logprobs"]}


@pytest.mark.parametrize(("model", "tolerance"), [("twin", 0.05), ("tiny", 0.3)])
async def test_model_predicts_what_it_does_without_the_kernels(model, tolerance, quick_twin, monkeypatch):
    predictions, builds = [], set()
    for variant in (None, *supported_variants()):
        monkeypatch.setenv("BOLTVOICE_KERNELS", variant or "off")
        engine = await start_engine(
            str(quick_twin) if model == "twin" else model, context=1024, slots=2, vram=0
        )
        async with contextlib.aclosing(engine):
            mapped = {Path(each.path) for each in psutil.Process(engine.server.pid).memory_maps()}
            assert (kernels_in_use(engine), LIBRARY.resolve() in mapped) == (variant, bool(variant))
            # Longer than the twin's sliding window; then a few tokens more, a rewind, and the other slot.
            tokens = await Trial(engine.server).prompt(600 if model == "twin" else 150)
            requests = (tokens[:-5], 0), (tokens, 0), (tokens[:-9], 0), (tokens[:40], 1)
            predictions.append([await likeliest(engine, *request) for request in requests])
            builds.add(engine.server.build)

    assert len(builds) == len(predictions)  # So no saved prefix passes from one to another.
    for ours in predictions[1:]:
        for theirs, own in zip(predictions[0], ours, strict=True):
            best = list(theirs)[:10]
            assert np.mean([abs(own[token] - theirs[token]) for token in best]) < tolerance


def test_doctor_says_which_path_is_in_use_and_why(monkeypatch):
    monkeypatch.delenv("BOLTVOICE_KERNELS", raising=False)
    assert f"Using {supported_variants()[0]}," in check_kernels(None, on_gpu=False).detail
    assert "GPU" in check_kernels(None, on_gpu=True).detail
    assert "llama-server" in check_kernels(Path("llama-server"), on_gpu=False).detail
    monkeypatch.setenv("BOLTVOICE_KERNELS", "off")
    assert "BOLTVOICE_KERNELS is off" in check_kernels(None, on_gpu=False).detail
    monkeypatch.setenv("BOLTVOICE_KERNELS", "avx9")
    assert check_kernels(None, on_gpu=False).status == "failed"
