"""A recipe as TRL's configuration."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from trl import GRPOConfig

from boltvoice.errors import InputError
from boltvoice.training.grpo.recipe import Recipe

_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def on_cpu(recipe: Recipe) -> bool:
    if recipe.device == "gpu" and not torch.accelerator.is_available():
        raise InputError("This recipe needs a GPU, and torch sees none. Use the recipe `cpu`.")
    return recipe.device == "cpu" or not torch.accelerator.is_available()


def weight_type(recipe: Recipe) -> torch.dtype:
    """Weights that are trained stay float32, since an update is smaller than bfloat16's last digit."""
    frozen_in_half = recipe.optimiser.lora and recipe.optimiser.precision == "bfloat16"
    return torch.bfloat16 if frozen_in_half else torch.float32


def lora_config(recipe: Recipe) -> LoraConfig | None:
    if (lora := recipe.optimiser.lora) is None:
        return None
    return LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=_PROJECTIONS, task_type="CAUSAL_LM")


def grpo_config(recipe: Recipe, checkpoints: Path, processes: int, can_think: bool) -> GRPOConfig:
    if recipe.prompts_per_step % processes:
        # A reward function sees only its own process's rollouts, and GenRM needs all of a group.
        raise InputError(
            f"{recipe.prompts_per_step} prompts a step cannot be shared evenly by {processes} processes. "
            f"Make prompts_per_step a multiple of {processes}."
        )
    rollouts, optimiser = recipe.rollouts, recipe.optimiser
    share = recipe.prompts_per_step // processes * rollouts.per_prompt
    micro_batch = max(size for size in range(1, min(optimiser.micro_batch, share) + 1) if not share % size)
    options: dict[str, Any] = {
        "output_dir": str(checkpoints),
        "seed": recipe.seed,
        "use_cpu": on_cpu(recipe),
        "bf16": optimiser.precision == "bfloat16",
        "activation_checkpointing": optimiser.gradient_checkpointing,
        "max_steps": recipe.steps,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": share // micro_batch,
        "shuffle_dataset": False,
        "num_generations": rollouts.per_prompt,
        "temperature": rollouts.temperature,
        "max_completion_length": max(rollouts.cap(False), rollouts.cap(can_think)),
        "use_vllm": rollouts.engine == "vllm",
        "learning_rate": optimiser.learning_rate,
        "lr_scheduler_type": optimiser.schedule.replace("constant", "constant_with_warmup"),
        "warmup_steps": optimiser.warmup_steps,
        "optim": "adamw_torch_fused",
        "loss_type": "dapo",
        "scale_rewards": "group",
        "beta": 0.0,
        "epsilon": optimiser.clip_low,
        "epsilon_high": optimiser.clip_high,
        "mask_truncated_completions": False,
        "pad_to_multiple_of": None,
        "save_strategy": "steps",
        "save_steps": recipe.checkpoint_every,
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
    }
    try:
        config = GRPOConfig(**options | recipe.trl)
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses this recipe: {error}") from error
    if config.n_gpu > 1:
        raise InputError(
            f"One process sees {config.n_gpu} GPUs. Set CUDA_VISIBLE_DEVICES=0 to use one, "
            "or use them all with: accelerate launch -m boltvoice train ..."
        )
    return config
