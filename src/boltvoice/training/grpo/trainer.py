"""TRL's trainer, given our token ids in place of a chat template, and a length cap for each mode."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from datasets import Dataset
from trl import GRPOTrainer

from boltvoice.chat.messages import Prompt
from boltvoice.tasks.task import Task
from boltvoice.training.grpo import tree
from boltvoice.training.grpo.codec import Codec, Rollout
from boltvoice.training.grpo.mix import Sample
from boltvoice.training.grpo.recipe import Rollouts

GroupReward = Callable[[Sample, Task, list[Rollout]], list[float]]


class Trainer(GRPOTrainer):  # type: ignore[misc]
    """A row of the dataset holds only the place of a sample, because TRL would tokenize any text itself."""

    def __init__(
        self, samples: Sequence[Sample], codec: Codec, rollouts: Rollouts, reward: GroupReward, **options: Any
    ) -> None:
        self._samples, self._codec, self._rollouts, self._group_reward = samples, codec, rollouts, reward
        options["model"].generation_config.eos_token_id = list(codec.stops)
        super().__init__(
            train_dataset=Dataset.from_dict({"prompt": [str(place) for place in range(len(samples))]}),
            rollout_func=self._roll_out,
            reward_funcs=self._reward,
            **options,
        )

    def answer(self, prompts: Sequence[Prompt]) -> list[Rollout]:
        """Return the greedy reply to each prompt. Every process must call this, with as many prompts."""
        with self._greedy():
            replies = self._complete(prompts, 0.0, 1)["completion_ids"]
        return [self._codec.decode(*pair) for pair in zip(prompts, replies, strict=True)]

    def _roll_out(self, places: list[str], _: GRPOTrainer) -> dict[str, Any]:
        prompts = {place: self._samples[int(place)].task.prompt for place in set(places)}
        return self._complete([prompts[place] for place in places], self.temperature, self.num_generations)

    def _reward(self, prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float]:
        rewards, size = [], self.num_generations
        for start in range(0, len(prompts), size):
            if prompts[start : start + size] != [prompts[start]] * size:
                raise RuntimeError("A group of rollouts was split between processes.")
            task = (sample := self._samples[int(prompts[start])]).task
            group = [self._codec.decode(task.prompt, ids) for ids in completion_ids[start : start + size]]
            rewards += self._group_reward(sample, task, group)
        return rewards

    def _complete(self, prompts: Sequence[Prompt], temperature: float, repeats: int) -> dict[str, Any]:
        ids = [self._codec.encode(prompt) for prompt in prompts]
        caps = [self._rollouts.cap(prompt.thinking) for prompt in prompts]
        replies, logs = self._write_replies(ids, caps, temperature, repeats)
        return {"prompt_ids": ids, "completion_ids": replies, "logprobs": logs}

    def _write_replies(
        self, ids: list[list[int]], caps: list[int], temperature: float, repeats: int
    ) -> tuple[Any, Any]:
        """Return the replies, and their log-probabilities if the engine gives them."""
        # One batch holds both modes, and TRL has one cap. A reply is cut to its own afterwards.
        if not self.use_vllm:
            self.generation_config.max_new_tokens = self.generation_kwargs["max_new_tokens"] = max(caps)
        replies, logs, _ = self._generate_single_turn(ids, None, {}, repeats)
        replies, logs = (
            rows and [row[:cap] for row, cap in zip(rows, caps, strict=True)] for rows in (replies, logs)
        )
        return replies, logs

    @contextmanager
    def _greedy(self) -> Iterator[None]:
        def set_sampling(on: bool) -> None:
            if self.use_vllm:
                self.vllm_generation.temperature = self.temperature * on
            else:
                self.generation_config.do_sample = self.generation_kwargs["do_sample"] = on

        set_sampling(False)
        try:
            yield
        finally:
            set_sampling(True)


class TreeTrainer(Trainer):
    """Generates and learns on prefix trees, and skips the rollouts that would add nothing to the gradient."""

    def _write_replies(
        self, ids: list[list[int]], caps: list[int], temperature: float, repeats: int
    ) -> tuple[Any, Any]:
        model = self.accelerator.unwrap_model(self.model).eval()  # Or checkpointing would turn the cache off.
        replies = tree.sample(model, ids, caps, self._codec.stops, temperature)
        model.train()
        return replies, None

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        if not self.beta:
            counts = inputs["advantages"] != 0
            counts[0] |= not counts.any()  # Every process must have something to go backward through.
            inputs = inputs | {"completion_mask": inputs["completion_mask"] * counts[:, None]}
        return super()._compute_loss(model, inputs)

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: torch.Tensor, attention_mask: torch.Tensor, logits_to_keep: int, **_: Any
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        real, edge = attention_mask.bool(), input_ids.size(1) - logits_to_keep
        pairs = {
            row: (ids[:edge][real[row, :edge]].tolist(), ids[edge:][real[row, edge:]].tolist())
            for row, ids in enumerate(input_ids)
            if real[row, edge:].any()
        }
        config = self.accelerator.unwrap_model(model).config
        found = tree.log_probabilities(model, config, list(pairs.values()), self.temperature)
        logs, entropies = (input_ids.new_zeros(len(input_ids), logits_to_keep).float() for _ in range(2))
        for row, (log, entropy) in zip(pairs, found, strict=True):
            logs[row, : len(log)], entropies[row, : len(log)] = log, entropy
        return logs, entropies, None
