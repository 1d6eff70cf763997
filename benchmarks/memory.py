"""The peak memory of the whole voice agent, beside what the plan predicts.

    python -m benchmarks.memory MODEL [--context N ...] [--memory SIZE] [--whisper SIZE | --no-speech]

Each context is a fresh process. It loads the model and speech, reads the shop agent's prefix with nothing
cached, and answers a spoken question. A twin is made to call a tool and then say the result.
"""

import argparse
import asyncio
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from boltvoice import Model, load, settings
from boltvoice.agent.loader import load_agent
from boltvoice.diagnostics.peaks import Peak
from boltvoice.engine.planning import Demands, planner_here, prepare
from boltvoice.models.memory.machine import parse_size
from boltvoice.models.twin import is_twin
from boltvoice.speech.loading import load_speech
from boltvoice.voice.exchange import exchange
from tests.scripted import Scripted, call

QUESTION = "Have you got a battery for a Pixel nine?"


async def one_turn(model: Model, whisper: str | None) -> str:
    if is_twin(model.engine.server.options.model):
        model = Model(Scripted(model.engine))
        model.engine.say(call("check_stock", part="Pixel 9 battery"), "Yes, we have seven of them.")
    speech = load_speech(whisper=whisper) if whisper else None
    conversation = model.conversation(load_agent("shop"))
    started = time.perf_counter()
    await conversation.warm()
    prefix_seconds = time.perf_counter() - started
    result = await exchange(conversation, speech.voice.synthesise(QUESTION) if speech else QUESTION, speech)
    turn_seconds = result.timings_ms["total"] / 1000
    return f"prefix {prefix_seconds:.1f} s, turn {turn_seconds:.1f} s, {len(result.calls)} calls"


async def measure(name: str, context: int, memory: str | None, whisper: str | None) -> str:
    demands = Demands(context, memory=parse_size(memory, "--memory"), whisper=whisper)
    plan = prepare(name, planner_here(demands)).plan
    async with load(name, context=context, memory=memory, whisper=whisper, max_tokens=32) as model:
        with Peak(os.getpid()) as peak:
            times = await one_turn(model, whisper)
        engine = peak.by_process[model.engine.server.pid]
    usage = plan.usage
    figures = (
        f"{part} {measured / 1e6:,.0f} MB (predicted {predicted / 1e6:,.0f}, {predicted / measured - 1:+.1%})"
        for part, measured, predicted in (
            ("all", peak.bytes, plan.ram),
            ("engine", engine, usage.model.ram),
            ("ours", peak.bytes - engine, (usage.own + usage.speech).ram),
        )
    )
    return f"{Path(name).name} {plan.setup}\n  {'; '.join(figures)}\n  {times}"


def run(*arguments: object) -> str:
    return asyncio.run(measure(*arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--context", type=int, nargs="+", default=[4096])
    parser.add_argument("--memory")
    parser.add_argument("--whisper", default="base")
    parser.add_argument("--no-speech", dest="whisper", action="store_const", const=None)
    options = parser.parse_args()

    # A home with the user's models, and none of their prefixes or tuning.
    with tempfile.TemporaryDirectory() as home:
        settings.models_dir().mkdir(parents=True, exist_ok=True)
        Path(home, "models").symlink_to(settings.models_dir(), target_is_directory=True)
        os.environ["BOLTVOICE_HOME"] = home
        for context in options.context:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                print(
                    fresh.submit(run, options.model, context, options.memory, options.whisper).result(),
                    flush=True,
                )


if __name__ == "__main__":
    main()
