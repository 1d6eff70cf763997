import asyncio
import contextlib
import json
import logging
import re
import signal
import sys

import httpx2
import psutil
import pytest

from boltvoice import Agent, EngineError, InputError
from boltvoice.agent.conversation import core_of
from boltvoice.chat.output import Words
from boltvoice.server.http.listener import listen
from boltvoice.server.http.streams import ahead_of_reader
from boltvoice.server.service import Service
from tests.server.clients import ENDLESS, chat, eventually, server_events

COMPLETIONS = "/v1/chat/completions"


async def test_health_says_loading_and_then_ready(serve, scripted_model):
    server = await serve(ready=False)
    health, early = await server.http.get("/health"), await server.http.post(COMPLETIONS, json=chat())
    assert (health.status_code, health.json()) == (503, {"status": "loading"})
    assert early.status_code == 503 and "Retry-After" in early.headers
    server.service.start(scripted_model)
    assert (await server.http.get("/health")).json() == {"status": "ready"}


async def test_metrics_count_and_neither_they_nor_the_log_hold_a_clients_text(serve, scripted, caplog):
    caplog.set_level(logging.DEBUG, "boltvoice")
    caplog.set_level(logging.INFO, "uvicorn")
    http = (await serve()).http
    await http.post(COMPLETIONS, json=chat("private words"))
    await http.put("/v1/conversations/private-name")
    await http.get("/private-path")
    text = (await http.get("/metrics")).text
    assert f'boltvoice_tokens_total{{kind="generated"}} {scripted.usages[0].generated}.0' in text
    assert 'boltvoice_responses_total{route="/v1/conversations/{name}",status="201"} 1.0' in text
    assert "boltvoice_first_token_seconds_count 1.0" in text
    assert "private" not in text + caplog.text


@pytest.mark.parametrize("stream", [False, True])
async def test_a_full_queue_is_a_429_until_a_client_leaves(serve, scripted, monkeypatch, stream):
    monkeypatch.setenv("BOLTVOICE_MAX_QUEUE", "3")
    server = await serve()
    scripted.say(*[ENDLESS] * 3)  # Two generate, and one waits for a slot.
    clients = [asyncio.create_task(server.http.post(COMPLETIONS, json=chat(stream=stream))) for _ in range(3)]
    await eventually(lambda: len(scripted.requests) == 3)
    refused = await server.http.post(COMPLETIONS, json=chat(stream=stream))
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "2")
    for client in clients:
        client.cancel()
    await eventually(lambda: server.service.queue.taken == 0)
    assert scripted.usages == []  # None of them ran to its end.
    assert (await server.http.post(COMPLETIONS, json=chat())).json()["choices"][0]["message"][
        "content"
    ] == "Fine."


async def test_a_stream_runs_to_its_end_though_nobody_reads():
    ended = asyncio.Event()

    async def chunks():
        for _ in range(100):
            yield b"."
        ended.set()

    async with contextlib.aclosing(ahead_of_reader(chunks())) as stream:
        await anext(stream)
        await asyncio.wait_for(ended.wait(), 30)
        assert len([chunk async for chunk in stream]) == 99


async def test_an_engine_that_fails_mid_stream_ends_it_with_an_error(serve, scripted):
    async def failing(request):
        yield Words("So")
        raise EngineError("It fell over.")

    scripted.generate = failing
    http = (await serve()).http
    *_, last = [event async for event in server_events(await http.post(COMPLETIONS, json=chat(stream=True)))]
    assert last["error"]["message"] == "It fell over."
    assert (await http.post(COMPLETIONS, json=chat())).status_code == 502


async def test_a_port_in_use_and_a_name_used_twice_say_what_to_do(serve):
    port = httpx2.URL((await serve()).url).port
    with pytest.raises(InputError, match="--port"):
        async with listen(None, "127.0.0.1", port):
            pass
    with pytest.raises(InputError, match="name="):
        Service([Agent("One.", name="twin"), Agent("Two.", name="twin")])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
async def test_the_command_loads_answers_and_stops_cleanly_on_sigterm(quick_twin, empty_home):
    arguments = ["serve", "shop", "npc", "--model", str(quick_twin), "--port", "0", "--lazy-speech"]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "boltvoice", *arguments, "--api-key", "secret", stderr=asyncio.subprocess.PIPE
    )
    try:
        url = re.search(r"http://\S+", (await process.stderr.readline()).decode())[0]
        async with httpx2.AsyncClient(
            base_url=url, headers={"Authorization": "Bearer secret"}, timeout=60
        ) as http:
            assert (await http.get("/health")).json() == {"status": "loading"}
            while not (line := await process.stderr.readline()).startswith(b"ready"):
                assert line
            children = psutil.Process(process.pid).children(recursive=True)
            await http.put("/v1/conversations/a")
            never_ending = {"type": "array", "items": {"type": "boolean"}, "minItems": 500, "maxItems": 500}
            shape = {"type": "json_schema", "json_schema": {"schema": never_ending}}
            async with (
                http.stream("GET", "/v1/conversations/a/events") as events,
                http.stream("POST", COMPLETIONS, json=chat(stream=True, response_format=shape)) as reply,
            ):
                process.send_signal(signal.SIGTERM)
                await events.aread()
                last = (await reply.aread()).decode().split("data: ")[-1].strip()
        assert last == "[DONE]" or json.loads(last)["error"]["code"] == "stopping"
        assert await process.wait() == 0
        assert await process.stderr.read() == b""
        assert children and not any(child.is_running() for child in children)
    finally:
        if process.returncode is None:
            process.kill()


async def test_an_engine_that_charges_by_the_token_is_not_asked_to_speculate(serve, scripted):
    scripted.metered = True
    service = (await serve()).service
    assert core_of(service.model.conversation(service.default_agent)).speculate("Hello") is None
