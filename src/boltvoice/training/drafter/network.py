"""The drafter: Qwen3's layers over a block of masks, attending to the target's states before the block.

Parameters have the names that they have in the reference checkpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from boltvoice.models.shapes import DenseShapes, DrafterShapes
from boltvoice.training.drafter.recipe import NORM_EPSILON, ROPE_BASE

# A layer's random output would otherwise drown the embedding of the block's one real token.
_QUIET_START = 0.2


@dataclass(frozen=True, slots=True)
class Blocks:
    """Any number of blocks in one sequence. None of them sees another."""

    states: Tensor
    """The target's tapped states, a row for each token."""
    anchors: Tensor
    """For each block, the row at which it starts. It sees only the rows before that."""
    embedded: Tensor
    """For each block, the embeddings of the token at its anchor and of the masks after it."""


@dataclass(frozen=True, slots=True)
class _Layout:
    """Where the rows of several sequences belong, once they are laid end to end to need no padding."""

    context_sizes: list[int]
    block_sizes: list[int]
    context_turns: Tensor
    block_turns: Tensor
    visible: list[Tensor]


class Drafter(nn.Module):
    state_scale: Tensor

    def __init__(self, shapes: DrafterShapes, window: int) -> None:
        super().__init__()
        dense = shapes.dense
        self.shapes, self.window = shapes, window
        self.fc = nn.Linear(len(shapes.taps) * dense.width, dense.width, bias=False)
        self.hidden_norm = _Norm(dense.width)
        self.layers = nn.ModuleList(_Layer(dense) for _ in range(dense.layers))
        self.norm = _Norm(dense.width)
        self.register_buffer("state_scale", torch.ones(self.fc.in_features))

    def forward(self, sequences: Sequence[Blocks]) -> Tensor:
        """Return the last hidden state of every slot, by block.

        Slot k stands for the token k after the anchor.
        """
        states = torch.cat([each.states for each in sequences]) * self.state_scale
        context = self.hidden_norm(self.fc(states))
        embedded = torch.cat([each.embedded for each in sequences]).float()
        hidden, layout = embedded.flatten(0, 1), self._lay_out(sequences)
        for layer in self.layers:
            hidden = layer(hidden, context, layout)
        last: Tensor = self.norm(hidden)
        return last.view_as(embedded)

    def adapt(self, states: Tensor, final_norm: Tensor) -> None:
        """Start from the target's own scales.

        A few channels of its states are far larger than the rest, and would be all that `fc` learned from.
        The head starts at half the target's gain, since random guesses should not be confident ones.
        """
        self.state_scale.copy_(states.float().square().mean(0).add(NORM_EPSILON).rsqrt())
        self.norm.weight.data.copy_(final_norm / 2)

    def weights(self) -> dict[str, Tensor]:
        """Return the reference checkpoint's tensors. The scale of the states is folded into `fc`."""
        weights = {name: value.detach() for name, value in self.named_parameters()}
        return weights | {"fc.weight": weights["fc.weight"] * self.state_scale}

    def _lay_out(self, sequences: Sequence[Blocks]) -> _Layout:
        device, size = self.state_scale.device, sequences[0].embedded.shape[1]
        rows = [torch.arange(len(each.states), device=device) for each in sequences]
        slots = [(each.anchors[:, None] + torch.arange(size, device=device)).flatten() for each in sequences]
        visible = []
        for each, row, slot in zip(sequences, rows, slots, strict=True):
            anchor = each.anchors.repeat_interleave(size)[:, None]
            block = torch.arange(len(slot), device=device) // size
            before = (row < anchor) & (slot[:, None] - row < self.window)
            visible.append(torch.cat([before, block[:, None] == block], dim=1))
        half = self.shapes.dense.head_size // 2
        speeds = ROPE_BASE ** -(torch.arange(half, device=device) / half)
        context_turns, block_turns = (torch.cat(each)[:, None, None] * speeds for each in (rows, slots))
        return _Layout(list(map(len, rows)), list(map(len, slots)), context_turns, block_turns, visible)


class _Layer(nn.Module):
    def __init__(self, dense: DenseShapes) -> None:
        super().__init__()
        self.input_layernorm = _Norm(dense.width)
        self.self_attn = _Attention(dense)
        self.post_attention_layernorm = _Norm(dense.width)
        self.mlp = _FeedForward(dense)
        for last in (self.self_attn.o_proj, self.mlp.down_proj):
            last.weight.data *= _QUIET_START

    def forward(self, hidden: Tensor, context: Tensor, layout: _Layout) -> Tensor:
        hidden = hidden + self.self_attn(self.input_layernorm(hidden), context, layout)
        changed: Tensor = hidden + self.mlp(self.post_attention_layernorm(hidden))
        return changed


class _Attention(nn.Module):
    def __init__(self, dense: DenseShapes) -> None:
        super().__init__()
        self._head_size, self._group = dense.head_size, dense.heads // dense.kv_heads
        self.q_proj = nn.Linear(dense.width, dense.heads * dense.head_size, bias=False)
        self.k_proj = nn.Linear(dense.width, dense.kv_heads * dense.head_size, bias=False)
        self.v_proj = nn.Linear(dense.width, dense.kv_heads * dense.head_size, bias=False)
        self.o_proj = nn.Linear(dense.heads * dense.head_size, dense.width, bias=False)
        self.q_norm = _Norm(dense.head_size)
        self.k_norm = _Norm(dense.head_size)

    def forward(self, hidden: Tensor, context: Tensor, layout: _Layout) -> Tensor:
        queries = _rotate(self.q_norm(self._heads(self.q_proj(hidden))), layout.block_turns)
        earlier = self._keys_and_values(context, layout.context_turns).split(layout.context_sizes)
        own = self._keys_and_values(hidden, layout.block_turns).split(layout.block_sizes)
        mixed = []
        for query, *seen, visible in zip(
            queries.split(layout.block_sizes), earlier, own, layout.visible, strict=True
        ):
            # PyTorch's fused kernels take either a mask or grouped heads.
            keys, values = torch.cat(seen).repeat_interleave(self._group, dim=2).permute(1, 2, 0, 3)[:, None]
            heads = functional.scaled_dot_product_attention(
                query.transpose(0, 1)[None], keys, values, visible
            )
            mixed.append(heads[0].transpose(0, 1).flatten(1))
        out: Tensor = self.o_proj(torch.cat(mixed))
        return out

    def _keys_and_values(self, rows: Tensor, turns: Tensor) -> Tensor:
        keys = _rotate(self.k_norm(self._heads(self.k_proj(rows))), turns)
        return torch.stack([keys, self._heads(self.v_proj(rows)).float()], dim=1)

    def _heads(self, rows: Tensor) -> Tensor:
        return rows.view(len(rows), -1, self._head_size)


class _FeedForward(nn.Module):
    def __init__(self, dense: DenseShapes) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(dense.width, dense.feed_forward, bias=False)
        self.up_proj = nn.Linear(dense.width, dense.feed_forward, bias=False)
        self.down_proj = nn.Linear(dense.feed_forward, dense.width, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        out: Tensor = self.down_proj(functional.silu(self.gate_proj(hidden)) * self.up_proj(hidden))
        return out


class _Norm(nn.RMSNorm):
    """In full precision, whatever the layer before it computes in."""

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=NORM_EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.float())


def _rotate(heads: Tensor, turns: Tensor) -> Tensor:
    """Rotary positions, pairing dimension i of a head with i + half."""
    first, second = heads.chunk(2, dim=-1)
    cos, sin = turns.cos(), turns.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)
