"""Pipecat and LiveKit Agents, each through a greeting, a spoken turn, a tool call and an interruption."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from tests.scripted import call
from tests.server.realtime.caller import RATE, STORY, history

SCRIPTS = Path(__file__).parent / "frameworks"
PYTHON = os.environ.get("BOLTVOICE_TEST_FRAMEWORKS_PYTHON")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not PYTHON,
        reason="BOLTVOICE_TEST_FRAMEWORKS_PYTHON does not name the Python of an environment that has "
        "tests/server/realtime/frameworks/requirements.txt",
    ),
]


def forecaster(request):
    role, text = history(request)[-1]
    if role == "tool":
        return STORY
    if "weather" in text.lower():
        return call("get_weather", city="Oslo")
    return "Goodbye." if STORY[:4] in str(history(request)) else "Hello."


@pytest.mark.parametrize("script", ["with_pipecat.py", "with_livekit.py"])
async def test_framework_talks_calls_a_tool_and_interrupts(script, serve, scripted, spoken, tmp_path):
    server = await serve(api_key="secret")
    await server.service.speech_for(server.service.default_agent)
    scripted.otherwise = forecaster
    for name, text in [
        ("question", "What is the weather today?"),
        ("interruption", "That is enough for now."),
    ]:
        (tmp_path / f"{name}.pcm").write_bytes(spoken(text).resampled(RATE).to_pcm16())

    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(PYTHON, SCRIPTS / script, server.ws_url, tmp_path, **pipes)
    hung = asyncio.get_running_loop().call_later(120, process.kill)
    output, log = await process.communicate()
    hung.cancel()

    assert process.returncode == 0, log.decode()[-4000:]
    report = json.loads(output.splitlines()[-1])
    assert (report["errors"], report["calls"]) == ([], ["Oslo"])
    assert report["said"].startswith("Hello.Once") and report["said"].endswith("Goodbye.")
    assert report["seconds_heard"] > 1
    last = scripted.requests[-1]
    assert last.prompt.messages[0].content.startswith("You forecast the weather.")
    shown = history(last)
    assert [role for role, _ in shown[2:]] == ["user", "assistant", "tool", "assistant", "user"], shown
    question, _, result, kept, interruption = (text for _, text in shown[2:])
    assert "weather" in question and "rain" in result and "enough" in interruption
    assert STORY.startswith(kept) and 0 < len(kept) < len(STORY)
