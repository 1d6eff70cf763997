"""What each technique of the fast path is worth: the same turns with it switched off."""

import contextlib
from dataclasses import replace
from statistics import mean
from unittest.mock import patch

from boltvoice.voice.session import FastPath
from latency.agents import CONFERENCE, SHOP
from latency.stage import put


async def measure_techniques(side, clips, replies, tool_clips):
    """Mean latencies in milliseconds. Plain replies are forced, so that every row has the same."""

    async def latency(agent, clips, outputs=None):
        await side.begin(agent)
        turns = (await put([side], clips, outputs, whole=False))[side.name]
        return round(mean(turn["wait_ms"] for turn in turns), 1)

    engine, on = side.engine.engine, contextlib.nullcontext()
    plain = {
        "nothing": on,
        "partial transcripts": patch.object(side, "fast_path", FastPath(partial_transcripts=False)),
        "speculative prefill": patch.object(side.engine, "prefills", False),
        "speculation": patch.object(side, "fast_path", FastPath(speculate=False)),
        "speaking before the clause ends": patch.object(side, "fast_path", FastPath(hurry=False)),
        "drafts": patch.object(engine, "drafts", False),
    }
    waiting = replace(SHOP, tools=[replace(tool, read_only=False) for tool in SHOP.tools])
    with_tool = {
        "nothing": (on, SHOP),
        "drafts, with a call's fixed text prefilled": (
            patch.multiple(engine, drafts=False, shortcuts=True),
            SHOP,
        ),
        "drafts": (patch.object(engine, "drafts", False), SHOP),
        "read_only": (on, waiting),
    }
    figures = {"plain": {}, "tool_call": {}}
    for name, switch in plain.items():
        with switch:
            figures["plain"][name] = await latency(CONFERENCE, clips, replies)
    for name, (switch, agent) in with_tool.items():
        with switch:
            figures["tool_call"][name] = await latency(agent, tool_clips)
    return figures
