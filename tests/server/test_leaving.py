"""Clients that cancel or leave at any moment leave nothing behind: `benchmarks.cancellations`, in small."""

import asyncio
import contextlib
import random

import pytest

from benchmarks.cancellations import ROUTES, Clients
from boltvoice import Agent, Model
from boltvoice.engine.loading import reach_engine
from tests.chat_server import streamed
from tests.server.clients import ENDLESS, chat, eventually


@pytest.mark.parametrize("engine", ["local", "remote"])
async def test_clients_that_leave_at_any_moment_free_everything(
    serve, scripted, scripted_model, speech_models, chat_server, engine
):
    await speech_models.load(Agent(""))
    endless = f"Well, let me see now. {ENDLESS}"
    scripted.otherwise = lambda request: endless
    chat_server.answers.extend([streamed({"content": endless[:60]}, finish=None, hangs=True)] * 200)
    async with contextlib.aclosing(Model(await reach_engine("bolt-e4b", chat_server.url))) as remote:
        server = await serve(model=scripted_model if engine == "local" else remote)
        clients, tasks = Clients(server.service, server.url), asyncio.all_tasks()
        tally = await clients.cancel(120, random.Random(0))
        await eventually(lambda: asyncio.all_tasks() <= tasks)

        assert [tally[route] for route in ROUTES] == [40, 40, 40] and tally["in mid-reply"]
        assert not (server.service.queue.taken or server.service.sockets.taken)
        for http in (scripted.server.http, remote.engine._connection.http):
            assert not (http._transport._pool.connections or http._transport._pool._requests)
        scripted.otherwise = lambda request: "Fine."
        chat_server.answers.clear()
        assert await clients.all_answer()
        reply = await server.http.post("/v1/chat/completions", json=chat(model="shop"))
        assert reply.json()["choices"][0]["message"]["content"] == "Fine."
