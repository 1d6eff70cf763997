"""Bolt's own path, through Gemma's real tokenizer, the server and the stream."""

import contextlib

import pytest

import boltvoice
from benchmarks.latency.forcing import forced_ids
from boltvoice import Agent, Model, ModelUnavailableError
from boltvoice.engine.loading import start_engine
from boltvoice.examples import shop
from boltvoice.models.catalog import resolve
from tests.agent.counter import book, stock
from tests.scripted import Scripted, call, thought

Q = '<|"|>'


def declared(name, description, parameter):
    properties = f"properties:{{{parameter}:{{type:{Q}STRING{Q}}}}}"
    parameters = f"{properties},required:[{Q}{parameter}{Q}],type:{Q}OBJECT{Q}"
    return f"<|tool>declaration:{name}{{description:{Q}{description}{Q},parameters:{{{parameters}}}}}<tool|>"


@pytest.fixture(scope="module")
async def gemma_engine(small_twin):
    async with contextlib.aclosing(await start_engine(str(small_twin))) as engine:
        yield engine


async def test_forced_thought_words_call_and_answer(gemma_engine, world):
    engine = Scripted(gemma_engine)
    engine.say(thought("Look.") + "Wait." + call("stock", part="lid"), "<channel|>Two.")
    async with contextlib.aclosing(Model(engine)) as model:
        conversation = model.conversation(Agent("Sell.", tools=[stock], thinking=True), data=world)
        turn = await conversation.send("Lids?")
    assert (turn.reply, world.ran, conversation.messages[1].reasoning) == ("Wait. Two.", ["lid"], "Look.")


async def test_slow_booking_gives_exactly_the_tokens_of_bolts_conventions(gemma_engine, world):
    engine = Scripted(gemma_engine)
    engine.say(call("book", name="Ada"), "On it.", call("stock", part="lid"), "Two.", "Booked.")
    async with contextlib.aclosing(Model(engine)) as model:
        conversation = model.conversation(Agent("Sell.", tools=[stock, book]), data=world)
        await conversation.send("Book Ada.")
        await conversation.send("Lids?")
        world.calendar_answers.set()
        await conversation.settled()

    expected = (
        "<|turn>system\nSell.\n\n"
        "Messages marked CURRENT STATE are context from the application: use them, and never read them aloud."
        "\n\nYou are having a spoken conversation with the user. "
        "Respond as briefly as possible while still addressing their questions fully."
        f"{declared('stock', 'Count a part.', 'part')}{declared('book', 'Book a slot.', 'name')}<turn|>\n"
        "<|turn>user\nBook Ada.<turn|>\n"
        f"<|turn>model\n<|tool_call>call:book{{name:{Q}Ada{Q}}}<tool_call|>"
        f'<|tool_response>response:book{{value:{Q}{{"status":"pending","task_id":"task_1"}}{Q}}}<tool_response|>'
        "On it.<turn|>\n"
        "<|turn>user\nLids?<turn|>\n"
        f"<|turn>model\n<|tool_call>call:stock{{part:{Q}lid{Q}}}<tool_call|>"
        f'<|tool_response>response:stock{{value:{Q}{{"count":2}}{Q}}}<tool_response|>Two.<turn|>\n'
        '<|turn>user\nTOOL UPDATE: {"task_id":"task_1","tool":"book","result":"booked"}<turn|>\n'
        "<|turn>model\n"
    )
    tokenizer = engine.tokenizer
    sent = tokenizer.encode(engine.dialect.render(engine.requests[-1].prompt).segments)
    assert sent == [2, *forced_ids(tokenizer, expected)]
    assert engine.usages[-1].cached + engine.usages[-1].read == len(sent)


@pytest.mark.slow
async def test_real_bolt_answers_from_a_tool(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    try:
        resolve("bolt")
    except ModelUnavailableError:
        pytest.skip("needs Bolt's weights: boltvoice pull bolt")
    async with boltvoice.load("bolt") as model:
        turn = await model.conversation(shop.agent).send("Have you got a screen for an iPhone 17?")
    assert [(result.call.name, result.status) for result in turn.calls] == [("check_stock", "ok")]
    assert "2" in turn.reply or "two" in turn.reply.lower()
