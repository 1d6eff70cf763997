"""What a run will cost in requests, tokens and time, worked out before it starts."""

import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Finished, Usage
from boltvoice.engine.protocol import Engine, Request
from boltvoice.evals.plan import Job
from boltvoice.evals.trial import THINKING_BUDGET

_CHARACTERS_A_TOKEN = 3.6
_FORMAT_TOKENS = 40
_SHORT_REPLY_TOKENS = 20
_PROBE = (
    "A customer has brought a phone with a cracked screen to the counter of a repair shop, and would like to "
    "know what will happen to it. Describe the repair from the first step to the last."
)
_PROBE_TOKENS = 8


@dataclass(frozen=True, slots=True)
class Speed:
    """Prefill and decode speeds, in tokens a second."""

    reading: float
    writing: float


@dataclass(frozen=True, slots=True)
class Estimate:
    """The cost of one model's remaining trials. A judge's requests come on top."""

    model: str
    trials: int
    stored: int
    requests: int
    input_tokens: int
    most_output_tokens: int
    seconds: tuple[float, float] | None
    """If every reply is short, and if every one reaches its limit. None for a server."""
    metered: bool


def estimate(
    model: str,
    pending: Sequence[Job],
    *,
    stored: int,
    thinking_budget: int | None,
    speed: Speed | None,
    metered: bool,
) -> Estimate:
    budget = THINKING_BUDGET if thinking_budget is None else thinking_budget
    requests = sum(job.case.requests for job in pending)
    sizes = [len(job.case.content) / _CHARACTERS_A_TOKEN + _FORMAT_TOKENS for job in pending]
    # Each request of a conversation holds the turns before it, which are paid for again but read only once.
    sent = sum(size * (job.case.requests + 1) / 2 for size, job in zip(sizes, pending, strict=True))
    most = sum(job.case.requests * (job.max_tokens + budget * job.mode.thinking) for job in pending)
    seconds = None
    if speed:
        reading, least = sum(sizes) / speed.reading, min(most, requests * _SHORT_REPLY_TOKENS)
        seconds = round(reading + least / speed.writing, 1), round(reading + most / speed.writing, 1)
    return Estimate(model, len(pending), stored, requests, round(sent), most, seconds, metered)


async def measure_speed(engine: Engine) -> Speed | None:
    """Time one short request. It also pages the weights in, which no trial's latency should count."""
    request = Request(Prompt((Message("user", _PROBE),)), _PROBE_TOKENS, seed=0, keep_prefix=False)
    times, usage = [time.perf_counter()], Usage()
    async with aclosing(engine.generate(request)) as output:
        async for event in output:
            times.append(time.perf_counter())
            usage = event.usage if isinstance(event, Finished) else usage
    if len(times) < 3 or usage.generated < 2 or not usage.read or times[-1] == times[1]:
        return None
    return Speed(usage.read / (times[1] - times[0]), (usage.generated - 1) / (times[-1] - times[1]))
