"""A run's training log: a line for each step, its curves, and its progress."""

import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback, TrainerState, set_seed

from boltvoice.tasks.task import Task
from boltvoice.training.grpo import curves, folder
from boltvoice.training.grpo.mix import Sample
from boltvoice.training.grpo.results import shown
from boltvoice.training.grpo.rewards import Scored

logger = logging.getLogger(__name__)

_STEPS_TIMED = 10


class TrainingLog(TrainerCallback):
    def __init__(self, run: folder.RunFolder) -> None:
        self._run = run
        self._groups: list[dict[str, Any]] = []
        self._began = time.monotonic()
        self._seconds: list[float] = []

    def add(self, sample: Sample, task: Task, group: Sequence[Scored]) -> None:
        worst, *_, best = sorted(group, key=lambda each: each.reward)
        self._groups.append(
            {
                "environment": sample.environment.name,
                "id": task.id,
                "kind": task.kind,
                "thinking": sample.thinking,
                "asked": task.prompt.messages[-1].content,
                "rewards": [round(each.reward, 4) for each in group],
                "passed": fmean(each.verdict.passed for each in group),
                "tokens": fmean(each.rollout.tokens for each in group),
                "best": shown(best.rollout),
                "worst": shown(worst.rollout),
            }
        )

    def on_train_begin(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        state.save_steps = args.save_steps  # A checkpoint brings back the value that it was written under.

    def on_step_begin(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        # A step's rollouts then depend on nothing that a resumed run has lost.
        set_seed(hash((args.seed, state.global_step, args.process_index)) % 2**31)
        self._began = time.monotonic()

    def on_log(self, args: Any, state: TrainerState, *_: Any, **details: Any) -> None:
        logs = details["logs"]
        if "grad_norm" not in logs:  # The summary after the last step.
            return
        groups, self._groups = gather_object(self._groups), []
        self._seconds.append(time.monotonic() - self._began)
        if not state.is_world_process_zero:
            return
        step = {"step": state.global_step}
        row = step | {"seconds": round(self._seconds[-1], 2), **_means(groups)}
        row |= {key: logs.get(key) for key in ("grad_norm", "entropy", "learning_rate")}
        names = dict.fromkeys(group["environment"] for group in groups)
        row["environments"] = {
            name: _means([g for g in groups if g["environment"] == name]) for name in names
        }
        folder.append(self._run.rollouts, (step | group for group in groups))
        folder.append(self._run.log, [row])
        left = fmean(self._seconds[-_STEPS_TIMED:]) * (state.max_steps - state.global_step)
        logger.info(
            "Step %d of %d: reward %.2f, %.0f tokens a reply, %s left",
            *(
                state.global_step,
                state.max_steps,
                row["reward"],
                row["tokens"],
                timedelta(seconds=round(left)),
            ),
        )

    def on_save(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        args.distributed_state.wait_for_everyone()
        if state.is_world_process_zero:
            self._run.commit_checkpoint(state.global_step)
            curves.draw(folder.rows(self._run.log), self._run.curves)


def _means(groups: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        "groups": len(groups),
        "tied_groups": sum(len(set(group["rewards"])) == 1 for group in groups),
        "reward": round(fmean(fmean(group["rewards"]) for group in groups), 4),
        "passed": round(fmean(group["passed"] for group in groups), 4),
        "tokens": round(fmean(group["tokens"] for group in groups), 1),
    }
