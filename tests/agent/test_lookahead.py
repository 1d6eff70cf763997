import asyncio

import pytest

from boltvoice import Event, InputError, ToolContext, ToolResult, ToolStarted, TurnFinished, tool
from boltvoice.agent.conversation import core_of
from tests.agent.counter import said, stock
from tests.scripted import call, until


@tool(read_only=True)
async def price(part: str, context: ToolContext):
    context.data.ran.append(part)
    if part == "slow":
        await context.data.calendar_answers.wait()
    if part == "bomb":
        raise RuntimeError("the list is lost")
    if part == "noted":
        context.set_state(last=part)
        context.notify("Someone asked.")
    return {"price": 5}


async def speculate(conversation, text, condition):
    response = core_of(conversation).speculate(text)
    await response.speculation
    while not condition():
        await asyncio.sleep(0.01)
    return response


async def test_call_and_answer_are_under_way_before_the_turn_is_final(scripted, counter, world):
    conversation = counter(tools=[price])
    events = conversation.events()
    scripted.say("Let me see." + call("price", part="lid"), "It is five.")
    await speculate(conversation, "Price?", lambda: len(scripted.usages) == 2)
    assert (world.ran, conversation.messages) == (["lid"], ())
    assert (await conversation.send("Price?")).reply == "Let me see. It is five."
    assert (world.ran, len(scripted.requests)) == (["lid"], 2)
    kinds = [type(event) for event in await until(events, TurnFinished)]
    assert kinds.count(ToolStarted) == kinds.count(ToolResult) == 1
    assert said(conversation) == ["Price?", "Let me see.", '{"price":5}', " It is five."]


@pytest.mark.parametrize("part", ["lid", "slow", "bomb", "noted"])
async def test_no_trace_is_left_if_the_user_goes_on(scripted, counter, world, part):
    conversation, seen = counter(tools=[price]), list[Event]()
    core = core_of(conversation)
    core.listeners.append(seen.append)
    before = core.visit.snapshot()
    scripted.otherwise = lambda request: "Fine."
    scripted.say(call("price", part=part))
    (await speculate(conversation, "Price", lambda: world.ran)).cancel()
    await asyncio.sleep(0.01)
    assert (seen, core.visit.snapshot(), core.idle) == ([], before, True)
    await conversation.send("Price is no object")
    assert said(conversation) == ["Price is no object", "Fine."]


@pytest.mark.parametrize(("part", "status"), [("slow", "ok"), ("bomb", "error"), ("noted", "ok")])
async def test_committed_turn_takes_the_call_over(scripted, counter, world, part, status):
    conversation = counter(tools=[price])
    scripted.say(call("price", part=part))
    await speculate(conversation, "Price?", lambda: world.ran)
    sent = conversation.send("Price?")
    await asyncio.sleep(0.01)
    world.calendar_answers.set()
    assert ([result.status for result in (await sent).calls], world.ran) == ([status], [part])
    await conversation.settled()
    assert any("Someone asked." in text for text in said(conversation)) == (part == "noted")


async def test_other_tools_wait_for_the_final_turn(scripted, counter, world):
    conversation = counter(tools=[price, stock])
    scripted.say(call("stock", part="lid") + call("price", part="cup"))
    await speculate(conversation, "Both?", lambda: world.ran)
    assert (world.ran, len(scripted.requests)) == (["cup"], 1)
    await conversation.send("Both?")
    assert world.ran == ["cup", "lid"]


def test_confirmed_tool_cannot_run_early():
    with pytest.raises(InputError, match="read_only"):
        tool(name="pay", read_only=True, confirm=True)(lambda: None)
