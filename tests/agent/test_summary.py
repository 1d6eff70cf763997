import asyncio
import contextlib
from dataclasses import replace

import pytest

from boltvoice import Agent
from boltvoice.agent.conversation import core_of
from boltvoice.agent.notes import Notes
from boltvoice.engine.protocol import Priority
from tests.agent.counter import said

AGENT = Agent("Help.")
FILLER = "Tell me something about the weather in the north. " * 2


@pytest.fixture(autouse=True)
def short_context(scripted, scripted_model):
    scripted.context, scripted.summary = 1500, "She is Ada."
    scripted_model.max_tokens = 32


async def pause(conversation):
    await conversation.settled()
    await asyncio.sleep(0)
    with contextlib.suppress(asyncio.CancelledError):
        await core_of(conversation)._speculator.task


async def talk_until_trimmed(conversation, *, pauses):
    await conversation.send("I am Ada.")
    while "I am Ada." in said(conversation):
        await conversation.send(FILLER)
        if pauses:
            await pause(conversation)


def shown(request):
    return "\n".join(message.content for message in request.prompt.messages)


async def test_summary_continues_the_cached_prompt_and_is_shown_after_the_trim(
    scripted, scripted_model, empty_home
):
    ends = []
    agent = replace(AGENT, on_end=lambda context, ended: ends.append(ended))
    conversation = scripted_model.conversation(agent, name="long")
    await talk_until_trimmed(conversation, pauses=True)
    [request] = scripted.summary_requests
    assert (
        request.ticket.priority is Priority.BACKGROUND and request.prompt.messages[1].content == "I am Ada."
    )
    assert not any("She is Ada" in shown(request) for request in scripted.requests)
    await conversation.aclose()
    assert ends[0].transcript[0].content == "I am Ada."

    conversation = scripted_model.conversation(AGENT, name="long")
    scripted.summary = "1. She has a dog.\n2. she is Ada"
    for _ in range(40):
        await conversation.send(FILLER)
        assert "She is Ada" in shown(scripted.requests[-1])
        await pause(conversation)
        if len(scripted.summary_requests) == 3:
            break
    assert "earlier: She is Ada; She has a dog\n" in shown(scripted.requests[-1])


def test_notes_keep_the_first_and_last_of_their_names_and_numbers():
    notes = Notes()
    notes.add("\n".join(f"- fact {number}" for number in range(10)), most_bytes=24)
    notes.add("Nice day", most_bytes=24)
    assert (len(notes.lines), notes.lines[0], notes.lines[-1]) == (4, "fact 0", "fact 9")


async def test_turns_that_left_with_no_pause_are_summarised_at_the_next(scripted, scripted_model):
    conversation = scripted_model.conversation(AGENT)
    await talk_until_trimmed(conversation, pauses=False)
    await pause(conversation)
    assert "- I am Ada." in scripted.summary_requests[-1].prompt.messages[-1].content
    await conversation.send("Who am I?")
    assert "She is Ada" in shown(scripted.requests[-1])


async def test_turn_does_not_wait_for_a_summary(scripted, scripted_model):
    begun, generate = asyncio.Event(), scripted.generate

    async def never_summarising(request):
        if request.ticket.priority is Priority.BACKGROUND:
            async with scripted.scheduler.lease(request.owner, request.ticket):
                begun.set()
                await asyncio.Event().wait()
        async for output in generate(request):
            yield output

    scripted.generate = never_summarising
    conversation = scripted_model.conversation(AGENT)
    while not begun.is_set():
        await conversation.send(FILLER)
        await asyncio.sleep(0.05)
    assert (await conversation.send("Hello")).reply == "Fine."


async def test_summaries_can_be_turned_off(scripted, scripted_model):
    await talk_until_trimmed(scripted_model.conversation(replace(AGENT, summarise=False)), pauses=True)
    assert not scripted.summary_requests
