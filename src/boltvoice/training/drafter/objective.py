"""The loss: each slot of a block learns the target's distribution and last hidden state for its token."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from boltvoice.training.drafter.network import Blocks
from boltvoice.training.drafter.recipe import Recipe
from boltvoice.training.drafter.teacher import TargetStates, Teacher
from boltvoice.training.rollouts import Rollout

# A guess counts only if all before it were right, so a slot's weight falls by e in this many.
_DECAY_SLOTS = 4
_STRANGERS = 512
# A draft is the drafter's likeliest token, so the target's likeliest matter most.
_TEMPERATURE = 0.6
# The target's last hidden state says far more about a token than its few likely successors do.
_STATE_WEIGHT = 4


class Objective:
    """The softmax covers the tokens that the replies hold, and a fresh sample of the others at each step.

    The whole vocabulary would cost more than the drafter's layers do. With no sample, nothing would keep
    the others down.
    """

    def __init__(self, teacher: Teacher, rollouts: Sequence[Rollout], recipe: Recipe) -> None:
        self._teacher, self._recipe = teacher, recipe
        said = torch.zeros(len(teacher.head), dtype=torch.bool, device=teacher.device)
        said[list({token for rollout in rollouts for token in rollout.reply})] = True
        self._said, self._others = teacher.head[said], (~said).nonzero()[:, 0]

    def __call__(self, drafter: Callable[[list[Blocks]], Tensor], lessons: Sequence[TargetStates]) -> Tensor:
        """Return the loss over blocks at random places in these replies."""
        teacher, size = self._teacher, self._recipe.block
        slots = torch.arange(size - 1, device=teacher.device)
        blocks, outcomes, within = [], [], []
        for lesson in lessons:
            known = len(lesson.outcomes)
            starts = torch.randperm(known, device=teacher.device)[: self._recipe.anchors]
            rows = starts[:, None] + slots
            blocks.append(teacher.blocks(lesson, starts, size))
            within.append(rows < known)
            outcomes.append(lesson.outcomes[rows[within[-1]]])
        counted = torch.cat(within)
        weights = torch.exp(-slots / _DECAY_SLOTS).expand_as(counted)[counted]

        strangers = self._others[torch.randperm(len(self._others), device=teacher.device)[:_STRANGERS]]
        head = torch.cat([self._said, teacher.head[strangers]])
        ours, theirs = drafter(blocks)[:, 1:][counted], torch.cat(outcomes).float()
        wanted = (teacher.logits(theirs, head) / _TEMPERATURE).softmax(-1)
        losses = functional.cross_entropy(teacher.logits(ours, head), wanted, reduction="none")
        losses = losses + _STATE_WEIGHT * (1 - functional.cosine_similarity(ours, theirs))
        return (losses * weights).sum() / weights.sum()
