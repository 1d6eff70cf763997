"""The calibration and comparison corpora: the model's own replies, to two disjoint sets of prompts."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from boltvoice.errors import InputError
from boltvoice.models.conversion.sources import Source
from boltvoice.models.tokenizer import prompt_format
from boltvoice.tasks.task import Split
from boltvoice.training.prompts import choose_prompts
from boltvoice.training.rollouts import Ids, Rollout, roll_out, running, usual_slots

LONGEST_REPLY = 128

_USUAL_REPLY, _SPARE_PROMPTS = 64, 16
_LONGEST_CONTEXT, _SHORTEST_CONTEXT = 8192, 512
# What all the slots' caches may hold together. For `small` that is 1.6 GB.
_CACHED_TOKENS = 8192


def prompts_for(
    source: Source,
    conversations: Path | None,
    split: Split,
    tokens: int,
    seed: int,
    *,
    unlike: Sequence[Ids] = (),
) -> list[Ids]:
    """Different prompts, none of them in `unlike`, that come to about `tokens` once replies are added."""
    if not tokens:
        return []
    if (known := prompt_format(source.architecture, source.metadata)) is None:
        raise InputError(
            f"{source.path} has a prompt format that boltvoice does not know, so its replies cannot be "
            "collected. Add --no-compare, and either --no-calibrate or an --imatrix from llama-imatrix."
        )
    dialect, tokenizer = known
    trained = source.metadata.get(f"{source.architecture}.context_length", _LONGEST_CONTEXT)
    longest = min(int(trained), _LONGEST_CONTEXT) - LONGEST_REPLY - 1
    chosen, seen = [], set(unlike)
    for prompt in choose_prompts(conversations, split, tokens // _USUAL_REPLY + _SPARE_PROMPTS, seed):
        ids = tuple(tokenizer.encode(dialect.render(prompt).segments))
        if len(ids) <= longest and ids not in seen:
            chosen.append(ids)
            seen.add(ids)
            if (tokens := tokens - len(ids) - _USUAL_REPLY) <= 0:
                break
    if not chosen:
        raise InputError(
            f"Too few different prompts are within {longest:,} tokens. Give other --conversations."
        )
    return chosen


def replies(model: Path, prompts: Sequence[Ids], seed: int) -> list[Rollout]:
    """Return a rollout for each prompt, sampled as the model's publisher recommends."""
    context = max(max(map(len, prompts)) + LONGEST_REPLY + 1, _SHORTEST_CONTEXT)
    slots = min(len(prompts), usual_slots(), _CACHED_TOKENS // context)
    done: dict[int, Rollout] = {}

    async def run() -> None:
        async with running(str(model), context=context, slots=slots) as engine:
            await roll_out(engine, prompts, done.__setitem__, max_tokens=LONGEST_REPLY, seed=seed)

    asyncio.run(run())
    return [done[index] for index in range(len(prompts))]
