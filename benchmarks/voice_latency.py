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

from latency.agents import CONFERENCE, SHOP, SHOP_QUESTION, TWIN_ANSWER, TWIN_CALL
from latency.clips import clip_of, read_clips, with_pauses
from latency.stage import CONTEXT, our_side, put, their_side
from latency.summary import compare, guards
from latency.techniques import measure_techniques
from latency.theirs import VERSION, pipecat_python

import boltvoice
from boltvoice.models.memory.machine import physical_cores
from boltvoice.models.twin import write_twin

PARTS = ("main", "pauses", "free", "tool", "techniques", "twin")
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


async def passes(sides, agent, clips, outputs, count, *, fresh=False, whole=True):
    """`fresh` sides have just begun a conversation."""
    turns = {side.name: [] for side in sides}
    for number in range(count):
        for side in sides if number or not fresh else ():
            await side.begin(agent)
        for name, more in (await put(sides, clips, outputs, whole=whole)).items():
            turns[name] += more
    return compare(turns)


def first_turn(sides, compared):
    return {
        side.name: {"ready_s": side.ready_s, "wait_ms": compared["each_turn"][side.name][0]["wait_ms"]}
        for side in sides
    }


async def measure(options):
    """Yields each part's figures as they come."""
    parts, python, clips = options.parts, pipecat_python(), read_clips(options.data)
    with tempfile.TemporaryDirectory() as folder:
        replies = await recorded_replies(clips, options.replies or Path(folder) / "replies.json")

    async with our_side("small", CONFERENCE) as ours:
        question = clip_of("stock", SHOP_QUESTION, ours.speech.voice.synthesise(SHOP_QUESTION))
        if {"main", "pauses", "free"} & {*parts}:
            async with their_side("small", CONFERENCE, python, native=True) as theirs:
                sides = [ours, theirs]
                if "main" in parts:
                    main = await passes(sides, CONFERENCE, clips, replies, options.passes, fresh=True)
                    yield main | {"first_turn": first_turn(sides, main)}
                if "pauses" in parts:
                    paused = with_pauses(clips, ours.speech.recogniser)
                    pauses = await passes(sides, CONFERENCE, paused, replies, 1, whole=False)
                    yield {"pauses": pauses} | ({"guards": guards(main, pauses)} if "main" in parts else {})
                if "free" in parts:
                    yield {"free_running": await passes(sides, CONFERENCE, clips, None, 1, whole=False)}
        if "tool" in parts:
            async with their_side("small", SHOP, python, native=False) as theirs:
                await ours.begin(SHOP)
                yield {"tool_call": await passes([ours, theirs], SHOP, [question], None, 2, fresh=True)}
        if "techniques" in parts:
            yield {"techniques_off_ms": await measure_techniques(ours, clips[1::2], replies, question)}

    if "twin" in parts:
        with tempfile.TemporaryDirectory() as folder:
            twin = options.twin or Path(folder) / "twin.gguf"
            if not twin.exists():
                write_twin(twin, vocab=options.vocab if options.vocab.exists() else None)
            yield {"twin": await measure_twin(str(twin), python, clips[1:4], replies, question)}


async def measure_twin(twin, python, clips, replies, question):
    """Bolt's true cost. Its weights are random, so every reply is forced and nothing runs free."""
    async with our_side(twin, CONFERENCE):
        pass  # So that the next start is not the very first.
    async with (
        our_side(twin, CONFERENCE) as ours,
        their_side(twin, CONFERENCE, python, native=False) as theirs,
    ):
        sides = [ours, theirs]
        figures = await passes(sides, CONFERENCE, clips, replies, 1, fresh=True)
        tool = await passes(sides, SHOP, [question], {question.text: (TWIN_CALL, TWIN_ANSWER)}, 1)
        return figures | {"first_turn": first_turn(sides, figures), "tool_call": tool}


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
        options.json.write_text(json.dumps(report, indent=1), encoding="utf-8")
    print(json.dumps({key: report[key] for key in ("ratio_p50", "ratio_p90", "guards") if key in report}))


if __name__ == "__main__":
    asyncio.run(main())
