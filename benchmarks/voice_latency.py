"""The silence between a question and its answer: boltvoice beside Pipecat, interleaved in one run.

    python benchmarks/voice_latency.py --json OUT [--data FOLDER] [--parts main pauses ...] [--twin GGUF]

docs/measurements/latency.md has the method. Run nothing else meanwhile. OUT is written again after each part.
"""

import argparse
import asyncio
import json
import platform
import tempfile
from pathlib import Path

from latency.agents import CONFERENCE, SHOP, SHOP_THAT_SAYS
from latency.clips import read_clips, spoken, with_pauses
from latency.questions import LONG_ANSWERS, TO_THE_SHOP
from latency.stage import CONTEXT, our_side, put, their_side
from latency.summary import compare, guards, summarise
from latency.techniques import measure_techniques
from latency.theirs import VERSION, pipecat_python

import boltvoice
from boltvoice.chat.dialect import spell
from boltvoice.chat.dialects.bolt import Bolt
from boltvoice.models.memory.machine import physical_cores
from boltvoice.models.twin import write_twin

PARTS = ("main", "pauses", "free", "tool", "say", "techniques", "twin")
VISIT = 4
"""Turns of a conversation in the shop."""
DATA = Path(__file__).parent.parent.parent / "shared" / "data"


async def recorded_replies(clips, file):
    """`small`'s own greedy reply to each clip's text, in one conversation. They are kept in `file`."""
    if not file.exists():
        async with boltvoice.load("small", context=CONTEXT) as model:
            conversation = model.conversation(CONFERENCE)
            await conversation.warm()
            replies = {clip.text: [(await conversation.send(clip.text)).reply.strip()] for clip in clips}
        file.write_text(json.dumps(replies, indent=1), encoding="utf-8")
    return json.loads(file.read_text(encoding="utf-8"))


async def conversations(sides, agent, clips, outputs=None, *, length=None, whole=True):
    """Each side's turns, in conversations of `length` turns."""
    turns, length = {side.name: [] for side in sides}, length or len(clips)
    for first in range(0, len(clips), length):
        for side in sides:
            await side.begin(agent)
        for name, more in (await put(sides, clips[first : first + length], outputs, whole=whole)).items():
            turns[name] += more
    return turns


def starts(ours, theirs):
    return {"ready_s": {"boltvoice": ours.ready_s, "pipecat": theirs.ready_s}, "llama_cpp": theirs.settings}


async def measure(options):
    """Yields each part's figures as they come."""
    parts, python, clips = options.parts, pipecat_python(), read_clips(options.data)
    with tempfile.TemporaryDirectory() as folder:
        if {"techniques", "twin"} & {*parts}:
            replies = await recorded_replies(clips, options.replies or Path(folder) / "replies.json")
        if {*parts} - {"twin"}:
            async with our_side("small", CONFERENCE):
                pass  # So that the next start is not the very first.
        if {"main", "pauses", "free"} & {*parts}:
            async for figures in beside_pipecat(parts, python, clips, options.passes):
                yield figures
        if "tool" in parts:
            yield {"tool_call": await tool_turns("small", python, TO_THE_SHOP)}
        if {"say", "techniques"} & {*parts}:
            async with our_side("small", SHOP) as ours:
                questions = spoken(TO_THE_SHOP[:8])
                if "say" in parts:
                    turns = await conversations([ours], SHOP_THAT_SAYS, questions, length=VISIT)
                    yield {"say": summarise(turns[ours.name])}
                if "techniques" in parts:
                    figures = await measure_techniques(ours, clips[1::2], replies, questions[:VISIT])
                    yield {"techniques_off_ms": figures}
        if "twin" in parts:
            twin = options.twin or Path(folder) / "twin.gguf"
            if not twin.exists():
                write_twin(twin, vocab=options.vocab if options.vocab.exists() else None)
            yield {"twin": await measure_twin(str(twin), python, clips[1:9], replies)}


async def beside_pipecat(parts, python, clips, passes):
    async with (
        our_side("small", CONFERENCE) as ours,
        their_side("small", CONFERENCE, python, own_route=True) as theirs,
    ):
        sides = [ours, theirs]
        yield starts(ours, theirs)
        if "main" in parts:
            yield compare(await conversations(sides, CONFERENCE, clips * passes, length=len(clips)))
        if "pauses" in parts:
            paused = with_pauses(clips, ours.speech.recogniser)
            yield {"pauses": compare(await conversations(sides, CONFERENCE, paused, whole=False))}
        if "free" in parts:
            yield {"free_running": compare(await conversations(sides, CONFERENCE, spoken(LONG_ANSWERS)))}


async def tool_turns(model, python, questions, forced=None):
    async with our_side(model, SHOP) as ours, their_side(model, SHOP, python, own_route=not forced) as theirs:
        return compare(await conversations([ours, theirs], SHOP, spoken(questions), forced, length=VISIT))


async def measure_twin(twin, python, clips, replies):
    """Bolt's true cost. Its weights are random, so every reply is forced."""
    questions, parameters = (
        TO_THE_SHOP[:8],
        {tool.name: [*tool.parameters["properties"]] for tool in SHOP.tools},
    )
    forced = {
        text: (
            spell([*Bolt.write_calls([boltvoice.ToolCall("", name, {parameters[name][0]: value})])]),
            answer,
        )
        for text, name, value, answer in questions
    }
    async with our_side(twin, CONFERENCE):
        pass  # So that the next start is not the very first.
    async with (
        our_side(twin, CONFERENCE) as ours,
        their_side(twin, CONFERENCE, python, own_route=False) as theirs,
    ):
        plain = await conversations([ours, theirs], CONFERENCE, clips, replies)
    tool = await tool_turns(twin, python, questions, forced)
    return starts(ours, theirs) | compare(plain) | {"tool_call": tool}


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path, required=True, metavar="OUT")
    parser.add_argument(
        "--data", type=Path, default=DATA / "speech-requests", help="clips and transcripts.jsonl"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--passes", type=int, default=2, help="over the clips, in the main part")
    parser.add_argument("--replies", type=Path, help="where the recorded replies are, or are to be kept")
    parser.add_argument("--twin", type=Path, help="where the full twin is, or is to be kept")
    parser.add_argument("--vocab", type=Path, default=DATA / "gemma4-vocab" / "ggml-vocab-gemma-4.gguf")
    options = parser.parse_args()
    if not (options.data / "transcripts.jsonl").exists():
        parser.error(f"{options.data} has no transcripts.jsonl. Name a folder of recordings with --data.")

    report = {
        "model": "small",
        "pipecat_version": VERSION,
        "cores": physical_cores(),
        "cpu": platform.machine(),
    }
    async for figures in measure(options):
        report |= figures
        report["guards"] = guards(report)
        options.json.write_text(json.dumps(report, indent=1), encoding="utf-8")
    print(json.dumps({key: report[key] for key in ("ratio_p50", "ratio_p90", "guards") if key in report}))


if __name__ == "__main__":
    asyncio.run(main())
