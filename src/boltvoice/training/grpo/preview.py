"""What a recipe would do: the mix, a prompt of each environment, and the memory. No weight is read."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from boltvoice.chat.dialect import Dialect, spell
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.errors import InputError
from boltvoice.models.folders import checkpoint_config
from boltvoice.training.grpo import memory, mix
from boltvoice.training.grpo.environments import Environment
from boltvoice.training.grpo.recipe import Recipe

_CHARACTERS_A_TOKEN = 3.5
_PROMPTS_MEASURED = 200
_DIALECTS = {"gemma4": BOLT, "gemma4_text": BOLT, "llama": SMOLLM}


def preview(recipe: Recipe, environments: Sequence[Environment]) -> dict[str, Any]:
    dialect, size = _model(recipe.model)
    can_think = bool(dialect.end_of_thought)
    samples = mix.schedule(recipe, environments, can_think)
    counts = Counter(sample.environment.name for sample in samples)
    spelled = (spell(dialect.render(sample.task.prompt).segments) for sample in samples[:_PROMPTS_MEASURED])
    prompt_tokens = round(fmean(map(len, spelled)) / _CHARACTERS_A_TOKEN)
    longest_reply = max(map(recipe.rollouts.cap, mix.modes(recipe, can_think)))
    return {
        "model": recipe.model,
        "steps": recipe.steps,
        "rollouts": len(samples) * recipe.rollouts.per_prompt,
        "thinking_share": fmean(sample.thinking for sample in samples),
        "environments": {
            environment.name: {
                "prompts": counts[environment.name],
                "share": counts[environment.name] / len(samples),
                "held_out": len(environment.held_out),
                "sample": spell(dialect.render(environment.task(0).prompt).segments),
            }
            for environment in environments
        },
        "memory_bytes": memory.estimate(recipe, size, prompt_tokens, longest_reply),
    }


def _model(spec: str) -> tuple[Dialect, memory.Size]:
    if spec == "bolt":  # Its shapes are known, so this needs no account at the hub.
        return BOLT, memory.Size.of_bolt()
    config = checkpoint_config(spec)
    if (dialect := _DIALECTS.get(str(config.get("model_type")))) is None:
        raise InputError(f"{spec} is a {config.get('model_type')} model. Use Gemma 4 or SmolLM2.")
    return dialect, memory.Size.of_config(config)
