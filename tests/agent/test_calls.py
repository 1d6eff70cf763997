"""A whole call: the greeting, silences, the hooks and the end."""

import asyncio

import pytest

from boltvoice import (
    Agent,
    ConversationEnded,
    ConversationReset,
    Idle,
    InputError,
    ReplyText,
    Say,
    ToolContext,
    TurnFinished,
    TurnStarted,
    tool,
)
from boltvoice.agent import hooks
from boltvoice.agent.conversation import core_of
from tests.agent.counter import COUNTER, said
from tests.scripted import call, until

IDLE = Idle(after=0.01, say="Hello?", times=2, goodbye="Bye.")


@tool
def hang_up(context: ToolContext):
    context.end()
    return Say("Goodbye.")


async def replies(events):
    return [event.reply async for event in events if isinstance(event, TurnFinished)]


async def test_greeting_needs_no_model_and_is_prefilled(scripted, counter):
    conversation = counter(greeting="Good morning, this is the repair shop. " * 5)
    await conversation.warm()
    greeting = conversation.agent.greeting
    started, text, finished = await until(conversation.events(), TurnFinished)
    assert (started, text, finished.reply) == (TurnStarted("say", greeting), ReplyText(greeting), greeting)
    assert not scripted.requests
    await conversation.settled()
    await asyncio.sleep(0)
    await core_of(conversation)._speculator.task
    turn = await conversation.send("Hi")
    assert said(conversation) == [greeting, "Hi", "Fine."] and turn.usage.read < 20


async def test_words_are_said_in_order_and_can_be_cut(counter):
    conversation = counter(greeting="Hello.")
    conversation.send("Hi")
    assert (await conversation.say("We close soon.")).reply == "We close soon."
    conversation.interrupt("We close")
    assert said(conversation) == ["Hello.", "Hi", "Fine.", "We close"]
    with pytest.raises(InputError, match="empty"):
        conversation.say(" ")


async def test_words_wait_for_the_user_and_outlast_a_barge_in(counter):
    core = core_of(conversation := counter())
    core.set_busy(True)
    spoken = conversation.say("We close soon.")
    await asyncio.sleep(0.01)
    conversation.interrupt()
    assert not said(conversation)
    core.set_busy(False)
    assert not (await spoken).interrupted


async def test_reset_greets_again_unless_nobody_is_there(counter):
    conversation = counter(greeting="Hello.", reset_after=0.05)
    events = conversation.events()
    await until(events, TurnFinished)
    conversation.reset()
    assert (await until(events, TurnFinished))[-1].reply == "Hello."
    await until(events, ConversationReset)
    await asyncio.sleep(0.1)
    assert not said(conversation)


async def test_silence_is_asked_about_and_then_ends_the_conversation(counter):
    conversation = counter(idle=IDLE)
    events, all_events = conversation.events(), conversation.events()
    await until(events, TurnFinished)
    conversation.send("Yes, here.")
    assert (await until(events, ConversationEnded))[-1].reason == "idle"
    assert (await replies(all_events))[-4:] == ["Fine.", "Hello?", "Hello?", "Bye."]
    with pytest.raises(InputError, match="closed"):
        conversation.send("Wait")


async def test_user_who_waits_for_a_tool_is_not_idle(scripted, counter, world):
    conversation = counter(idle=IDLE)
    events = conversation.events()
    scripted.say(call("book", name="Ada"), "On it.", "Booked.")
    await conversation.send("Book")
    await asyncio.sleep(0.1)
    world.calendar_answers.set()
    assert (await replies(events))[:3] == ["On it.", "Booked.", "Hello?"]


async def test_yes_to_an_idle_prompt_approves_nothing(scripted, counter, world):
    conversation = counter(idle=Idle(after=0.01, say="Are you there?", times=1000))
    events = conversation.events()
    scripted.say(call("unlock"))
    conversation.send("Open up")
    await until(events, TurnFinished, reply="Are you there?")
    await conversation.send("Yes.")
    assert not world.ran


async def test_tool_ends_the_conversation_after_its_goodbye(scripted, counter):
    conversation = counter(tools=[hang_up])
    events = conversation.events()
    scripted.say(call("hang_up"))
    conversation.send("Bye")
    *_, finished, ended = [event async for event in events]
    assert (finished.reply, ended.reason, ended.transcript[-1].content) == ("Goodbye.", "tool", "Goodbye.")


async def test_background_tool_that_ends_it_is_announced_first(scripted, counter, world):
    @tool(background=True)
    async def wrap_up(context: ToolContext):
        context.end()
        await world.calendar_answers.wait()
        return Say("All done.")

    conversation = counter(tools=[wrap_up])
    events = conversation.events()
    scripted.say(call("wrap_up"), "On it.")
    await conversation.send("Finish")
    world.calendar_answers.set()
    assert await replies(events) == ["On it.", "All done."]


async def test_hooks_get_the_caller_the_data_the_transcript_and_the_timings(scripted, scripted_model):
    looked_up, ends = asyncio.Event(), []

    async def on_start(context):
        await looked_up.wait()
        context.set_state(patient=context.data[context.caller])

    def on_end(context, ended):
        ends.append((context.caller, ended))

    agent = Agent("Help.", greeting="Hello.", on_start=on_start, on_end=on_end)
    await scripted_model.conversation(agent).aclose()  # Nobody came, so it never began.
    conversation = scripted_model.conversation(agent, caller="+15550100", data={"+15550100": "Ada"})
    events, answer = conversation.events(), conversation.send("Hi")
    await until(events, TurnFinished, reply="Hello.")
    looked_up.set()
    await answer
    assert "+15550100" not in str(scripted.requests)
    conversation.reset()
    await conversation.aclose()
    assert sorted((caller, ended.reason) for caller, ended in ends) == [
        ("+15550100", "closed"),
        ("+15550100", "reset"),
    ]
    [ended] = [ended for _, ended in ends if ended.reason == "reset"]
    assert [one.content for one in ended.transcript] == [
        "Hello.",
        "CURRENT STATE\npatient: Ada",
        "Hi",
        "Fine.",
    ]
    assert len(ended.latencies_ms) == 1 and 0 < ended.latencies_ms[0] < ended.seconds * 1000


async def test_start_hook_can_turn_a_caller_away(scripted, counter):
    conversation = counter(on_start=lambda context: context.end())
    assert (await conversation.send("Hi")).interrupted and not scripted.requests


async def test_hook_that_fails_or_hangs_is_logged_and_loses_no_turn(counter, caplog, monkeypatch):
    monkeypatch.setattr(hooks, "_HOOK_SECONDS", 0.2)

    async def fail(context, ended):
        raise OSError

    conversation = counter(on_start=lambda context: asyncio.Event().wait(), on_end=fail)
    assert (await conversation.send("Hi")).reply == "Fine."
    await conversation.aclose()
    assert "on_start took over" in caplog.text and "on_end failed" in caplog.text


@pytest.mark.parametrize("options", [{"greeting": ""}, {"idle": 10}, {"on_end": "log"}])
def test_wrong_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Agent(COUNTER.instructions, **options)
