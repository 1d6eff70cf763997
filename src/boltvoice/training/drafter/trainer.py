"""The training loop, on accelerate. A step depends only on its number, so a resumed run is the same run."""

import logging
import math
import pickle
import random
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, islice
from pathlib import Path
from statistics import fmean

import torch
from accelerate import Accelerator

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models.files import building
from boltvoice.models.progress import counting
from boltvoice.training.drafter.network import Drafter
from boltvoice.training.drafter.objective import Objective
from boltvoice.training.drafter.recipe import CHECKPOINT_BYTES_A_WEIGHT, Recipe
from boltvoice.training.drafter.teacher import TargetStates, Teacher
from boltvoice.training.rollouts import Rollout

logger = logging.getLogger(__name__)

_VERSION = 1
_SECONDS_A_CHECKPOINT = 300
_WARM_UP_SHARE = 0.04
_REPLIES_TO_ADAPT = 16
_REPORTS = 10


class Trainer:
    """Each process learns from its own share of the rollouts, which need two tokens or more each."""

    def __init__(
        self,
        accelerator: Accelerator,
        drafter: Drafter,
        teacher: Teacher,
        rollouts: Sequence[Rollout],
        recipe: Recipe,
    ) -> None:
        self._accelerator, self._recipe = accelerator, recipe
        self.drafter, self.done = drafter.to(accelerator.device), 0
        self.steps = math.ceil(recipe.epochs * len(rollouts) / (recipe.batch * accelerator.num_processes))
        self._objective = Objective(teacher, rollouts, recipe)

        # Every process adapts to the same replies. The start of a prompt has states like no other's.
        sample = map(teacher.lesson, rollouts[:: math.ceil(len(rollouts) / _REPLIES_TO_ADAPT)])
        drafter.adapt(torch.cat([each.states[-len(each.outcomes) :] for each in sample]), teacher.final_norm)

        share = rollouts[accelerator.process_index :: accelerator.num_processes] or rollouts
        self._teacher, self._share, self._kept = teacher, share, list[TargetStates]()
        self._optimizer = torch.optim.AdamW(drafter.parameters(), betas=(0.9, 0.95), fused=True)
        self._parallel = accelerator.prepare(drafter)

    def keep_states(self, room: int) -> None:
        """Cache the target's states for as many rollouts as fit in `room` bytes. The rest are recomputed."""
        totals = accumulate(map(self._teacher.lesson_bytes, self._share))
        fitting = self._share[: sum(total <= room for total in totals)]
        with counting(f"Keeping the target's states for {len(fitting):,} replies", len(fitting)) as show:
            for rollout in fitting:
                self._kept.append(self._teacher.lesson(rollout).to("cpu"))
                show(len(self._kept))

    def step(self) -> float:
        """Take the next step, and return its loss."""
        self._optimizer.zero_grad()
        recipe, process = self._recipe, self._accelerator.process_index
        torch.manual_seed(random.Random(f"{recipe.seed} {process} {self.done}").getrandbits(63))
        epoch, start = divmod(self.done * recipe.batch, len(self._share))
        chosen = islice(self._order(epoch), start, start + recipe.batch)
        loss = self._objective(self._parallel, list(map(self._lesson, chosen)))
        self._accelerator.backward(loss)
        if not torch.nn.utils.clip_grad_norm_(self.drafter.parameters(), 1.0).isfinite():
            raise BoltvoiceError(f"Training diverged at step {self.done + 1:,}. Lower --learning-rate.")
        self._optimizer.param_groups[0]["lr"] = recipe.learning_rate * learning_rate_factor(
            self.done, self.steps
        )
        self._optimizer.step()
        self.done += 1
        return loss.item()

    def run(self, checkpoint: Path) -> None:
        """Train to the end. The checkpoint is written every few minutes, at Ctrl-C and at the end."""
        first, losses = self.done, []
        started = saved_at = time.monotonic()
        try:
            with counting(f"Training from step {first + 1:,} to {self.steps:,}", self.steps - first) as show:
                while self.done < self.steps:
                    losses.append(self.step())
                    show(self.done - first)
                    if self.done % math.ceil(self.steps / _REPORTS) == 0:
                        seconds = (time.monotonic() - started) / (self.done - first)
                        logger.info("Step %d: loss %.3f, %.2f s a step", self.done, fmean(losses), seconds)
                        losses.clear()
                    if self.done == self.steps or time.monotonic() - saved_at >= _SECONDS_A_CHECKPOINT:
                        self.save(checkpoint)
                        saved_at = time.monotonic()
        except KeyboardInterrupt:
            self.save(checkpoint)
            raise

    def save(self, path: Path) -> None:
        if not self._accelerator.is_main_process:
            return
        state = {"drafter": self.drafter.state_dict(), "optimizer": self._optimizer.state_dict()}
        size = CHECKPOINT_BYTES_A_WEIGHT * sum(each.numel() for each in self.drafter.parameters())
        with building(path, needs_bytes=size) as temporary, temporary.open("wb") as stream:
            torch.save({"version": _VERSION, "done": self.done, "steps": self.steps, **state}, stream)

    def load(self, path: Path) -> None:
        """With another number of processes, it goes on from the same share of the work."""
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            if state["version"] != _VERSION:
                raise InputError(f"{path} is from another version of boltvoice. Delete it to train afresh.")
            self.drafter.load_state_dict(state["drafter"])
            self._optimizer.load_state_dict(state["optimizer"])
            self.done = state["done"] * self.steps // state["steps"]
        except (RuntimeError, OSError, LookupError, TypeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged. Delete it to train afresh on the same replies.") from error

    def _order(self, first_epoch: int) -> Iterator[int]:
        size = len(self._share)
        for epoch in count(first_epoch):
            yield from random.Random(f"{self._recipe.seed} {epoch}").sample(range(size), size)

    def _lesson(self, index: int) -> TargetStates:
        if index < len(self._kept):
            return self._kept[index].to(self._teacher.device)
        return self._teacher.lesson(self._share[index])


def learning_rate_factor(step: int, steps: int) -> float:
    """Return the learning rate's factor: a short warm-up, then a linear decay."""
    return min((step + 1) / max(_WARM_UP_SHARE * steps, 1), 1 - step / steps)
