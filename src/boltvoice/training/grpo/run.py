"""A whole run: score the held-out tasks, train, save the model, and score them again."""

import asyncio
import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import transformers
from accelerate import PartialState
from accelerate.utils import gather_object
from transformers import AutoConfig, AutoTokenizer, PrinterCallback, TrainerCallback

from boltvoice.engine.loading import reach_engine, start_engine
from boltvoice.errors import InputError
from boltvoice.models.files import disk_usage, output_folder, remove, require_disk
from boltvoice.models.folders import checkpoint_folder
from boltvoice.models.progress import counting
from boltvoice.tasks.judge import Judge
from boltvoice.tasks.task import Task
from boltvoice.training.grpo import mix, results, saving, settings
from boltvoice.training.grpo.codec import Codec, Rollout
from boltvoice.training.grpo.environments import Environment
from boltvoice.training.grpo.folder import RunFolder
from boltvoice.training.grpo.log import TrainingLog
from boltvoice.training.grpo.recipe import Recipe
from boltvoice.training.grpo.rewards import score_group
from boltvoice.training.grpo.trainer import GroupReward, Trainer, TreeTrainer
from boltvoice.training.weights import load_model

_WAIT_FOR_OTHERS = timedelta(hours=1)  # The first process may be writing tens of gigabytes.
_TREE_OF_PROMPTS = 24  # Held-out prompts share little, and a tree of many is slow.


def train(recipe: Recipe, environments: Sequence[Environment], run: RunFolder) -> dict[str, Any] | None:
    """Goes on from the last checkpoint in `run`, if there is one. Only the first process has a result."""
    world = PartialState(cpu=settings.on_cpu(recipe), timeout=_WAIT_FOR_OTHERS)
    _quieten(world.is_main_process)
    source = checkpoint_folder(recipe.model)
    codec = Codec(source)
    config = settings.grpo_config(recipe, run.checkpoints, world.num_processes, codec.can_think)
    uses = sorted(set(mix.modes(recipe, codec.can_think)))
    held_out = [(e.name, mix.in_mode(task, on)) for on in uses for e in environments for task in e.held_out]
    training_log = TrainingLog(run)

    with ExitStack() as stack:
        world.wait_for_everyone()
        if world.is_main_process:
            stack.enter_context(output_folder(run.path))
            run.begin(recipe)
        world.wait_for_everyone()
        (_, checkpoint), before = run.last_checkpoint(), run.read("before")
        if before and not results.answers_to(before["replies"], held_out):
            raise InputError(f"The tasks have changed since the run in {run.path} began. Use another --out.")
        reward = stack.enter_context(_rewarding(recipe, environments, training_log))
        trainer = (TreeTrainer if recipe.rollouts.engine == "tree" else Trainer)(
            mix.schedule(recipe, environments, codec.can_think),
            codec,
            recipe.rollouts,
            reward,
            model=_model(recipe, source, run, world),
            args=config,
            processing_class=AutoTokenizer.from_pretrained(source),
            peft_config=settings.lora_config(recipe),
            callbacks=[training_log],
        )
        trainer.remove_callback(PrinterCallback)
        if world.is_main_process:
            require_disk(run.model, saving.room_needed(trainer.model) - disk_usage(run.checkpoints))

        def score(name: str) -> None:
            records = _answers(trainer, recipe, held_out, f"Scoring held-out tasks {name} training")
            if world.is_main_process:
                run.write(name, {"replies": records})

        if before is None:  # FSDP has the model ready only once training begins.
            trainer.add_callback(_OnTrainBegin(lambda: score("before")))
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        score("after")
        saving.save_trained(trainer, source, run.model)
        world.wait_for_everyone()
        return _finish(run, [task for _, task in held_out]) if world.is_main_process else None


class _OnTrainBegin(TrainerCallback):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self._action()


def _quieten(first_process: bool) -> None:
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not first_process:
        logging.getLogger("boltvoice").setLevel(logging.WARNING)


@contextmanager
def _rewarding(
    recipe: Recipe, environments: Sequence[Environment], training_log: TrainingLog
) -> Iterator[GroupReward]:
    """The trainer blocks, so the judge's engine lives on a loop that turns only while a group is scored."""
    with asyncio.Runner() as loop, ExitStack() as stack:
        judge = None
        if any(environment.judged for environment in environments):
            model, url = recipe.rewards.judge.model, recipe.rewards.judge.base_url
            engine = loop.run(reach_engine(model, url) if url else start_engine(model or recipe.model))
            stack.callback(lambda: loop.run(engine.aclose()))
            judge = Judge(engine)

        def reward(sample: mix.Sample, task: Task, rollouts: list[Rollout]) -> list[float]:
            group = loop.run(score_group(task, rollouts, recipe.rewards, judge))
            training_log.add(sample, task, group)
            return [each.reward for each in group]

        yield reward


def _model(recipe: Recipe, source: Path, run: RunFolder, world: PartialState) -> Any:
    dtype, config = settings.weight_type(recipe), AutoConfig.from_pretrained(source)
    if recipe.rollouts.engine == "vllm" and config.get_text_config() is not config:
        # vLLM loads the folder for itself, and must find there the names that the trainer will send it.
        text_only = run.checkpoints / "text-model"
        if world.is_main_process and not text_only.exists():
            model = load_model(source, dtype)
            saving.save(model, model.state_dict(), source, text_only)
        world.wait_for_everyone()
        source = text_only
    if world.device.type == "cpu":  # Otherwise a mask makes attention copy the cache for every head.
        os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
    model = load_model(source, dtype)
    for name, weight in model.named_parameters():
        # The lookup tables are a fifth of `tiny` and half of Bolt, and a step sees few of their rows.
        weight.requires_grad_("embed_tokens" not in name)
    return model


def _answers(trainer: Trainer, recipe: Recipe, tasks: Sequence[tuple[str, Task]], action: str) -> list[Any]:
    """Each process answers its share of every batch. The last batch is filled up with repeats."""
    rank, processes = trainer.accelerator.process_index, trainer.accelerator.num_processes
    size = recipe.prompts_per_step * recipe.rollouts.per_prompt // processes
    size = min(
        size,
        _TREE_OF_PROMPTS if isinstance(trainer, TreeTrainer) else size,
        math.ceil(len(tasks) / processes),
    )
    records: list[Any] = []
    with counting(action, len(tasks)) as advance:
        while len(records) < len(tasks):
            first = len(records) + rank * size
            mine = [tasks[min(place, len(tasks) - 1)] for place in range(first, first + size)]
            rollouts = trainer.answer([task.prompt for _, task in mine])
            records += gather_object([results.record(*m, r) for m, r in zip(mine, rollouts, strict=True)])
            advance(min(len(records), len(tasks)))
    return records[: len(tasks)]


def _finish(run: RunFolder, tasks: Sequence[Task]) -> dict[str, Any]:
    before, after = (run.read(name)["replies"] for name in ("before", "after"))
    run.write("result", {**results.summary(tasks, before, after), "model": str(run.model)})
    remove(run.checkpoints)
    return dict(run.read("result"))
