"""Clients that leave at any moment leave nothing behind."""

import asyncio
import json
import random

from websockets.asyncio.client import connect

from tests.server.clients import ENDLESS, chat, eventually


async def test_clients_that_leave_at_any_moment_free_everything(serve, scripted, speech_models):
    chance, server = random.Random(0), await serve()
    await speech_models.load("en", None)
    scripted.otherwise = lambda request: ENDLESS

    async def completion(model, stream):
        await server.http.post("/v1/chat/completions", json=chat(model=model, stream=stream))

    async def realtime():
        async with connect(f"{server.ws_url}/v1/realtime", proxy=None) as socket:
            await socket.send(json.dumps({"type": "response.create"}))
            async for _ in socket:
                pass

    async def leave_early():
        model, stream = chance.choice(["shop", "nemotron-bolt"]), chance.random() < 0.5
        client = asyncio.create_task(realtime() if chance.random() < 0.4 else completion(model, stream))
        await asyncio.sleep(chance.choice([0.002, 0.01, 0.04]) * chance.random())
        client.cancel()
        await asyncio.wait([client])

    tasks = asyncio.all_tasks()
    for _ in range(25):
        await asyncio.gather(*(leave_early() for _ in range(4)))
    await eventually(lambda: asyncio.all_tasks() <= tasks)

    assert scripted.requests and not (server.service.queue.taken or server.service.sockets.taken)
    assert not scripted.server.http._transport._pool.connections
    scripted.say("Still here.")
    reply = await server.http.post("/v1/chat/completions", json=chat(model="shop"))
    assert reply.json()["choices"][0]["message"]["content"] == "Still here."
