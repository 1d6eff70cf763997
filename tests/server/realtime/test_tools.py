"""The client's tools and the agent's."""

import asyncio
import json

from boltvoice import Agent, Tool, tool
from tests.scripted import call
from tests.server.realtime.caller import STORY, TEXT, WEATHER, history, kinds

EXTRAS = {"include": ["boltvoice.events"]}
PENDING = '{"status":"pending","task_id":"task_1"}'


async def test_client_runs_its_tool_between_two_responses(connect, scripted):
    caller = await connect(tools=[WEATHER], **TEXT)
    scripted.say(call("get_weather", city="Oslo"), "It is raining.")
    await caller.write("Weather in Oslo?")
    await caller.send("response.create")
    events = await caller.until("response.done")
    [asked] = events[-1]["response"]["output"]
    await caller.output(asked["call_id"], "rain")
    answer = await caller.respond()

    assert kinds(events)[1:-1] == [
        "response.output_item.added",
        "conversation.item.added",
        "response.function_call_arguments.delta",
        "response.function_call_arguments.done",
        "response.output_item.done",
        "conversation.item.done",
    ]
    assert (asked["name"], json.loads(asked["arguments"])) == ("get_weather", {"city": "Oslo"})
    assert answer["output"][0]["content"][0]["text"] == "It is raining."
    assert history(scripted.requests[1]) == [
        ("user", "Weather in Oslo?"),
        ("assistant", ""),
        ("tool", "rain"),
    ]


async def test_parallel_calls_may_be_answered_in_any_order(connect, scripted):
    caller = await connect(tools=[WEATHER], **TEXT)
    scripted.say(call("get_weather", city="Oslo") + call("get_weather", city="Rome"))
    oslo, rome = (await caller.ask("Oslo and Rome?"))["output"]
    await caller.output(rome["call_id"], "sun")
    await caller.output(oslo["call_id"], "rain")
    await caller.respond()

    assert history(scripted.requests[1])[-2:] == [("tool", "rain"), ("tool", "sun")]


async def test_late_output_becomes_a_tool_update(connect, scripted):
    caller = await connect(tools=[WEATHER], **TEXT)
    scripted.say(call("get_weather", city="Oslo"), "Still checking.")
    [asked] = (await caller.ask("Weather in Oslo?"))["output"]
    await caller.ask("Are you there?")
    await caller.output(asked["call_id"], "rain")
    await caller.respond()

    assert len(scripted.requests) == 3
    assert history(scripted.requests[2])[2:] == [
        ("tool", PENDING),
        ("user", "Are you there?"),
        ("assistant", "Still checking."),
        ("user", 'TOOL UPDATE: {"task_id":"task_1","tool":"get_weather","result":"rain"}'),
    ]


async def test_output_that_comes_during_a_reply_is_announced_after_it(connect, scripted):
    caller = await connect(tools=[WEATHER], **TEXT)
    scripted.say(call("get_weather", city="Oslo"), STORY, "It is raining.")
    [asked] = (await caller.ask("Weather in Oslo?"))["output"]
    await caller.write("Tell me a story.")
    await caller.send("response.create")
    await caller.output(asked["call_id"], "rain")
    await caller.response()

    assert (await caller.response())["output"][0]["content"][0]["text"] == "It is raining."
    assert history(scripted.requests[2])[-1][1].startswith("TOOL UPDATE:")


async def test_required_call_is_required_only_until_it_is_answered(connect, scripted):
    caller = await connect(tools=[WEATHER], tool_choice={"type": "function", "name": "get_weather"}, **TEXT)
    scripted.say(call("get_weather", city="Oslo"))
    [asked] = (await caller.ask("Hello."))["output"]
    await caller.output(asked["call_id"], "rain")
    await caller.respond()
    await caller.respond(tool_choice="none")

    choices = [(request.calls, request.only_tool) for request in scripted.requests]
    assert choices == [("required", "get_weather"), ("auto", None), ("none", None)]


async def test_past_calls_can_be_replayed_and_deleted(connect, scripted):
    caller = await connect(**TEXT)
    await caller.write("Weather?")
    past = {"type": "function_call", "id": "fc", "call_id": "c1", "name": "get_weather", "arguments": "{}"}
    await caller.add(past)
    await caller.output("c1", "rain")
    await caller.respond()
    await caller.send("conversation.item.delete", item_id="fc")
    await caller.ask("Thanks.")

    assert history(scripted.requests[0]) == [("user", "Weather?"), ("assistant", ""), ("tool", "rain")]
    assert history(scripted.requests[1]) == [
        ("user", "Weather?"),
        ("assistant", "Fine."),
        ("user", "Thanks."),
    ]


async def test_agent_runs_its_own_tools_unseen_and_announces_slow_ones(connect, scripted):
    confirmed = asyncio.Event()

    @tool(background=True)
    async def book() -> str:
        """Book a repair."""
        await confirmed.wait()
        return "booked"

    caller = await connect(Agent("Shop.", tools=[book]), **TEXT)
    scripted.say("One moment." + call("book"), "I have asked.", "It is booked.")
    [message] = (await caller.ask("Book me in."))["output"]
    confirmed.set()
    [announcement] = (await caller.response())["output"]

    assert message["content"][0]["text"] == "One moment. I have asked."
    assert announcement["content"][0]["text"] == "It is booked."
    assert not [kind for kind in kinds(caller.seen) if "call" in kind or "boltvoice" in kind]


async def test_extra_events_show_a_held_call_and_approve_it(connect, scripted):
    refund = Tool(name="refund", description="Pay back.", parameters={}, confirm=True)
    caller = await connect(Agent("Shop.", tools=[refund]), **TEXT, **EXTRAS)
    scripted.say(call("refund"), "Done.")
    await caller.ask("Refund me.")
    [held] = [event for event in caller.seen if event["type"] == "boltvoice.call"]
    await caller.send("boltvoice.approve", call_id=held["call_id"], approved=True)
    [handed] = (await caller.response())["output"]
    await caller.output(handed["call_id"], "paid")
    await caller.respond()

    assert (held["name"], held["status"], held["approver"]) == ("refund", "held", "user")
    assert handed["call_id"] == held["call_id"]
    assert '"result":"paid"' in history(scripted.requests[-1])[-1][1]


async def test_client_sets_the_state_and_gives_a_notice(connect, scripted):
    caller = await connect(**TEXT)
    scripted.say("Take the exit.")
    await caller.send("boltvoice.state", state={"speed": 88})
    await caller.send("boltvoice.state", state={"map": "x" * 32_000})
    refusal = await caller.next("error")
    await caller.send("boltvoice.notice", text="The exit is near.")
    [announcement] = (await caller.response())["output"]
    told = scripted.requests[-1].prompt.messages[-1].content

    assert "the limit is 32,000" in refusal["error"]["message"]
    assert told.startswith("CURRENT STATE\nspeed: 88\n") and told.endswith("The exit is near.")
    assert announcement["content"][0]["text"] == "Take the exit."


async def test_reset_deletes_every_item(connect, scripted):
    caller = await connect(**TEXT, **EXTRAS)
    await caller.ask("I am Ada.")
    await caller.send("boltvoice.reset")
    events = await caller.until("boltvoice.reset")
    await caller.ask("Who am I?")

    assert [event["type"] for event in events[:-1]] == ["conversation.item.deleted"] * 2
    assert history(scripted.requests[-1]) == [("user", "Who am I?")]


async def test_next_person_is_not_shown_the_outcome_of_an_earlier_call(connect, scripted):
    may_finish, finished = asyncio.Event(), asyncio.Event()

    @tool(background=True)
    async def book() -> str:
        """Book a repair."""
        await may_finish.wait()
        finished.set()
        return "booked for Ada"

    caller = await connect(Agent("Shop.", tools=[book]), **TEXT, **EXTRAS)
    scripted.say(call("book"))
    await caller.ask("Book me in.")
    await caller.send("boltvoice.reset")
    await caller.next("boltvoice.reset")
    may_finish.set()
    await finished.wait()
    await caller.ask("Hello.")

    assert "Ada" not in str(caller.seen)
