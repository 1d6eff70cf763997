"""Barge-in and speculation cancel requests all day, so a request must free everything at any await."""

import asyncio
import contextlib
import gc
import random

import psutil
import pytest

from boltvoice import Agent, Model
from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Finished
from boltvoice.engine.loading import reach_engine
from boltvoice.engine.protocol import Request
from tests.chat_server import streamed

REQUEST = Request(Prompt((Message("user", "Hello"),)), max_tokens=2)


@pytest.fixture(params=["local", "remote"])
async def engine(request, twin_engine, chat_server):
    if request.param == "local":
        yield twin_engine
    else:
        async with contextlib.aclosing(await reach_engine("bolt-e4b", chat_server.url)) as remote:
            yield remote


@pytest.fixture
def no_leaks(engine, chat_server):
    """`with no_leaks():` leaves no socket, pooled connection or task, with no help from the collector."""
    http = engine.server.http if hasattr(engine, "server") else engine._connection.http

    def sockets():
        connections = psutil.Process().net_connections()
        return [one for one in connections if one.raddr and one.raddr.port == http.base_url.port]

    @contextlib.contextmanager
    def checked():
        before = asyncio.all_tasks()
        gc.disable()
        try:
            yield
            assert (sockets(), http._transport._pool.connections) == ([], [])
            assert asyncio.all_tasks() <= before
            assert not http._transport._pool._requests
        finally:
            gc.enable()

    return checked


async def steps(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def generate(engine, begun):
    async with contextlib.aclosing(engine.generate(REQUEST)) as stream:
        async for output in stream:
            begun.set()
            last = output
    return last


@pytest.mark.parametrize("streaming", [False, True])
async def test_request_cancelled_at_any_await_frees_everything(engine, no_leaks, streaming):
    chance = random.Random(0)
    with no_leaks():
        for first in list(range(40)) * 4:
            begun = asyncio.Event()
            task = asyncio.create_task(generate(engine, begun))
            if streaming:
                await begun.wait()
            await steps(first // 4 if streaming else first)
            task.cancel()
            await steps(chance.randrange(6))
            task.cancel()  # As when a conversation is closed just after a barge-in.
            await asyncio.wait([task])
        assert isinstance(await generate(engine, asyncio.Event()), Finished)


async def test_interrupted_turns_free_everything(engine, no_leaks):
    chance = random.Random(0)
    with no_leaks():
        async with contextlib.aclosing(Model(engine, 2).conversation(Agent("Be brief."))) as conversation:
            for _ in range(150):
                turn = conversation.send("Hello")
                await steps(chance.randrange(2, 60))
                conversation.interrupt("")
                await turn
            assert (await conversation.send("Still there?")).reply


@pytest.mark.parametrize("engine", ["remote"], indirect=True)
async def test_cancelling_does_not_wait_for_a_server_that_hangs(engine, chat_server, no_leaks):
    chat_server.answers.append(streamed({"content": "Well"}, finish=None, hangs=True))
    with no_leaks():
        async with contextlib.aclosing(engine.generate(REQUEST)) as stream:
            await anext(stream)
            waiting = asyncio.ensure_future(anext(stream))
            await steps(5)
            waiting.cancel()
            await asyncio.wait([waiting])
