import pytest

from boltvoice import ApprovalNeeded, InputError, Tool, ToolResult, ToolStarted, TurnFinished, TurnStarted
from boltvoice.agent.conversation import core_of
from tests.agent.counter import said
from tests.scripted import call, until

PENDING = '{"status":"pending","task_id":"task_1"}'


async def test_several_tasks_run_at_once_and_failure_is_an_update_too(scripted, counter, world):
    conversation = counter()
    scripted.say(call("book", name="Ada") + call("book", name="Nobody"), "On it.")
    assert [c.status for c in (await conversation.send("Book both")).calls] == ["pending", "pending"]
    assert world.ran == ["Ada", "Nobody"]
    world.calendar_answers.set()
    await conversation.settled()
    assert sorted(text for text in said(conversation) if text.startswith("TOOL UPDATE:")) == [
        'TOOL UPDATE: {"task_id":"task_1","tool":"book","result":"booked"}',
        'TOOL UPDATE: {"task_id":"task_2","tool":"book","error":"LookupError: no slot"}',
    ]


async def test_slow_ordinary_tool_is_promoted(scripted, counter, world):
    conversation = counter(promote_after=0.01)
    scripted.say(call("book_in_turn", name="Ada"), "On it.", "Booked.")
    await conversation.send("Book")
    world.calendar_answers.set()
    await conversation.settled()
    assert said(conversation)[2:4] == [PENDING, "On it."] and said(conversation)[-1] == "Booked."


async def test_task_over_its_time_limit_is_reported(scripted, counter):
    conversation = counter()
    scripted.say(call("book_quickly", name="Ada"))
    await conversation.send("Book")
    await conversation.settled()
    assert "No answer within" in said(conversation)[-2]


async def test_cancelled_task_is_told_with_the_next_message_and_not_announced(scripted, counter):
    conversation = counter()
    scripted.say(call("book", name="Ada"))
    turn = await conversation.send("Book")
    conversation.cancel(turn.calls[0].call.id)
    await conversation.settled()
    assert len(scripted.requests) == 2
    await conversation.send("And?")
    assert "cancelled" in said(conversation)[-3]
    with pytest.raises(InputError, match="no unfinished call"):
        conversation.cancel(turn.calls[0].call.id)


async def test_announcement_waits_for_a_pause(scripted, counter, world):
    conversation = counter()
    events = conversation.events()
    scripted.say(call("book", name="Ada"))
    await conversation.send("Book")
    core_of(conversation).set_busy(True)
    world.calendar_answers.set()
    await until(events, ToolResult, status="ok")
    await conversation.send("One more thing")
    assert not any(text.startswith("TOOL UPDATE:") for text in said(conversation))
    core_of(conversation).set_busy(False)
    await until(events, TurnStarted, cause="update")


async def test_interrupted_booking_runs_once(scripted, counter, world):
    conversation = counter()
    events = conversation.events()
    scripted.say(call("book_in_turn", name="Ada"), call("book_in_turn", name="Ada"), "Still on it.")
    conversation.send("Book")
    await until(events, ToolStarted)
    conversation.interrupt("")
    assert said(conversation) == ["Book", "", PENDING]
    turn = await conversation.send("Did you book it?")
    world.calendar_answers.set()
    await conversation.settled()
    assert (world.ran, turn.calls[0].status) == (["Ada"], "repeated")


async def test_call_repeated_while_its_outcome_is_announced_does_not_run(scripted, counter, world):
    conversation = counter()
    world.calendar_answers.set()
    scripted.say(call("book", name="Ada"), "On it.", call("book", name="Ada"), "Booked.")
    await conversation.send("Book")
    await conversation.settled()
    assert (world.ran, said(conversation)[-1]) == (["Ada"], "Booked.")


async def test_application_runs_its_own_tool(scripted, counter):
    conversation = counter(tools=[Tool(name="ring", description="Ring.", parameters={})])
    events = conversation.events()
    scripted.say(call("ring"))
    turn = conversation.send("Ring")
    started = (await until(events, ToolStarted))[-1]
    conversation.tool_result(started.call.id, {"rang": True})
    assert (await turn).calls[0].result == {"rang": True}


@pytest.mark.parametrize(
    ("tool", "answers", "runs"),
    [
        ("unlock", ["Yes, please."], True),
        ("unlock", ["No.", "Yes."], False),
        ("unlock", ["Yes, but the back door."], False),
        ("unlock", ["What time is it?", "Yes."], False),
        ("refund", ["Yes."], False),
    ],
)
async def test_only_a_plain_yes_right_after_the_question_approves(
    scripted, counter, world, tool, answers, runs
):
    conversation = counter()
    scripted.say(call(tool), "Shall I?")
    assert (await conversation.send("Open up")).calls[0].status == "held" and not world.ran
    for answer in answers:
        await conversation.send(answer)
    await conversation.settled()
    assert bool(world.ran) == runs == any('"result":"unlocked"' in text for text in said(conversation))


@pytest.mark.parametrize("approved", [True, False])
async def test_application_decides_on_a_held_call(scripted, counter, world, approved):
    conversation = counter()
    events = conversation.events()
    scripted.say(call("refund"), "I'll ask.")
    conversation.send("Refund me")
    [held] = [event for event in await until(events, TurnFinished) if isinstance(event, ApprovalNeeded)]
    conversation.approve(held.call.id, approved)
    await until(events, ToolResult, status="ok" if approved else "denied")
    assert bool(world.ran) == approved
