"""The frozen target in PyTorch: its states over a rollout, and the table and head that a drafter borrows."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache, PreTrainedModel

from boltvoice.engine.kv_cache import common_length
from boltvoice.training.drafter.network import Blocks
from boltvoice.training.drafter.recipe import Target
from boltvoice.training.rollouts import Ids, Rollout

_STORED_AS = torch.bfloat16


@dataclass(frozen=True, slots=True)
class TargetStates:
    """The target's hidden states over one rollout."""

    reply: Tensor
    states: Tensor
    """The tapped layers' outputs: for a window of the prompt, then for the reply but its last token."""
    outcomes: Tensor
    """Row i is the last hidden state at token i of the reply, from which the head predicts token i + 1."""

    def to(self, device: torch.device | str) -> "TargetStates":
        return TargetStates(self.reply.to(device), self.states.to(device), self.outcomes.to(device))


class Teacher:
    def __init__(self, model: PreTrainedModel, target: Target, taps: tuple[int, ...], window: int) -> None:
        model.eval().requires_grad_(False)
        self.target, self.device = target, model.device
        self._body, self._taps, self._window = model.get_decoder(), taps, window
        self._table = cast(Tensor, model.get_input_embeddings().weight)
        self.head: Tensor = model.get_output_embeddings().weight
        self.final_norm: Tensor = self._body.norm.weight
        # Given no configuration, it keeps every token of a sliding layer too, and so can be cut anywhere.
        self._cache = DynamicCache()
        self._read: Ids = ()
        self._states = torch.empty(0, len(taps) * target.width, dtype=_STORED_AS, device=self.device)

    @torch.no_grad()
    def lesson(self, rollout: Rollout) -> TargetStates:
        """Run the target over a rollout, reusing the KV cache of a shared prefix.

        The reply needs two tokens.
        """
        tokens, start = rollout.tokens[:-1], len(rollout.prompt)
        shared = common_length(self._read, rollout.prompt)
        self._cache.crop(shared - len(self._read))
        output = self._body(
            torch.tensor([tokens[shared:]], device=self.device),
            cache=self._cache,
            use_cache=True,
            output_hidden_states=True,
        )
        # The first hidden state is the embeddings.
        tapped = torch.cat([output.hidden_states[tap + 1][0] for tap in self._taps], dim=1)
        self._read, self._states = tokens, torch.cat([self._states[:shared], tapped.to(_STORED_AS)])
        return TargetStates(
            torch.tensor(rollout.reply, device=self.device),
            self._states[max(start - self._window, 0) :].clone(),
            output.last_hidden_state[0, start - shared :].to(_STORED_AS, copy=True),
        )

    def lesson_bytes(self, rollout: Rollout) -> int:
        seen = min(len(rollout.prompt), self._window) + len(rollout.reply)
        return (seen * len(self._taps) + len(rollout.reply)) * self.target.width * _STORED_AS.itemsize

    def blocks(self, lesson: TargetStates, starts: Tensor, size: int) -> Blocks:
        """Return the drafter's input for blocks that start at these tokens of the reply."""
        tokens = torch.full((len(starts), size), self.target.mask_token, device=self.device)
        tokens[:, 0] = lesson.reply[starts]
        embedded = functional.embedding(tokens, self._table).float() * self.target.embedding_scale
        return Blocks(lesson.states, starts + len(lesson.states) - len(lesson.outcomes), embedded)

    def logits(self, hidden: Tensor, head: Tensor) -> Tensor:
        """Return the logits for some rows of the head."""
        logits, cap = functional.linear(hidden.to(head.dtype), head).float(), self.target.logit_cap
        return cap * torch.tanh(logits / cap) if cap else logits
