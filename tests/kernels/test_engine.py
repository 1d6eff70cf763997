"""The kernels inside llama.cpp's server, beside the same server without them."""

import asyncio
import contextlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from boltvoice.diagnostics.doctor import check_kernels
from boltvoice.diagnostics.trial import trial
from boltvoice.engine.loading import kernels_in_use, start_engine
from boltvoice.engine.planning import Demands, planner_here, prepare
from boltvoice.kernels.build import LIBRARY
from boltvoice.kernels.selection import supported_variants
from boltvoice.models.twin import write_drafter


async def likeliest(server, tokens, slot):
    """The log probabilities of the likeliest next tokens."""
    request = {"prompt": tokens, "id_slot": slot, "n_predict": 1, "n_probs": 50, "temperature": 0}
    (token,) = (await server.http.post("/completion", json=request)).json()["completion_probabilities"]
    return {each["id"]: each["logprob"] for each in token["top_logprobs"]}


async def predictions(options, length, folder):
    """For two slots at once, then for a few tokens more, and then after a rewind.

    How the two slots fall into batches depends on timing, so the rounding differs from run to run.
    """
    async with trial(options, folder) as run:
        server, tokens = run.server, await run.prompt(length)
        both = await asyncio.gather(likeliest(server, tokens[:-5], 0), likeliest(server, tokens[7:], 1))
        return [*both, await likeliest(server, tokens, 0), await likeliest(server, tokens[:-9], 0)]


@pytest.mark.parametrize(
    ("model", "changes", "tolerance"),
    [
        ("twin", {}, 0.1),
        # With this cache ggml also rounds the queries to 8 bits, and we do not.
        ("twin", {"cache_type": "q8_0", "whole_cache": False}, 0.15),
        ("twin", {"drafter": True}, 0.1),
        ("tiny", {}, 0.3),
    ],
)
async def test_model_predicts_what_it_does_without_the_kernels(
    model, changes, tolerance, quick_twin, tmp_path
):
    if model == "twin":
        model = shutil.copy(quick_twin, tmp_path)
    if "drafter" in changes:
        changes = {"drafter": write_drafter(Path(model), small=True)}
    planned = prepare(model, planner_here(Demands(1024, slots=2, vram=0, drafter="off"))).options
    length = 150 if model == "tiny" else 600  # Longer than the twin's sliding window.
    expected = await predictions(replace(planned, kernels=None, **changes), length, tmp_path)
    for variant in supported_variants():
        actual = await predictions(replace(planned, kernels=variant, **changes), length, tmp_path)
        for theirs, ours in zip(expected, actual, strict=True):
            assert np.mean([abs(ours[token] - theirs[token]) for token in list(theirs)[:10]]) < tolerance


async def test_setting_decides_what_is_loaded_and_which_prefixes_are_found(quick_twin, monkeypatch):
    variants, builds = (None, *supported_variants()), set()
    for variant in variants:
        monkeypatch.setenv("BOLTVOICE_KERNELS", variant or "off")
        async with contextlib.aclosing(await start_engine(str(quick_twin), vram=0)) as engine:
            mapped = {Path(each.path) for each in psutil.Process(engine.server.pid).memory_maps()}
            assert (kernels_in_use(engine), LIBRARY.resolve() in mapped) == (variant, bool(variant))
            builds.add(engine.server.build)
    assert len(builds) == len(variants)


def test_doctor_says_which_path_is_in_use_and_why(monkeypatch):
    monkeypatch.delenv("BOLTVOICE_KERNELS", raising=False)
    assert f"Using {supported_variants()[0]}," in check_kernels(None, on_gpu=False).detail
    assert "GPU" in check_kernels(None, on_gpu=True).detail
    assert "llama-server" in check_kernels(Path("llama-server"), on_gpu=False).detail
    monkeypatch.setenv("BOLTVOICE_KERNELS", "off")
    assert "BOLTVOICE_KERNELS is off" in check_kernels(None, on_gpu=False).detail
    monkeypatch.setenv("BOLTVOICE_KERNELS", "avx9")
    assert check_kernels(None, on_gpu=False).status == "failed"
