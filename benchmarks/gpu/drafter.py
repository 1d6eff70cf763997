"""What a step with the drafter costs against a plain step, and so how many tokens a step must yield to pay.

    python -m benchmarks.gpu.drafter TWIN.gguf [--context N] [--prompt N]

A twin's drafter guesses nothing, so this shows no speed-up. A step that keeps more tokens also samples more,
so steps are timed again with drafts kept at random, at the rates that are reported for Bolt's drafter.
"""

import argparse
import asyncio
import contextlib
import json
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from boltvoice.diagnostics.trial import Trial
from boltvoice.engine.planning import Demands, planner_here, prepare
from boltvoice.engine.process import ServerProcess
from boltvoice.models.builds import drafter_beside

REPORTED_TOKENS_A_STEP = (2.1, 3.6)


async def reply(server, tokens, length, seed):
    """The server's timings for a prompt read from cold, and a reply sampled as Bolt's publisher advises."""
    sampling = {"temperature": 1.0, "top_p": 0.95, "top_k": 64, "min_p": 0.0, "seed": seed}
    request = {"prompt": tokens, "n_predict": length, "ignore_eos": True, "cache_prompt": False}
    return (await server.http.post("/completion", json=request | sampling)).json()["timings"]


async def measure(options, work):
    with tempfile.TemporaryDirectory() as folder:
        async with contextlib.aclosing(ServerProcess(options, Path(folder))) as server:
            await server.start()
            tokens = await Trial(server).prompt(work.prompt)
            await reply(server, tokens, 16, seed=0)
            runs = [await reply(server, tokens, work.generate, seed) for seed in range(work.repeats)]
    # The first token comes with the prompt.
    steps = [run["predicted_n"] - 1 - run.get("draft_n_accepted", 0) for run in runs]
    step_ms = [run["predicted_ms"] / count for run, count in zip(runs, steps, strict=True)]
    return {
        "step_ms": round(statistics.median(step_ms), 2),
        "step_ms_range": [round(min(step_ms), 2), round(max(step_ms), 2)],
        "drafted_a_step": round(sum(run.get("draft_n", 0) for run in runs) / sum(steps), 2),
        "tokens_a_step": round(sum(run["predicted_n"] - 1 for run in runs) / sum(steps), 2),
        "reading": round(statistics.median(run["prompt_per_second"] for run in runs)),
    }


async def compare(work):
    drafter = str(drafter_beside(Path(work.twin)))
    options = prepare(work.twin, planner_here(Demands(work.context, drafter=drafter))).options
    plain = await measure(replace(options, drafter=None), work)
    print(json.dumps({"drafter": False} | plain), flush=True)
    for kept in (None, *REPORTED_TOKENS_A_STEP):
        row = await measure(replace(options, tokens_a_step=kept), work)
        cost = round(row["step_ms"] / plain["step_ms"], 2)
        print(json.dumps({"drafter": True, **row, "plain_steps": cost}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("twin")
    parser.add_argument("--context", type=int, default=8192)
    parser.add_argument("--prompt", type=int, default=3000)
    parser.add_argument("--generate", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=5)
    asyncio.run(compare(parser.parse_args()))


if __name__ == "__main__":
    main()
