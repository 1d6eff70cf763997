import asyncio
import contextlib
from dataclasses import replace

import psutil
import pytest

from benchmarks.latency.forcing import forcing
from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.chat.output import Finished, Thought, Words
from boltvoice.engine.protocol import Request
from boltvoice.errors import ContextOverflowError
from tests.scripted import call, thought

DIM = ToolSpec(
    "dim",
    "Dim a room.",
    {
        "type": "object",
        "properties": {"on": {"type": "boolean"}, "room": {"enum": ["den", "hall"], "type": "string"}},
        "required": ["on", "room"],
    },
)


def request(text="Hello", **options):
    prompt = Prompt(
        (Message("system", "Be brief."), Message("user", text)), (DIM,), options.pop("thinking", False)
    )
    return Request(prompt, **options)


async def run(engine, request):
    return [event async for event in engine.generate(request)]


def joined(events, kind):
    return "".join(event.text for event in events if isinstance(event, kind)).strip()


async def test_thought_words_and_call_come_through_the_real_stream(scripted):
    scripted.say(thought("Too bright.") + "One moment." + call("dim", on=True, room="den"))
    events = await run(scripted, request(thinking=True))
    assert (joined(events, Thought), joined(events, Words)) == ("Too bright.", "One moment.")
    [made] = [event for event in events if isinstance(event, ToolCall)]
    assert (made.name, made.arguments, made.repaired) == ("dim", {"on": True, "room": "den"}, False)
    assert events[-1].reason == "stop"


async def test_characters_that_span_tokens_arrive_whole(scripted):
    scripted.say("Écran 𓀀𓀁 画面")
    assert joined(await run(scripted, request()), Words) == "Écran 𓀀𓀁 画面"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shortcuts", [True, False])
async def test_random_weights_can_only_write_a_valid_call(twin_engine, monkeypatch, seed, shortcuts):
    monkeypatch.setattr(twin_engine, "shortcuts", shortcuts)
    events = await run(twin_engine, request(calls="required", parallel=False, seed=seed, max_tokens=80))
    [made] = [event for event in events if isinstance(event, ToolCall)]
    assert made.name == "dim" and made.arguments["room"] in ("den", "hall") and not made.repaired


async def test_budget_closes_the_thought_and_the_reply_follows(twin_engine):
    endless = forcing(twin_engine.tokenizer, thought("and so on " * 50))
    events = await run(
        twin_engine, request(thinking=True, thinking_budget=9, max_tokens=30, grammar=endless, seed=1)
    )
    assert joined(events, Thought).startswith("and so on") and len(joined(events, Thought).split()) <= 10
    assert joined(events, Words)


async def test_stop_string_ends_the_reply_even_across_tokens(scripted):
    scripted.say("One, two. THE END three")
    events = await run(scripted, request(stop=("THE END",)))
    assert (joined(events, Words), events[-1].reason) == ("One, two.", "stop")


async def test_reply_is_cut_at_max_tokens(scripted):
    scripted.say("one two three four five six seven eight")
    finished = (await run(scripted, request(max_tokens=3)))[-1]
    assert (finished.reason, finished.usage.generated) == ("length", 3)


async def test_prompt_longer_than_the_context_names_the_flag(twin_engine):
    with pytest.raises(ContextOverflowError, match="--context"):
        await run(twin_engine, request("word " * 9000))


async def test_prefilled_words_are_not_read_again(scripted):
    words = "one two three four five six seven eight nine ten"
    await scripted.prefill(request(words, owner="me"))
    whole = request(f"{words} now", owner="me")
    finished = (await run(scripted, whole))[-1]
    tail = len(scripted.tokenizer.encode([" now", "\n", "model\n"])) + 2
    assert finished.usage.read <= tail + 1
    assert finished.usage.cached + finished.usage.read == scripted.count(whole.prompt)


async def test_more_requests_than_slots_each_get_their_own_reply(scripted):
    scripted.otherwise = lambda request: f"You said {request.prompt.messages[-1].content}."
    replies = await asyncio.gather(*(run(scripted, request(f"n{n}", owner=n)) for n in range(6)))
    assert [joined(events, Words) for events in replies] == [f"You said n{n}." for n in range(6)]


async def test_closing_the_stream_frees_the_slot(twin_engine):
    for _ in range(3):
        async with contextlib.aclosing(
            twin_engine.generate(request(grammar='root ::= "a"+ "a" root'))
        ) as stream:
            await anext(stream)
    assert isinstance((await run(twin_engine, request(max_tokens=2)))[-1], Finished)


async def test_killed_server_is_restarted_and_the_prefix_restored(scripted, caplog):
    asked = request(owner="me")
    await run(scripted, asked)
    psutil.Process(scripted.server.pid).kill()
    scripted.say("Back again.")
    events = await run(scripted, replace(asked, owner="you"))
    assert joined(events, Words) == "Back again."
    assert events[-1].usage.cached > events[-1].usage.read
    assert "Starting it again" in caplog.text


async def test_request_behind_an_abandoned_restore_is_answered(twin_engine):
    def reading(system, text=""):
        return Request(
            Prompt((Message("system", system * 30), Message("user", text))), max_tokens=2, owner="me"
        )

    await twin_engine.prefill(reading("Shop rules. "))
    for number in range(3):
        await twin_engine.prefill(reading(f"Inn {number}. "))
        for abandoned in (reading(f"Inn {number}. ", "many words " * 400), reading("Shop rules. ")):
            work = asyncio.create_task(twin_engine.prefill(abandoned))
            await asyncio.sleep(0.05)
            work.cancel()
            await asyncio.wait([work])
        life = twin_engine.server.pid
        assert isinstance((await run(twin_engine, reading(f"Forge {number}. ", "Hello")))[-1], Finished)
        assert twin_engine.server.pid == life
