"""How much is read again on a sliding-window model, once the conversation is longer than the window."""

import contextlib
from dataclasses import replace

import pytest

from boltvoice import Agent, Model
from boltvoice.agent.conversation import core_of
from boltvoice.engine.loading import start_engine
from tests.scripted import Scripted, thought

AGENT = Agent(" ".join(f"Rule {number} holds." for number in range(60)))
REPLY = "one two three four five six seven eight nine ten " * 3


@pytest.fixture(scope="module", params=[(8192, 1), (16_384, 40)], ids=["whole cache", "checkpoints"])
async def setup(request, quick_twin):
    """An engine, and how many tokens it may read beyond those that are new."""
    context, slack = request.param
    async with contextlib.aclosing(await start_engine(str(quick_twin), context=context)) as engine:
        yield engine, slack


@pytest.fixture
async def long_talk(setup):
    engine = Scripted(setup[0])

    async def begin(**options):
        conversation = model.conversation(replace(AGENT, **options))
        while not engine.requests or engine.count(engine.requests[-1].prompt) < 1600:
            await conversation.send("1234567890" * 30)
        return conversation

    def encoded(request):
        return engine.tokenizer.encode(engine.dialect.render(request.prompt).segments)

    def excess(before, now):
        """Tokens read by the latest request that were already in an earlier one's prompt."""
        pairs = zip(encoded(before), encoded(now), strict=False)
        shared = next((i for i, (a, b) in enumerate(pairs) if a != b), len(encoded(before)))
        return shared - engine.usages[-1].cached

    async with contextlib.aclosing(Model(engine)) as model:
        yield engine, begin, excess, setup[1]


async def test_barge_in_rereads_only_what_follows_the_cut(long_talk):
    engine, begin, excess, slack = long_talk
    conversation = await begin()
    engine.say(REPLY)
    await conversation.send("Count.")
    conversation.interrupt("one two three")
    await conversation.send("Stop.")
    heard = len(engine.tokenizer.encode(["one two three"]))
    assert excess(*engine.requests[-2:]) <= slack + 1 - heard


async def test_discarded_speculation_rereads_only_the_words_that_changed(long_talk):
    engine, begin, excess, slack = long_talk
    conversation = await begin()
    engine.say(REPLY)
    await core_of(conversation).speculate("I need a screen for").speculation
    await conversation.send("I need a screen for my phone.")
    assert excess(*engine.requests[-2:]) <= slack


async def test_dropped_thought_rereads_only_from_where_it_began(long_talk):
    engine, begin, excess, slack = long_talk
    conversation = await begin(thinking=True, thinking_budget=700)
    engine.say(thought("7" * 600) + "Done.")
    await conversation.send("Think.")
    await conversation.send("Thanks.")
    assert engine.usages[-2].generated > 512 and excess(*engine.requests[-2:]) <= slack
