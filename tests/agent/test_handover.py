from dataclasses import replace

import pytest

from boltvoice import Agent, TurnFinished, TurnStarted, tool
from tests.agent.counter import said
from tests.scripted import call, until


@tool
def billing():
    return ACCOUNTS


@tool
def go_back():
    return DESK


ACCOUNTS = Agent(
    "Do the accounts.", name="accounts", tools=[go_back], greeting="Accounts here.", state={"vat": 20}
)
DESK = Agent("Mind the desk.", tools=[billing], greeting="Front desk.")


async def hand_over(scripted, conversation):
    scripted.say("One moment." + call("billing"))
    assert (await conversation.send("My bill is wrong")).reply == "One moment."
    await conversation.settled()


async def test_new_agent_greets_and_has_its_own_prompt_and_the_history(scripted, scripted_model):
    conversation = scripted_model.conversation(DESK)
    events = conversation.events()
    await hand_over(scripted, conversation)
    await until(events, TurnStarted, cause="handover", text="accounts")
    assert (await until(events, TurnFinished))[-1].reply == "Accounts here."
    await conversation.send("It is too high")
    prompt = scripted.requests[-1].prompt
    shown = [message.content for message in prompt.messages]
    assert conversation.agent is ACCOUNTS and [tool.name for tool in prompt.tools] == ["go_back"]
    assert shown[0].startswith("Do the accounts.") and {"My bill is wrong", "CURRENT STATE\nvat: 20"} <= set(
        shown
    )
    conversation.reset()
    assert conversation.agent is DESK


async def test_agent_that_has_greeted_already_goes_on_in_its_own_words(scripted, scripted_model):
    conversation = scripted_model.conversation(DESK)
    await hand_over(scripted, conversation)
    scripted.say(call("go_back"), "Anything else?")
    await conversation.send("That is all")
    await conversation.settled()
    assert conversation.agent is DESK and said(conversation)[-1] == "Anything else?"


@pytest.mark.parametrize("options", [{"background": True}, {"confirm": True}])
async def test_background_or_confirmed_call_hands_over_too(scripted, scripted_model, options):
    conversation = scripted_model.conversation(replace(DESK, tools=[replace(billing, **options)]))
    scripted.say(call("billing"))
    await conversation.send("My bill is wrong")
    if "confirm" in options:
        await conversation.send("Yes.")
    await conversation.settled()
    assert (conversation.agent, said(conversation)[-1]) == (ACCOUNTS, "Accounts here.")


async def test_agents_cannot_pass_a_user_to_and_fro_for_ever(scripted, scripted_model, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_TOOL_ROUNDS", "2")
    agent = Agent("Pass it on.", tools=[tool(name="on")(lambda: agent)])
    scripted.otherwise = lambda request: call("on")
    conversation = scripted_model.conversation(agent)
    await conversation.send("Help")
    await conversation.settled()
    assert len(scripted.requests) == 3


async def test_agent_that_cannot_fit_is_the_tools_error(scripted, scripted_model):
    agent = Agent("Help.", tools=[tool(name="on")(lambda: Agent("word " * 20_000))])
    scripted.say(call("on"))
    conversation = scripted_model.conversation(agent)
    [result] = (await conversation.send("Help")).calls
    assert "context" in result.result["error"] and conversation.agent is agent


async def test_prefix_of_the_next_agent_comes_from_disk(scripted, scripted_model, twin_home):
    accounts = Agent("Reckon the sums with the greatest of care. " * 30)
    conversation = scripted_model.conversation(Agent("Pass.", tools=[tool(name="billing")(lambda: accounts)]))
    await conversation.warm()
    await hand_over(scripted, conversation)
    _, second = scripted.usages
    assert second.cached > 300 > second.read


async def test_stored_conversation_opens_with_the_agent_that_it_was_handed_to(
    scripted, scripted_model, empty_home, caplog
):
    conversation = scripted_model.conversation(DESK, name="call")
    await hand_over(scripted, conversation)
    await conversation.aclose()
    reopened = scripted_model.conversation(DESK, name="call")
    await reopened.settled()
    assert reopened.agent is ACCOUNTS and said(reopened) == said(conversation)
    await reopened.aclose()
    alone = replace(DESK, tools=[])
    assert scripted_model.conversation(alone, name="call").agent is alone
    assert "no tool refers to" in caplog.text
