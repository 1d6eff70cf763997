import os
from functools import partial

import numpy as np
import pytest

from boltvoice.errors import EngineError
from boltvoice.models.conversion.mixes import apply_mix, is_working
from boltvoice.models.conversion.sources import gguf_source, write_model
from boltvoice.models.gguf.imatrix import importance
from boltvoice.training.calibration.child import in_subprocess
from boltvoice.training.calibration.measuring import Meter, kl_divergence
from boltvoice.training.rollouts import Rollout
from tests.training.calibration.reading import logits_in_llama_cpp

METER = Meter(threads=1)
TOKENS = tuple(np.random.default_rng(0).integers(200, 1000, 330).tolist())
# The first is longer than a batch.
ROLLOUTS = [Rollout(TOKENS[:240], TOKENS[240:300]), Rollout(TOKENS[300:310], TOKENS[310:])]


def test_kl_is_from_the_source_to_the_build_and_ignores_a_shift():
    p, q = np.array([0.5, 0.5]), np.array([0.9, 0.1])
    assert kl_divergence(np.log(p) + 7, np.log(q)) == pytest.approx(0.5 * np.log(25 / 9))
    assert kl_divergence(np.array([0, -np.inf]), np.array([3, -np.inf])) == 0


def test_every_matrix_sees_every_token_even_in_the_shared_layers(wide_gguf):
    source, matrix = gguf_source(wide_gguf), METER.importance(wide_gguf, ROLLOUTS)
    assert {name: inputs.count for name, inputs in matrix.items()} == {
        tensor.name: len(TOKENS) for tensor in source.tensors if is_working(tensor)
    }
    # The first layer's input can be worked out by hand: normalised embeddings, times the norm's weights.
    tensors = {tensor.name: tensor for tensor in source.tensors}
    rows = source.floats(tensors["token_embd.weight"], 0, 1024)[list(TOKENS)]
    rows = (
        rows
        / np.sqrt((rows**2).mean(1, keepdims=True))
        * source.floats(tensors["blk.0.attn_norm.weight"], 0, 1)
    )
    found = importance(matrix, source.tensors, "it")["blk.0.attn_q.weight"]
    assert found == pytest.approx((rows**2).mean(0), rel=1e-3)


def test_divergence_is_that_of_the_logits_before_each_token_of_a_reply(wide_gguf, tmp_path):
    source, build = gguf_source(wide_gguf), tmp_path / "build.gguf"
    write_model(source, build, source.metadata, apply_mix(source.tensors, source.layers, "Q4_K_M"), action="")
    METER.record(wide_gguf, ROLLOUTS, tmp_path / "logits")
    found = METER.divergence(build, ROLLOUTS, tmp_path / "logits")
    assert len(found.kl) == 80
    original, other = (logits_in_llama_cpp(path, ROLLOUTS[1].tokens)[9:-1] for path in (wide_gguf, build))
    assert found.kl[60:].mean() == pytest.approx(np.mean(list(map(kl_divergence, original, other))), rel=0.1)
    assert found.same_top[60:].mean() == pytest.approx(
        (original.argmax(1) == other.argmax(1)).mean(), abs=0.11
    )


def test_a_file_that_llama_cpp_rejects_is_one_message_with_its_reason(wide_gguf, tmp_path):
    source, broken = gguf_source(wide_gguf), tmp_path / "broken.gguf"
    write_model(source, broken, source.metadata, source.tensors[:1], action="")
    with pytest.raises(EngineError, match=r"could not load .*not found"):
        METER.importance(broken, ROLLOUTS)


def test_a_child_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(EngineError, match="stopped unexpectedly"):
        in_subprocess(partial(os._exit))
