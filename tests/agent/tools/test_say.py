from dataclasses import replace

import pytest

from boltvoice import InputError, Say, ToolContext, tool
from tests.agent.counter import book, said, stock
from tests.scripted import call


@tool
def light(room: str):
    return Say(f"The {room} light is on.", result={"on": True})


@tool(background=True)
async def timer(context: ToolContext):
    await context.data.calendar_answers.wait()
    return Say("Time is up.")


async def test_words_are_the_reply_and_the_model_is_not_asked_again(scripted, counter):
    conversation = counter(tools=[light])
    scripted.say(call("light", room="hall") + call("light", room="porch"))
    turn = await conversation.send("Lights")
    assert turn.reply == "The hall light is on. The porch light is on."
    assert said(conversation) == ["Lights", "", '{"on":true}', '{"on":true}', turn.reply]
    assert len(scripted.requests) == 1


async def test_model_goes_on_for_a_call_that_has_no_words(scripted, counter):
    conversation = counter(tools=[light, stock])
    scripted.say(call("light", room="hall") + call("stock", part="lid"), "We have two.")
    turn = await conversation.send("Light, and any lids?")
    assert turn.reply == "The hall light is on. We have two."
    assert "The hall light is on." in scripted.requests[-1].prompt.messages[-2].content
    assert said(conversation)[2:] == ['{"on":true}', '{"count":2}', turn.reply]


async def test_approved_call_speaks_for_itself(scripted, counter):
    conversation = counter(tools=[replace(light, confirm=True)])
    scripted.say(call("light", room="hall"))
    await conversation.send("Light")
    assert (await conversation.send("Yes")).reply == "The hall light is on."
    assert len(scripted.requests) == 1


async def test_background_words_and_other_news_are_each_announced_once(scripted, counter, world):
    conversation = counter(tools=[timer, book])
    scripted.say(call("timer") + call("book", name="Ada"), "On it.", "Booked.")
    await conversation.send("Both")
    world.calendar_answers.set()
    await conversation.settled()
    replies = [message.content for message in conversation.messages if message.role == "assistant"]
    assert replies == ["", "On it.", "Time is up.", "Booked."]


async def test_structured_reply_leaves_the_words_out(scripted, counter):
    scripted.say(call("light", room="hall"), "", "true")
    turn = await counter(tools=[light]).send("Light", as_type=bool)
    assert (turn.reply, turn.value) == ("true", True)


@pytest.mark.parametrize("text", ["", " ", None, 3])
def test_words_are_needed(text):
    with pytest.raises(InputError, match="words"):
        Say(text)
