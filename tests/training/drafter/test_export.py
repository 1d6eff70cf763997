"""llama.cpp never shows its drafts, so a grammar has the target say what the drafter guesses in PyTorch.

llama.cpp then keeps all seven tokens only if its own guesses are the same.
"""

import json
import random
from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from boltvoice.models import catalog  # noqa: E402
from boltvoice.training.drafter.export import write_dflash, write_reference  # noqa: E402
from boltvoice.training.drafter.network import Drafter  # noqa: E402
from boltvoice.training.drafter.recipe import drafter_shapes  # noqa: E402
from boltvoice.training.drafter.teacher import Teacher  # noqa: E402
from boltvoice.training.rollouts import Rollout, running  # noqa: E402

WINDOW, TRIALS = 12, 12


@pytest.fixture(scope="module")
def drafter(gemma):
    """No two of its tensors are alike, so that mixing any two up changes its guesses."""
    torch.manual_seed(0)
    drafter = Drafter(drafter_shapes(gemma[0], 2), WINDOW).requires_grad_(False)
    for weight in drafter.parameters():
        weight.copy_(torch.randn_like(weight) * (weight.shape[1] ** -0.5 if weight.ndim == 2 else 1))
    drafter.state_scale.uniform_(0.5, 2)
    return drafter


async def blocks_kept_whole(gemma, folder, drafter, written_for, out):
    target, model = gemma
    teacher, chance = Teacher(model, target, drafter.shapes.taps, WINDOW), random.Random(0)
    served = catalog.resolve(str(folder)).path
    write_dflash(out, drafter, written_for, 8, served)
    kept = 0
    async with running(str(served), context=256, slots=1, drafter=str(out)) as engine:
        for _ in range(TRIALS):
            *prompt, anchor = chance.sample(range(600, 1000), 31)
            lesson = teacher.lesson(Rollout(tuple(prompt), (anchor, anchor)))
            hidden = drafter([teacher.blocks(lesson, torch.tensor([0]), 8)])[0, 1:]
            reply = [anchor, *teacher.logits(hidden, teacher.head).argmax(-1).tolist(), anchor]
            grammar = "root ::= " + " ".join(f"<[{token}]>" for token in reply)
            body = {"prompt": prompt, "n_predict": 9, "temperature": 0, "grammar": grammar}
            timings = (await engine.server.http.post("/completion", json=body)).json()["timings"]
            kept += timings["draft_n_accepted"] == 7
    return kept


async def test_llama_cpp_guesses_what_pytorch_does(gemma, miniature_gemma, drafter, tmp_path):
    kept = await blocks_kept_whole(gemma, miniature_gemma, drafter, gemma[0], tmp_path / "drafter.gguf")
    assert kept >= TRIALS * 2 // 3  # The file's 16 bits tip a few near ties.


async def test_it_does_not_without_gemmas_embedding_scale(gemma, miniature_gemma, drafter, tmp_path):
    unscaled = replace(gemma[0], embedding_scale=1.0)
    assert await blocks_kept_whole(gemma, miniature_gemma, drafter, unscaled, tmp_path / "drafter.gguf") <= 1


def test_the_checkpoint_has_the_reference_layout(gemma, drafter, tmp_path):
    write_reference(tmp_path / "drafter", drafter, gemma[0], 8)
    config = json.loads((tmp_path / "drafter" / "config.json").read_bytes())
    layer = [
        *(f"self_attn.{name}" for name in ("q_proj", "k_proj", "v_proj", "o_proj", "q_norm", "k_norm")),
        *(f"mlp.{name}_proj" for name in ("gate", "up", "down")),
        *("input_layernorm", "post_attention_layernorm"),
    ]
    names = ["fc", "hidden_norm", "norm", *(f"layers.{n}.{name}" for n in range(2) for name in layer)]

    assert set(load_file(tmp_path / "drafter" / "model.safetensors")) == {f"{name}.weight" for name in names}
    assert config["architectures"] == ["DFlashDraftModel"]
    assert config["dflash_config"] == {
        "mask_token_id": 4,
        "target_layer_ids": [0, 1, 2, 3, 4],
        "input_embedding_scale": 8.0,
        "final_logit_softcapping": 30.0,
    }
