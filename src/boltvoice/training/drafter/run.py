"""A run from top to bottom: collect replies, train, write the drafter, and try it."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

import psutil
import torch
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models.files import format_size, output_folder
from boltvoice.models.memory.machine import detect
from boltvoice.training.drafter.acceptance import side_by_side, steps_to_write
from boltvoice.training.drafter.export import write_dflash, write_reference
from boltvoice.training.drafter.folder import settings_of, write_json
from boltvoice.training.drafter.job import Job
from boltvoice.training.drafter.network import Drafter
from boltvoice.training.drafter.replies import gather
from boltvoice.training.drafter.report import Report, summarise
from boltvoice.training.drafter.teacher import Teacher
from boltvoice.training.drafter.trainer import Trainer
from boltvoice.training.rollouts import Rollout
from boltvoice.training.weights import load_model

logger = logging.getLogger(__name__)

# The other processes wait while the first collects the replies.
_LONGEST_WAIT = timedelta(days=14)


def run(job: Job) -> Report | None:
    """Under `accelerate launch` every process trains, and the first does the rest and has the report."""
    accelerator = start_accelerator()
    first = accelerator.is_main_process
    if not first:
        logging.getLogger("boltvoice").setLevel(logging.WARNING)
    dtype = torch.bfloat16 if accelerator.mixed_precision == "bf16" else torch.float32
    job.require_memory(*_memory(accelerator), dtype.itemsize)
    with output_folder(job.out.path) if first else contextlib.nullcontext():
        (rollouts,) = broadcast_object_list([_collect(job) if first else None])
        try:
            model = load_model(job.weights, dtype).to(accelerator.device)
            teacher = Teacher(model, job.target, job.shapes.taps, job.recipe.window)
            drafter = _train(job, accelerator, teacher, rollouts)
        except torch.OutOfMemoryError as error:
            raise BoltvoiceError("The GPU ran out of memory. Lower --batch, and add --resume.") from error
        accelerator.free_memory()
        accelerator.end_training()
        if not first:
            return None
        write_reference(job.out.reference, drafter, job.target, job.recipe.block)
        write_dflash(job.out.gguf, drafter, job.target, job.recipe.block, job.model.path)
        return _try(job, drafter, teacher, rollouts)


def start_accelerator() -> Accelerator:
    """In bfloat16 on a GPU that has it, and otherwise in float32."""
    return Accelerator(
        cpu=not torch.accelerator.is_available(),
        mixed_precision="bf16" if torch.cuda.is_available() and torch.cuda.is_bf16_supported() else "no",
        kwargs_handlers=[InitProcessGroupKwargs(timeout=_LONGEST_WAIT)],
    )


def _memory(accelerator: Accelerator) -> tuple[int, str]:
    if accelerator.device.type == "cuda":
        return torch.cuda.get_device_properties(accelerator.device).total_memory, "the GPU's memory"
    return detect().ram // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), "RAM"


def _collect(job: Job) -> list[Rollout]:
    job.out.begin(settings_of(job.recipe, job.weights, job.model.path, job.prompts))
    return asyncio.run(gather(str(job.model.path), job.prompts, job.recipe, job.out.rollouts))


def _train(job: Job, accelerator: Accelerator, teacher: Teacher, rollouts: Sequence[Rollout]) -> Drafter:
    useful = [rollout for rollout in rollouts if len(rollout.reply) > 1 and not rollout.loops]
    if not useful:
        raise InputError(f"Every reply of {job.model.name} loops or is empty. Give it other prompts.")
    tokens = sum(len(rollout.reply) for rollout in useful)
    logger.info(
        "%d of %d replies do not loop. They hold %s tokens.", len(useful), len(rollouts), f"{tokens:,}"
    )
    torch.manual_seed(job.recipe.seed)
    trainer = Trainer(accelerator, Drafter(job.shapes, job.recipe.window), teacher, useful, job.recipe)
    if job.out.checkpoint.exists():
        trainer.load(job.out.checkpoint)
    if trainer.done < trainer.steps:
        room = psutil.virtual_memory().available // (2 * accelerator.num_processes)
        trainer.keep_states(room)
        trainer.run(job.out.checkpoint)
        if accelerator.device.type == "cuda":
            logger.info(
                "Training took %s of the GPU's memory.", format_size(torch.cuda.max_memory_allocated())
            )
    trainer.drafter.zero_grad()
    return trainer.drafter


def _try(job: Job, drafter: Drafter, teacher: Teacher, rollouts: Sequence[Rollout]) -> Report:
    seen = {rollout.prompt for rollout in rollouts}
    pairs = asyncio.run(side_by_side(str(job.model.path), job.out.gguf, job.held_out, job.recipe, seen=seen))
    counted = (pair.drafted for pair in pairs if pair.counts)
    steps = sum(steps_to_write(rollout, drafter, teacher, job.recipe.block) for rollout in counted)
    report = summarise(job.model.name, str(job.out.gguf), pairs, steps)
    write_json(job.out.report, asdict(report))
    return report
