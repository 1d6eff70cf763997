import asyncio
import contextlib
from dataclasses import replace

import psutil
import pytest

from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.output import Words
from boltvoice.engine.generation import Generation
from boltvoice.engine.loading import start_engine
from boltvoice.engine.protocol import Request
from boltvoice.models.twin import write_drafter
from tests.engine.test_local import joined, request, run
from tests.scripted import Scripted, call


@pytest.fixture
def passes(twin_engine, monkeypatch):
    """The length of the output before each pass of the model but the first."""
    if not twin_engine.drafts:
        pytest.skip("needs the CPU kernels")
    seen, draft = [], Generation.draft
    monkeypatch.setattr(Generation, "draft", lambda self, out: seen.append(len(out)) or draft(self, out))
    return seen


async def test_guessed_call_takes_a_few_passes_also_after_a_restart(scripted, passes):
    for _ in range(2):
        passes.clear()
        scripted.say(call("dim", on=True, room="hall"))
        events = await run(scripted, request("Dim the hall"))
        assert [e.arguments for e in events if isinstance(e, ToolCall)] == [{"on": True, "room": "hall"}]
        assert 0 < len(passes) <= events[-1].usage.generated / 5
        psutil.Process(scripted.server.pid).kill()
    await run(scripted, request())


async def test_wrong_guess_changes_nothing(scripted, passes):
    scripted.say(call("dim", on=False, room="den"), "Dim the den, and not the hall.")
    events = await run(scripted, request("Dim the hall"))
    assert [e.arguments for e in events if isinstance(e, ToolCall)] == [{"on": False, "room": "den"}]
    assert joined(await run(scripted, request("Dim the hall")), Words) == "Dim the den, and not the hall."


async def test_slots_get_their_own_drafts(scripted, passes):
    texts = [f"one two three four five six {name} " * 3 for name in ("seven", "eight")]
    scripted.otherwise = lambda request: request.prompt.messages[-1].content
    replies = await asyncio.gather(*(run(scripted, request(text, owner=text)) for text in texts))
    assert [joined(events, Words) for events in replies] == [text.strip() for text in texts]
    assert len(passes) < sum(events[-1].usage.generated for events in replies) / 2


async def test_failing_draft_costs_only_time(scripted, passes, monkeypatch, caplog):
    monkeypatch.setattr(Generation, "draft", lambda self, output: 1 / 0)
    scripted.say("All is well.")
    assert joined(await run(scripted, request()), Words) == "All is well."
    assert "A draft failed" in caplog.text


async def test_dflash_sees_the_prefix_of_each_conversation_in_a_used_slot(quick_twin, empty_home):
    drafter = str(write_drafter(quick_twin, small=True))
    async with contextlib.aclosing(
        await start_engine(str(quick_twin), context=2048, drafter=drafter)
    ) as engine:
        for rules in ("Shop rules. ", "Inn rules. ", "Shop rules. "):
            asked = Request(Prompt((Message("system", rules * 30), Message("user", "Hello"))), max_tokens=9)
            usage = (await run(Scripted(engine), replace(asked, owner=rules)))[-1].usage
            assert usage.read > usage.cached
