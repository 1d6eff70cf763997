"""Cancel 10,000 requests at seeded points, and see what is left: `python -m benchmarks.cancellations`.

The clients and the server share this process, so that its tasks can be counted. Half of the requests go to
the local engine, and half to the same llama.cpp as a remote one. The exit status is 1 if a check fails.
"""

import argparse
import asyncio
import base64
import contextlib
import gc
import json
import os
import random
import sys
import time
from collections import Counter

import psutil
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedOK

import boltvoice
from boltvoice.chat.messages import new_id
from boltvoice.server.app import create_app
from boltvoice.server.http.guard import Access
from boltvoice.server.http.listener import listen
from boltvoice.server.service import RECIPE_NAME, Service
from boltvoice.server.speech_models import SpeechModels

ROUTES = ("library", "http", "realtime")
QUESTION = "Tell me a very long story."
SILENCE = base64.b64encode(bytes(2400)).decode()
AT_ONCE = 4
ROUNDS = 5
FLAT_MB = 10


class Point:
    """When to cancel: after some steps of the event loop, after some milliseconds, or in mid-reply."""

    def __init__(self, chance):
        self.kind = chance.choices(["steps", "time", "reply"], [4, 4, 1])[0]
        self.steps, self.seconds = chance.randrange(60), 0.05 * chance.random()
        self.reply_began = asyncio.Event()

    async def reached(self, request):
        if self.kind == "time":
            await asyncio.sleep(self.seconds)
        elif self.kind == "reply":
            request.add_done_callback(lambda _: self.reply_began.set())
            await self.reply_began.wait()
        for _ in range(self.steps):
            await asyncio.sleep(0)


class Clients:
    """Each route's method asks for a reply. With a `point` it cancels there, in one of that route's ways.

    It returns whether the reply was cancelled, or with no point, whether it came.
    """

    def __init__(self, service, url):
        self.service = service
        self.port = int(url.rpartition(":")[2])

    async def cancel(self, count, chance):
        """Cancel `count` requests. One that ended before its point is tallied apart, and made up for."""
        tally, routes = Counter(), (ROUTES[number % len(ROUTES)] for number in range(count))
        trials = iter([(route, random.Random(chance.random())) for route in routes])

        async def client():
            for route, own in trials:
                while not await getattr(self, route)(own, point := Point(own)):
                    tally["ended first"] += 1
                tally[route] += 1
                tally["in mid-reply"] += point.reply_began.is_set()

        await asyncio.gather(*(client() for _ in range(AT_ONCE)))
        return tally

    async def all_answer(self):
        return all([await getattr(self, route)(random.Random(0), None) for route in ROUTES])

    async def library(self, chance, point):
        async with contextlib.aclosing(self.service.model.conversation(self.service.default_agent)) as talk:
            events, turn = talk.events(), talk.send(QUESTION)
            if point is None:
                return bool((await turn).reply)

            async def listen_for_words():
                async for event in events:
                    if isinstance(event, boltvoice.ReplyText):
                        point.reply_began.set()

            listening = asyncio.create_task(listen_for_words())
            await point.reached(turn)
            chance.choice([talk.interrupt, talk.reset, lambda: None])()  # The last leaves it to `aclose`.
        await listening
        return (await turn).interrupted

    async def http(self, chance, point):
        if point and chance.random() < 0.3:
            return await self._named(chance, point)
        model = chance.choice([RECIPE_NAME, *self.service.agents])
        stream = point is not None and (point.kind == "reply" or chance.random() < 0.5)
        body = {"model": model, "messages": [{"role": "user", "content": QUESTION}], "stream": stream}
        request = asyncio.create_task(self._ask("POST", "/v1/chat/completions", body, point, b'"content"'))
        if point is None:
            return bool(json.loads(await request)["choices"][0]["message"]["content"])
        return await _leave(request, point)

    async def realtime(self, chance, point):
        leaves, spoken = point and chance.random() < 0.5, point and chance.random() < 0.1
        asked = asyncio.Future()
        request = asyncio.create_task(self._call(point, asked, spoken))
        if leaves:
            return await _leave(request, point)
        if point:
            await asyncio.wait([asked, request], return_when=asyncio.FIRST_COMPLETED)
            await point.reached(request)
            if not request.done():
                with contextlib.suppress(ConnectionClosedOK):
                    await asked.result().send(json.dumps({"type": "response.cancel"}))
        response = await request
        return response["status"] == "cancelled" if point else bool(response["output"])

    async def _named(self, chance, point):
        path = f"/v1/conversations/{new_id('talk')}"
        await self._ask("PUT", path, {})
        events = asyncio.create_task(self._ask("GET", f"{path}/events?after=0", None, point, b"reply_text"))
        turn = asyncio.create_task(self._ask("POST", f"{path}/messages", {"text": QUESTION, "wait": True}))
        named = self.service.conversations[path.rpartition("/")[2]]
        while not (named.log.last_id and named.log.readers):  # Or the cancellation could overtake them.
            await asyncio.sleep(0)
        await point.reached(turn)
        if action := chance.choice(["interrupt", "reset", None]):
            await self._ask("POST", f"{path}/{action}", {})
        await self._ask("DELETE", path, None)
        await events
        return json.loads(await turn)["interrupted"]

    async def _ask(self, method, path, body, point=None, sign_of_reply=b""):
        """A bare socket, so that whatever leaks is the server's and not a client library's."""
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            writer.write(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
            received = b""
            while block := await reader.read(65_536):
                received += block
                if point and sign_of_reply in received:
                    point.reply_began.set()
        finally:
            writer.transport.abort()
        assert received.startswith(b"HTTP/1.1 2"), received
        return received.partition(b"\r\n\r\n")[2]

    async def _call(self, point, asked, spoken):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": QUESTION}]}
        wish = {"output_modalities": ["audio" if spoken else "text"]}
        async with connect(f"ws://127.0.0.1:{self.port}/v1/realtime", proxy=None) as socket:
            try:
                await socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": SILENCE}))
                await socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
                await socket.send(json.dumps({"type": "response.create", "response": wish}))
                asked.set_result(socket)
                while (event := json.loads(await socket.recv()))["type"] != "response.done":
                    assert event["type"] != "error", event
                    if point and event["type"].endswith(".delta"):
                        point.reply_began.set()
            except asyncio.CancelledError:
                socket.transport.abort()
                raise
        assert event["response"]["status"] != "failed", event
        return event["response"]


async def _leave(request, point):
    await point.reached(request)
    request.cancel()
    await asyncio.wait([request])
    if not request.cancelled():
        request.result()
    return request.cancelled()


def held():
    """What is open now. The garbage collector has not been asked to close anything."""
    return {"descriptors": psutil.Process().num_fds(), "tasks": len(asyncio.all_tasks())}


async def settled(level):
    """Return what is held once that is back at this `level`, or after 10 s."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(10):
            while any(count > level[name] for name, count in held().items()):
                await asyncio.sleep(0.05)
    return held()


def resident_megabytes():
    gc.collect()
    ours = psutil.Process()
    engine = sum(child.memory_info().rss for child in ours.children(recursive=True))
    return {"mb": round(ours.memory_info().rss / 1e6), "llama.cpp mb": round(engine / 1e6)}


async def measure(model, speech, count, chance):
    agent = boltvoice.Agent("You tell stories.", name="teller")
    service = Service([agent], speech, keep_prompts=False, max_tokens=model.max_tokens)
    await service.speech_for(agent)
    service.start(model)
    async with listen(create_app(service, Access()), "127.0.0.1", 0) as url:
        clients, tally, samples, started = Clients(service, url), Counter(), [], time.monotonic()
        await asyncio.sleep(0.1)
        before = held()
        for _ in range(ROUNDS):
            tally += await clients.cancel(count // ROUNDS, chance)
            samples.append(await settled(before) | resident_megabytes())
        places, answered = service.queue.taken + service.sockets.taken, await clients.all_answer()
        await service.stop()
    series = {name: [sample[name] for sample in samples] for name in samples[0]}
    freed = all(max(series[name]) <= level for name, level in before.items())
    flat = all(series[name][-1] - series[name][1] <= FLAT_MB for name in ("mb", "llama.cpp mb"))
    return {
        "cancelled": dict(tally),
        "before": before,
        "after each fifth": series,
        "places still held": places,
        "next request answered": answered,
        "seconds": round(time.monotonic() - started),
        "passed": freed and flat and answered and not places,
    }


async def run(name, count, seed):
    chance, speech = random.Random(seed), SpeechModels()
    async with boltvoice.load(name, context=1024, slots=2, max_tokens=64) as local:
        results = {"local": await measure(local, speech, count // 2, chance)}
        llama = local.engine.server.http
        os.environ["BOLTVOICE_REMOTE_API_KEY"] = llama.headers["Authorization"].split()[1]
        async with boltvoice.load(base_url=str(llama.base_url), max_tokens=64) as remote:
            results["remote"] = await measure(remote, speech, count // 2, chance)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.count <= 0 or options.count % (2 * ROUNDS):
        parser.error(f"--count must be a multiple of {2 * ROUNDS}.")
    results = asyncio.run(run(options.model, options.count, options.seed))
    print(json.dumps({"model": options.model, **results}))
    sys.exit(0 if all(figures["passed"] for figures in results.values()) else 1)


if __name__ == "__main__":
    main()
