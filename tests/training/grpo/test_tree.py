import pytest

pytest.importorskip("transformers")

import torch

from boltvoice.training.grpo import tree
from boltvoice.training.weights import load_model

# Longer than the miniature's window. The last prompt is the first, and then what a reply might begin with.
SHARED = list(range(300, 340))
PROMPTS = [[*SHARED, 400], [*SHARED, 400], [*SHARED, 401, 402], [500, 501], [*SHARED, 400, 7]]
REPLIES = [[7, 8, 9], [7, 8, 10, 11], [12], [13, 14], [8, 9]]


@pytest.fixture(scope="module")
def model(miniature_gemma):
    return load_model(miniature_gemma, torch.float32)


def test_a_tree_gives_the_probabilities_and_the_gradient_of_separate_sequences(model):
    def separately(prompt, reply):
        logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        return (logits / 0.7).log_softmax(-1)[range(len(reply)), reply]

    pairs = list(zip(PROMPTS, REPLIES, strict=True))
    plain = torch.cat([separately(*pair) for pair in pairs])
    shared = torch.cat([logs for logs, _ in tree.log_probabilities(model, model.config, pairs, 0.7)])
    torch.testing.assert_close(shared, plain, atol=1e-3, rtol=1e-3)
    weight = model.model.layers[0].self_attn.k_proj.weight
    ours, theirs = (torch.autograd.grad(logs.sum(), weight)[0] for logs in (shared, plain))
    assert (ours - theirs).norm() < 1e-2 * theirs.norm()


def test_greedy_replies_are_those_of_separate_sequences_each_to_its_own_cap(model):
    def separately(prompt, cap):
        ids = list(prompt)
        for _ in range(cap):
            ids.append(model(torch.tensor([ids])).logits[0, -1].argmax().item())
        return ids[len(prompt) :]

    caps = [3, 6, 5, 20, 4]
    expected = list(map(separately, PROMPTS, caps))
    assert tree.sample(model, PROMPTS, caps, (), 0) == expected
    assert tree.sample(model, PROMPTS[:1], [6], {expected[0][0]}, 0) == [expected[0][:1]]


def test_tokens_are_drawn_in_proportion(model):
    torch.manual_seed(0)
    drawn = torch.tensor(tree.sample(model, [PROMPTS[3]] * 2000, [1] * 2000, (), 0.5))[:, 0]
    chances = (model(torch.tensor([PROMPTS[3]])).logits[0, -1] / 0.5).softmax(-1).detach()
    seen = torch.bincount(drawn, minlength=len(chances)) / len(drawn)
    assert (seen.cumsum(0) - chances.cumsum(0)).abs().max() < 0.04
