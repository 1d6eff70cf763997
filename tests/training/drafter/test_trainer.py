import random
from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

from accelerate import Accelerator  # noqa: E402

from boltvoice.errors import InputError  # noqa: E402
from boltvoice.training.drafter.acceptance import steps_to_write  # noqa: E402
from boltvoice.training.drafter.network import Drafter  # noqa: E402
from boltvoice.training.drafter.recipe import Recipe, drafter_shapes  # noqa: E402
from boltvoice.training.drafter.teacher import Teacher  # noqa: E402
from boltvoice.training.drafter.trainer import Trainer  # noqa: E402
from boltvoice.training.rollouts import Rollout  # noqa: E402

RECIPE = Recipe(layers=2, window=24, epochs=3, batch=2, anchors=16, learning_rate=5e-3)


def parts(gemma):
    target, model = gemma
    shapes = drafter_shapes(target, RECIPE.layers)
    torch.manual_seed(0)
    return Drafter(shapes, RECIPE.window), Teacher(model, target, shapes.taps, RECIPE.window)


def made_up(count):
    """Their prompts share a start that is longer than the miniature's window."""
    chance = random.Random(0)

    def some(length):
        return tuple(chance.sample(range(400, 1000), length))

    start = some(20)
    return [Rollout(start + some(3 + n), some(12)) for n in range(count)]


def trainer(gemma, rollouts, recipe=RECIPE):
    return Trainer(Accelerator(cpu=True), *parts(gemma), rollouts, recipe)


def test_reusing_the_start_of_a_prompt_changes_no_state(gemma):
    first, second = made_up(2)
    _, teacher = parts(gemma)
    teacher.lesson(first)
    reused, fresh = teacher.lesson(second), parts(gemma)[1].lesson(second)

    torch.testing.assert_close(reused.states, fresh.states, atol=0.02, rtol=0.02)
    torch.testing.assert_close(reused.outcomes, fresh.outcomes, atol=0.02, rtol=0.02)


def test_a_block_sees_neither_its_future_nor_other_blocks(gemma):
    drafter, teacher = parts(gemma)
    lesson, other = map(teacher.lesson, made_up(2))
    together = drafter([teacher.blocks(each, torch.tensor([6, 4, 2]), 8) for each in (other, lesson)])
    alone = teacher.blocks(lesson, torch.tensor([4]), 8)

    cut = replace(alone, states=alone.states[: int(alone.anchors)])
    torch.testing.assert_close(together[4], drafter([cut])[0], atol=1e-4, rtol=1e-4)


def test_blocks_are_embedded_as_the_target_embeds_them(gemma):
    _, teacher = parts(gemma)
    (rollout,) = made_up(1)
    embedded = teacher.blocks(teacher.lesson(rollout), torch.tensor([3]), 3).embedded
    theirs = gemma[1].get_input_embeddings()(torch.tensor([[rollout.reply[3], 4, 4]]))
    torch.testing.assert_close(embedded, theirs)


def test_training_teaches_it_the_targets_reply(gemma):
    _, model = gemma
    prompt = made_up(1)[0].prompt
    written = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=17)[0].tolist()
    rollout = Rollout(prompt, tuple(written[len(prompt) :]))
    learner = trainer(gemma, [rollout], replace(RECIPE, epochs=60, batch=1))
    learner.keep_states(10**9)
    teacher = parts(gemma)[1]
    assert steps_to_write(rollout, learner.drafter, teacher, 8) == 16

    for _ in range(learner.steps):
        learner.step()
    assert steps_to_write(rollout, learner.drafter, teacher, 8) <= 5


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(gemma, tmp_path):
    whole, broken, resumed = (trainer(gemma, made_up(3)) for _ in range(3))
    for each in (whole, broken, resumed):
        each.keep_states(10**9)
    whole.run(tmp_path / "whole.pt")
    broken.step(), broken.step()
    broken.save(tmp_path / "broken.pt")
    resumed.load(tmp_path / "broken.pt")
    resumed.run(tmp_path / "broken.pt")

    torch.testing.assert_close(resumed.drafter.state_dict(), whole.drafter.state_dict())


def test_states_that_do_not_fit_are_read_again_to_the_same_effect(gemma):
    kept, read_again = (trainer(gemma, made_up(3)) for _ in range(2))
    kept.keep_states(10**9)
    read_again.keep_states(30_000)
    assert [read_again.step() for _ in range(3)] == pytest.approx([kept.step() for _ in range(3)], rel=1e-3)


@pytest.mark.parametrize("keep", [0, 10, 5000])
def test_a_damaged_checkpoint_is_refused(gemma, tmp_path, keep):
    learner, path = trainer(gemma, made_up(1)), tmp_path / "checkpoint.pt"
    learner.save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match="is damaged"):
        learner.load(path)
