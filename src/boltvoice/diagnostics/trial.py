"""Timing requests on a server of its own, with no dialect, so that any GGUF can be measured."""

import contextlib
import itertools
import random
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx2

from boltvoice.engine.options import ServerOptions
from boltvoice.engine.process import ServerProcess
from boltvoice.errors import EngineError
from boltvoice.models.twin import is_twin

# A twin's drafter guesses nothing, so its drafts are accepted at the rate reported for Bolt's on prose.
TWIN_TOKENS_A_STEP = 2.1


@dataclass(frozen=True, slots=True)
class Timing:
    first_token_seconds: float
    read: int
    reading_seconds: float
    generating: float
    """Tokens a second."""

    @property
    def reading(self) -> float:
        return self.read / self.reading_seconds


class Trial:
    def __init__(self, server: ServerProcess) -> None:
        self.server = server

    async def prompt(self, length: int) -> list[int]:
        """That many tokens of plain prose, the same each time."""
        text = " ".join(itertools.islice(_sentences(), length // 8 + 1))
        return list(
            (await self._post("/tokenize", {"content": text, "add_special": True}))["tokens"][:length]
        )

    async def time(self, tokens: Sequence[int], generate: int) -> Timing:
        request = {"prompt": tokens, "id_slot": 0, "n_predict": generate, "ignore_eos": True, "seed": 0}
        started = time.perf_counter()
        timings = (await self._post("/completion", request))["timings"]
        return Timing(
            time.perf_counter() - started - timings["predicted_ms"] / 1000,
            timings["prompt_n"],
            timings["prompt_ms"] / 1000,
            timings["predicted_per_second"] or 0.0,
        )

    async def _post(self, route: str, body: dict[str, Any]) -> Any:
        try:
            response = await self.server.http.post(route, json=body)
        except httpx2.TransportError as error:
            raise EngineError(
                "llama.cpp stopped while it was measured. It may have run out of memory."
            ) from error
        if response.is_error:
            raise EngineError(f"llama.cpp refused the request: {response.text[:300]}")
        return response.json()


@contextlib.asynccontextmanager
async def trial(options: ServerOptions, slot_files: Path) -> AsyncIterator[Trial]:
    if options.drafter and is_twin(options.drafter):
        options = replace(options, tokens_a_step=TWIN_TOKENS_A_STEP)
    async with contextlib.aclosing(ServerProcess(options, slot_files)) as server:
        await server.start()
        yield Trial(server)


def _sentences() -> Iterator[str]:
    choose = random.Random(0).choice
    people = ("Ada", "Bram", "Chidi", "Dolores", "Emre", "Freya", "Gaurav", "Hana")
    things = ("phone", "tablet", "watch", "camera", "laptop", "radio")
    faults = ("a cracked screen", "a swollen battery", "a loose port", "water damage", "no sound")
    days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
    for number in itertools.count(1):
        yield (
            f"Repair {number}: {choose(people)} brought in a {choose(things)} with {choose(faults)} "
            f"on {choose(days)}, and will collect it on {choose(days)}."
        )
