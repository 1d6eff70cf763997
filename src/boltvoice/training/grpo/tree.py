"""Running many sequences as one prefix tree, so that what they have in common is computed once.

The rollouts of a group share their prompt, and most share the start of their reply. With short replies that
is nearly all of the work. The tree goes through the model as a single sequence, in which each token has its
own position and sees only its ancestors. The mask is dense, so this suits trees of a few thousand tokens.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, PreTrainedConfig

Ids = Sequence[int]

_ROOT = -1
# Sequences with less than this in common go into separate trees, as attention costs the square of a tree.
_WORTH_SHARING = 32


class _Tree:
    def __init__(self, config: PreTrainedConfig, device: torch.device) -> None:
        self._config, self._device = config, device
        self._tokens: list[int] = []
        self._depths: list[int] = []
        self._lineages: list[int] = []  # A bit for the node, and for each of its ancestors.
        self._unread: dict[tuple[int, int], int] = {}

    def add(self, ids: Ids, parent: int = _ROOT) -> list[int]:
        """Return the nodes of `ids` below `parent`.

        They are shared with any that the model has yet to read.
        """
        nodes = []
        for token in ids:
            node = self._unread.setdefault((parent, token), len(self._tokens))
            if node == len(self._tokens):
                self._tokens.append(token)
                self._depths.append(0 if parent == _ROOT else self._depths[parent] + 1)
                self._lineages.append(1 << node | (0 if parent == _ROOT else self._lineages[parent]))
            nodes.append(parent := node)
        return nodes

    def read(self, model: torch.nn.Module, wanted: Sequence[int], **options: Any) -> tuple[torch.Tensor, ...]:
        """Run the unread nodes. Returns logits, and for each of the `wanted` nodes its row in them."""
        start = len(self._tokens) - len(self._unread)
        self._unread = {}
        kept, rows = torch.tensor(wanted, device=self._device).unique(return_inverse=True)
        output = model(
            input_ids=torch.tensor([self._tokens[start:]], device=self._device),
            position_ids=torch.tensor([self._depths[start:]], device=self._device),
            attention_mask=self._mask(start),
            logits_to_keep=kept - start,
            **options,
        )
        return output.logits[0].float(), rows

    def _mask(self, start: int) -> torch.Tensor | dict[str, torch.Tensor]:
        size = len(self._tokens)
        packed = b"".join(bits.to_bytes(size // 8 + 1, "little") for bits in self._lineages[start:])
        rows = np.frombuffer(packed, np.uint8).reshape(size - start, -1)
        sees = torch.from_numpy(np.unpackbits(rows, axis=1, count=size, bitorder="little")).bool()
        masks = {"full_attention": sees}
        if "sliding_attention" in (getattr(self._config, "layer_types", None) or ()):
            depths = torch.tensor(self._depths)
            masks["sliding_attention"] = sees & (depths[start:, None] - depths < self._config.sliding_window)
        masks = {kind: mask[None, None].to(self._device) for kind, mask in masks.items()}
        return masks if len(masks) > 1 else masks["full_attention"]


@torch.no_grad()
def sample(
    model: Any, prompts: Sequence[Ids], caps: Sequence[int], stops: Collection[int], temperature: float
) -> list[list[int]]:
    """Return a reply to each prompt, up to its stop token or its cap. A temperature of 0 is greedy."""
    tree, cache = _Tree(model.config, model.device), DynamicCache()
    replies: list[list[int]] = [[] for _ in prompts]
    tips = {index: tree.add(prompt)[-1] for index, prompt in enumerate(prompts)}
    while tips:
        logits, rows = tree.read(model, list(tips.values()), cache=cache, use_cache=True)
        for index, token in zip(list(tips), _choose(logits, rows, temperature), strict=True):
            replies[index].append(token)
            if token in stops or len(replies[index]) == caps[index]:
                del tips[index]
            else:
                (tips[index],) = tree.add([token], tips[index])
    return replies


def _choose(logits: torch.Tensor, rows: torch.Tensor, temperature: float) -> list[int]:
    if not temperature:
        return logits.argmax(-1)[rows].tolist()
    # torch.multinomial draws a random number for every word of the vocabulary, and is many times slower.
    totals = (logits / temperature).softmax(-1).cumsum(-1)[rows]
    drawn = torch.rand_like(totals[:, -1:]) * totals[:, -1:]
    return torch.searchsorted(totals, drawn)[:, 0].tolist()


def log_probabilities(
    model: torch.nn.Module,
    config: PreTrainedConfig,
    pairs: Sequence[tuple[Ids, Ids]],
    temperature: float,
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """For each prompt and reply: the log-probability of each of the reply's tokens, and the entropy there."""
    device = next(model.parameters()).device
    found: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
    for members in _group_by_prefix([prompt for prompt, _ in pairs]):
        tree, chosen = _Tree(config, device), [pairs[index] for index in members]
        nodes = [node for prompt, reply in chosen for node in tree.add([*prompt, *reply[:-1]])[-len(reply) :]]
        logits, rows = tree.read(model, nodes, use_cache=False)
        logs = (logits / temperature).log_softmax(-1)
        entropies = -(logs.detach().exp() * logs.detach()).sum(-1)
        tokens = torch.tensor([token for _, reply in chosen for token in reply], device=device)
        lengths = [len(reply) for _, reply in chosen]
        parts = zip(logs[rows, tokens].split(lengths), entropies[rows].split(lengths), strict=True)
        found |= dict(zip(members, parts, strict=True))
    return [found[index] for index in range(len(pairs))]


def _group_by_prefix(prompts: Sequence[Ids]) -> list[list[int]]:
    """Group the indexes of the prompts by how they begin."""
    families: dict[tuple[int, ...], list[int]] = {}
    for index, prompt in enumerate(prompts):
        families.setdefault(tuple(prompt[:_WORTH_SHARING]), []).append(index)
    return list(families.values())
