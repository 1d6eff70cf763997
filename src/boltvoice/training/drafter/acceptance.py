"""A drafter's acceptance length on held-out prompts: in llama.cpp, and in PyTorch to compare with."""

from collections.abc import Collection, Sequence
from pathlib import Path

import torch

from boltvoice.chat.messages import Prompt
from boltvoice.engine.kv_cache import common_length
from boltvoice.models.progress import counting
from boltvoice.training.drafter.network import Drafter
from boltvoice.training.drafter.recipe import Recipe
from boltvoice.training.drafter.report import Pair
from boltvoice.training.drafter.teacher import Teacher
from boltvoice.training.rollouts import Ids, Rollout, answer, encode, running

_BLOCKS_AT_ONCE = 128


async def side_by_side(
    model: str, drafter: Path, prompts: Sequence[Prompt], recipe: Recipe, *, seen: Collection[Ids] = ()
) -> list[Pair]:
    """Generate with and without the drafter in turn, so that other load slows both alike.

    Prompts that were `seen` in training are passed over.
    """
    pairs: list[Pair] = []
    if not prompts:
        return pairs
    async with (
        running(model, context=recipe.context, slots=1, drafter=str(drafter)) as drafting,
        running(model, context=recipe.context, slots=1) as plain,
    ):
        fresh = sorted(set(encode(plain, prompts, room=recipe.max_tokens)).difference(seen))
        with counting(f"Trying the drafter on {len(fresh):,} held-out prompts", len(fresh)) as show:
            for prompt in fresh:
                without = await answer(plain, prompt, max_tokens=recipe.max_tokens, temperature=0)
                with_it = await answer(drafting, prompt, max_tokens=recipe.max_tokens, temperature=0)
                pairs.append(Pair(*without, *with_it))
                show(len(pairs))
    return pairs


@torch.no_grad()
def steps_to_write(rollout: Rollout, drafter: Drafter, teacher: Teacher, block: int) -> int:
    """Return the steps of speculative decoding that write this greedy reply, after its first token.

    A step keeps the guesses that agree with the reply, and one token more. The reply is what the target
    would answer at every check, so it reads it once in place of once a step.
    """
    lesson = teacher.lesson(rollout)
    starts = torch.arange(len(lesson.outcomes), device=teacher.device)
    guesses: list[list[int]] = []
    for part in starts.split(_BLOCKS_AT_ONCE):
        hidden = drafter([teacher.blocks(lesson, part, block)])[:, 1:]
        guesses += teacher.logits(hidden.flatten(0, 1), teacher.head).argmax(-1).view(len(part), -1).tolist()
    anchor = steps = 0
    while anchor < len(guesses):
        anchor += common_length(guesses[anchor], rollout.reply[anchor + 1 :]) + 1
        steps += 1
    return steps
