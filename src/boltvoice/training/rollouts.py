"""A model's own replies, as token ids, from llama.cpp. Calibration and the drafter both learn from these."""

import asyncio
import contextlib
import logging
import zlib
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

import httpx2
import numpy as np

from boltvoice.chat.messages import Prompt
from boltvoice.engine.loading import start_engine
from boltvoice.engine.local import LocalEngine
from boltvoice.engine.planning import Demands, planner_here
from boltvoice.errors import EngineError, InputError
from boltvoice.models.progress import counting

logger = logging.getLogger(__name__)

Ids = tuple[int, ...]

_CPU_SLOTS, _GPU_SLOTS = 16, 32
_LOOP_RUN, _LOOP_REPEATS = 6, 3


@dataclass(frozen=True, slots=True)
class Rollout:
    prompt: Ids
    reply: Ids
    """With the token that ended it, unless the limit did."""

    @property
    def tokens(self) -> Ids:
        return self.prompt + self.reply

    @property
    def loops(self) -> bool:
        """Whether the reply says some six tokens three times over. Anything can predict such a reply."""
        runs = Counter(zip(*(self.reply[start:] for start in range(_LOOP_RUN)), strict=False))
        return max(runs.values(), default=0) >= _LOOP_REPEATS


@dataclass(frozen=True, slots=True)
class DecodeStats:
    """The cost of decoding a reply's tokens after the first, which comes with the prefill."""

    tokens: int
    steps: int
    """Passes of the model: one for each token, unless a drafter's guesses were kept."""
    seconds: float


def collect(
    model: str,
    prompts: Sequence[Prompt],
    *,
    max_tokens: int = 256,
    context: int = 2048,
    temperature: float | None = None,
    seed: int = 0,
) -> list[Rollout]:
    """A reply to each prompt that leaves `max_tokens` of room in `context`, in the order of the prompts.

    `model` is whatever `--model` takes. A temperature of None is the one that its publisher recommends.
    """

    async def run() -> list[Rollout]:
        done: dict[int, Rollout] = {}
        async with running(model, context=context, slots=min(len(prompts), usual_slots())) as engine:
            encoded = encode(engine, prompts, room=max_tokens)
            await roll_out(
                engine, encoded, done.__setitem__, max_tokens=max_tokens, temperature=temperature, seed=seed
            )
        return [done[index] for index in range(len(encoded))]

    return asyncio.run(run()) if prompts else []


def usual_slots() -> int:
    """Replies written side by side share each pass over the weights."""
    return _GPU_SLOTS if planner_here(Demands()).machine.gpu else _CPU_SLOTS


@contextlib.asynccontextmanager
async def running(
    model: str, *, context: int, slots: int, drafter: str = "off"
) -> AsyncIterator[LocalEngine]:
    engine = await start_engine(model, context=context, slots=slots, drafter=drafter)
    async with contextlib.aclosing(engine):
        if not isinstance(engine, LocalEngine):
            raise InputError(
                f"{engine.name} has a prompt format that boltvoice does not know, so it cannot be given "
                "prompts as token ids. Use a model of Gemma 4's or SmolLM2's family."
            )
        yield engine


def encode(engine: LocalEngine, prompts: Sequence[Prompt], *, room: int) -> list[Ids]:
    """Return the ids of the prompts that leave `room` for a reply. A warning counts the others."""
    longest = engine.context - room - 1
    encoded = (tuple(engine.tokenizer.encode(engine.dialect.render(each).segments)) for each in prompts)
    fitting = [ids for ids in encoded if len(ids) <= longest]
    if prompts and not fitting:
        raise InputError(
            f"No prompt leaves room for a reply of {room:,} tokens in a context of {engine.context:,}. "
            "Use shorter prompts or replies, or a longer context."
        )
    if left_out := len(prompts) - len(fitting):
        logger.warning("Leaving out %d of %d prompts: they pass %d tokens.", left_out, len(prompts), longest)
    return fitting


async def roll_out(
    engine: LocalEngine,
    prompts: Sequence[Ids],
    keep: Callable[[int, Rollout], None],
    *,
    max_tokens: int,
    temperature: float | None = None,
    seed: int = 0,
) -> None:
    """Answer every prompt on all the engine's slots. `keep` gets each one's index and rollout as it ends."""
    shares = _shares(prompts, engine.server.options.slots)
    finished = 0

    async def work(slot: int) -> None:
        nonlocal finished
        while any(shares):
            index = shares[slot].popleft() if shares[slot] else max(shares, key=len).pop()
            rollout, _ = await answer(
                engine, prompts[index], slot=slot, max_tokens=max_tokens, temperature=temperature, seed=seed
            )
            keep(index, rollout)
            finished += 1
            show(finished)

    with counting(f"Collecting {len(prompts):,} replies of {engine.name}", len(prompts)) as show:
        workers = [asyncio.create_task(work(slot)) for slot in range(len(shares))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)


async def answer(
    engine: LocalEngine,
    prompt: Ids,
    *,
    slot: int = 0,
    max_tokens: int,
    temperature: float | None = None,
    seed: int = 0,
) -> tuple[Rollout, DecodeStats]:
    """One reply, held to no grammar. It is not streamed: a stream drops the ids within a character."""
    usual = engine.dialect.sampling
    temperature = usual.temperature if temperature is None else temperature
    body = {
        "prompt": prompt,
        "id_slot": slot,
        "n_predict": max_tokens,
        "temperature": temperature,
        "top_p": usual.top_p,
        # Otherwise the whole vocabulary is sorted to find its best token.
        "top_k": usual.top_k if temperature else 1,
        "min_p": 0.0,
        "seed": (seed + zlib.crc32(np.array(prompt, "<u4").tobytes())) % (2**32 - 1),
        "return_tokens": True,
        "response_fields": ["tokens", "timings"],
    }
    try:
        message = (await engine.server.http.post("/completion", json=body)).json()
    except httpx2.TransportError as error:
        raise EngineError("llama.cpp stopped unexpectedly. It may have run out of memory.") from error
    if "error" in message:
        raise EngineError(f"llama.cpp refused the request: {message['error'].get('message')}")
    written, timings = message["tokens"], message["timings"]
    stops = {engine.tokenizer.token_id(control.token) for control in engine.dialect.stop_tokens}
    length = next((at + 1 for at, token in enumerate(written) if token in stops), len(written))
    later = max(len(written) - 1, 0)
    steps = max(later - timings.get("draft_n_accepted", 0), min(later, 1))
    effort = DecodeStats(later, steps, timings["predicted_ms"] / 1000)
    return Rollout(prompt, tuple(written[:length])), effort


def _shares(prompts: Sequence[Ids], slots: int) -> list[deque[int]]:
    """Return indices for each slot. Prompts with a common prefix are adjacent, so it is prefilled once."""
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    return [deque(order[len(order) * n // slots : len(order) * (n + 1) // slots]) for n in range(slots)]
