import asyncio

import httpx2

from boltvoice.engine.client import EngineLostError, LlamaClient


class SteppedLoop(asyncio.SelectorEventLoop):
    now = 0.0

    def time(self):
        return self.now


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def wait_beside_a_busy_slot():
    async def answer(request):
        if request.url.path == "/completion":
            await asyncio.Event().wait()
        return httpx2.Response(200)

    loop = asyncio.get_running_loop()
    async with httpx2.AsyncClient(base_url="http://llama", transport=httpx2.MockTransport(answer)) as http:
        client = LlamaClient(http)
        waiting = asyncio.create_task(client.read(1, [1]))
        for _ in range(4):
            await settle()
            loop.now += 100
            await client.erase(0)
        was_given_up_early = waiting.done()
        loop.now += 121
        await settle()
        return was_given_up_early, waiting.exception()


def test_a_server_has_stalled_only_when_it_answers_nobody():
    loop = SteppedLoop()
    try:
        was_given_up_early, error = loop.run_until_complete(wait_beside_a_busy_slot())
    finally:
        loop.close()
    assert not was_given_up_early and isinstance(error, EngineLostError)
