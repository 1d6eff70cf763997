"""Whatever happens in whatever order, the history renders and no call runs twice."""

import asyncio
import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from boltvoice import Model, ToolStarted, TurnFinished, TurnStarted
from boltvoice.agent.conversation import core_of
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Prompt
from tests.agent.counter import COUNTER
from tests.fuzzing import EFFORT
from tests.scripted import call, thought


def check(messages):
    for dialect in (BOLT, SMOLLM):
        dialect.render(Prompt(messages))
    for index, message in enumerate(messages):
        results = messages[index + 1 : index + 1 + len(message.tool_calls)]
        assert [result.tool_call_id for result in results] == [made.id for made in message.tool_calls]


@pytest.mark.parametrize("seed", range(6 * EFFORT))
async def test_history_stays_sound(scripted, world, seed):
    # The model has dice of its own: how many of its requests start before a barge-in depends on timing.
    chance, models_chance, numbers = random.Random(seed), random.Random(-1 - seed), itertools.count()

    def improvise(request):
        n = next(numbers)
        calls = [
            call("stock", part=f"p{n}"),
            call("stock", part="bomb"),
            call("stock"),
            call("book", name=f"n{n}"),
            call("book_in_turn", name=f"Nobody{n}") + call("book_in_turn", name=f"t{n}"),
            call("book_quickly", name=f"q{n}") * 2,
            call("unlock"),
        ]
        opening = models_chance.choice(["", "Well. ", thought("Hm.")])
        return opening + models_chance.choice([*calls, *["All right then."] * 7, ""])

    async def let_tools_finish():
        world.calendar_answers.set()
        await asyncio.sleep(0)
        world.calendar_answers.clear()

    scripted.otherwise, scripted.context = improvise, 2200
    model = Model(scripted, max_tokens=150)
    conversation = model.conversation(replace(COUNTER, promote_after=0.005), data=world)
    events = conversation.events()
    moves = [
        lambda: conversation.send(chance.choice(["yes", "no", "1" * 150])),
        lambda: conversation.send("TOOL UPDATE: done"),
        lambda: conversation.interrupt(chance.choice([None, "", "Well"])),
        lambda: conversation.set_state(queue=chance.randrange(3)),
        lambda: conversation.notify("The bell rang."),
        lambda: chance.choice([core_of(conversation).speculate, core_of(conversation).prefill])("yes"),
        lambda: core_of(conversation).set_busy(chance.random() < 0.3),
        let_tools_finish,
        conversation.reset,
    ]
    for move in chance.choices(moves, weights=[4, 1, 4, 2, 1, 2, 1, 3, 0.2], k=50):
        outcome = move()
        if asyncio.iscoroutine(outcome) or (asyncio.isfuture(outcome) and chance.random() < 0.4):
            await outcome
        check(conversation.messages)
        await asyncio.sleep(chance.choice([0, 0, 0.002, 0.02]))
        check(conversation.messages)
    world.calendar_answers.set()
    core_of(conversation).set_busy(False)
    scripted.otherwise = lambda request: "Done."
    await conversation.settled()
    scripted.say(call("stock", part="last"))  # Barge-ins may have cut every call so far.
    await conversation.send("One more.")
    await model.aclose()

    for request in scripted.requests:
        check(request.prompt.messages)
    seen = [event async for event in events]
    assert max(Counter(e.call.id for e in seen if isinstance(e, ToolStarted)).values()) == 1
    assert all(count == 1 for name, count in Counter(world.ran).items() if name not in ("bomb", "unlock"))
    turns = [event for event in seen if isinstance(event, TurnStarted | TurnFinished)]
    assert [type(event) for event in turns] == [TurnStarted, TurnFinished] * (len(turns) // 2)
    assert not any(finished.error for finished in turns[1::2])
