"""What each technique of the fast path is worth: the same turns with it switched off."""

import contextlib
from dataclasses import replace
from statistics import mean

from boltvoice.speech.whisper.recogniser import Whisper
from boltvoice.voice.session import FastPath
from latency.agents import CONFERENCE, SHOP
from latency.stage import put, restart


@contextlib.asynccontextmanager
async def _changed(holder, name, value):
    usual = getattr(holder, name)
    setattr(holder, name, value)
    yield
    setattr(holder, name, usual)


@contextlib.asynccontextmanager
async def _equal_priority(engine):
    await restart(engine, gives_way=False)
    yield
    await restart(engine, gives_way=True)


async def measure_techniques(side, clips, replies, tool_clip):
    """Mean waits in milliseconds. Each row is to be read against the "all on" above it."""

    async def wait(agent, clips, outputs=None, **options):
        await side.begin(agent, **options)
        turns = (await put([side], clips, outputs, whole=False))[side.name]
        return round(mean(turn["wait_ms"] for turn in turns), 1)

    full_window = replace(side.speech, recogniser=Whisper(short_window=False))
    switches = {
        "all on": contextlib.nullcontext(),
        "short Whisper window": _changed(side, "speech", full_window),
        "recognising during speech": _changed(side, "fast_path", FastPath(listen_ahead=False)),
        "reading ahead": _changed(side.engine, "reads_ahead", False),
        "drafting at the first pause": _changed(side, "fast_path", FastPath(speculate=False)),
        "speaking before the clause ends": _changed(side, "fast_path", FastPath(hurry=False)),
        "speech before the model": _equal_priority(side.engine.engine),
    }
    waits = {}
    for name, switched_off in switches.items():
        async with switched_off:
            waits[name] = await wait(CONFERENCE, clips, replies)
    waits["all on, first turn"] = await wait(CONFERENCE, clips[:1], replies)
    waits["warming up"] = await wait(CONFERENCE, clips[:1], replies, warm=False)
    waits["all on, tool call"] = await wait(SHOP, [tool_clip])
    async with _changed(side.engine.engine, "shortcuts", False):
        waits["forced tokens in one batch"] = await wait(SHOP, [tool_clip])
    return waits
