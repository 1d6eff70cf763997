"""What an operator relies on: the log, the metrics, readiness, draining and reloading."""

import asyncio
import contextlib
import io
import json
import logging
import re
import signal
import sys

import httpx2
import psutil
import pytest

from boltvoice import Agent, EngineError, InputError, Model, ModelUnavailableError, tool
from boltvoice.agent.loader import load_agent
from boltvoice.chat.output import Words
from boltvoice.engine.loading import reach_engine
from boltvoice.server import logs
from boltvoice.server.agent_files import AgentFiles
from boltvoice.server.speech_models import SpeechModels
from tests.chat_server import refused, streamed
from tests.scripted import call
from tests.server.clients import ENDLESS, chat, eventually

ANN = "/v1/conversations/ann"
COMPLETIONS = "/v1/chat/completions"


@pytest.fixture
def logged():
    """`logged()` is the records so far, as `--log-format json` writes them."""
    logger, stream = logging.getLogger("boltvoice"), io.StringIO()
    logger.addHandler(handler := logs.handler("json", stream))
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    logger.removeHandler(handler)


async def send(http, text="Hello", path=ANN):
    await http.put(path)
    return await http.post(f"{path}/messages", json={"text": text, "wait": True})


async def health_becomes(http, body):
    async with asyncio.timeout(60):
        while (health := await http.get("/health")).json() != body:
            await asyncio.sleep(0.1)
    assert health.status_code == (200 if body["status"] == "ready" else 503)


async def test_a_tool_is_counted_timed_and_logged_under_its_own_conversation(serve, scripted, logged):
    @tool
    def look_up() -> str:
        """Look it up."""
        logging.getLogger("boltvoice.test").warning("From a thread.")
        raise KeyError("gone")

    server = await serve(Agent("Shop.", name="shop", tools=[look_up]))
    for name in ("ann", "bob"):
        scripted.say(call("look_up"), "Sorry.")
        await send(server.http, path=f"/v1/conversations/{name}")
    scripted.say(call("made_up"), "Sorry.")
    await send(server.http)

    lines = [line for line in logged() if line["message"] == "From a thread."]
    assert [(line["agent"], line["conversation"]) for line in lines] == [("shop", "ann"), ("shop", "bob")]
    failures = [line for line in logged() if "KeyError: 'gone'" in line.get("traceback", "")]
    assert [(line["level"], line["conversation"]) for line in failures] == [
        ("ERROR", "ann"),
        ("ERROR", "bob"),
    ]
    value, labels = server.service.metrics.registry.get_sample_value, {"agent": "shop", "tool": "look_up"}
    assert value("boltvoice_tool_calls_total", labels | {"status": "error"}) == 2
    assert value("boltvoice_tool_seconds_count", labels) == 2
    assert value("boltvoice_turns_total", {"agent": "shop", "outcome": "ok"}) == 3
    assert "made_up" not in (await server.http.get("/metrics")).text


@pytest.mark.parametrize("error", [EngineError("It fell over."), ZeroDivisionError("It fell over.")])
async def test_a_failed_turn_is_logged_and_counted(serve, scripted, logged, error):
    async def failing(request):
        raise error
        yield

    scripted.generate = failing
    server = await serve()
    await send(server.http)
    await server.http.post(COMPLETIONS, json=chat(model="shop"))

    named, completion = [line for line in logged() if "turn failed" in line["message"]]
    assert "It fell over." in named.get("traceback", named["message"])
    assert (named["level"], named["agent"], named["conversation"]) == ("ERROR", "shop", "ann")
    assert ("traceback" in named) == isinstance(error, ZeroDivisionError)
    assert completion["conversation"].startswith("chat")
    labels = {"agent": "shop", "outcome": "failed"}
    assert server.service.metrics.registry.get_sample_value("boltvoice_turn_seconds_count", labels) == 2


async def test_a_clients_text_cannot_start_a_line_of_the_log():
    logs.set_subject("shop", "a\nb")
    record = logging.makeLogRecord({"msg": "one\r\ntwo", "levelname": "ERROR"})
    pattern = r'\d{4}-\d\d-\d\dT\S+ ERROR agent="shop" conversation="a\\nb" one\n    two'
    assert re.fullmatch(pattern, logs.handler("text").format(record))


async def test_health_names_a_remote_engine_that_is_down_or_failing(serve, chat_server):
    down = {"status": "unavailable", "failing": ["engine"]}
    async with contextlib.aclosing(Model(await reach_engine("bolt-e4b", chat_server.url))) as model:
        http = (await serve(model=model)).http
        await health_becomes(http, {"status": "ready"})
        assert not chat_server.requests

        chat_server.answers.extend([refused(500, Retry_After="0")] * 1000)
        assert (await send(http)).status_code == 502
        await health_becomes(http, down)
        chat_server.answers.clear()
        await health_becomes(http, {"status": "ready"})

        chat_server.shutdown()
        chat_server.socket.close()
        await health_becomes(http, down)


async def test_health_notices_and_revives_a_dead_llama_cpp(serve, scripted):
    http, first = (await serve()).http, scripted.server.pid
    psutil.Process(first).kill()
    async with asyncio.timeout(60):
        while (await http.get("/health")).status_code != 200 or scripted.server.pid == first:
            await asyncio.sleep(0.1)
    assert (await send(http)).json()["reply"] == "Fine."


async def test_health_names_a_voice_that_failed_until_it_loads(serve, monkeypatch):
    offline = True

    def load_voice(language, voice):
        if offline:
            raise ModelUnavailableError("No network.")

    monkeypatch.setattr("boltvoice.server.speech_models.load_voice", load_voice)
    monkeypatch.setattr("boltvoice.server.speech_models._RETRY_SECONDS", 0)
    server = await serve()
    server.service.speech = SpeechModels()
    assert (await server.http.post("/v1/audio/speech", json={"input": "Hi"})).status_code == 503
    await health_becomes(server.http, {"status": "unavailable", "failing": ["voice"]})
    offline = False
    await health_becomes(server.http, {"status": "ready"})


@pytest.mark.parametrize("finishes", [True, False])
async def test_draining_takes_no_new_work_and_finishes_or_names_each_call(serve, scripted, logged, finishes):
    booked = asyncio.Event()

    @tool(background=True)
    async def book() -> str:
        """Book a repair."""
        await booked.wait()
        return "booked"

    server = await serve(Agent("Shop.", name="shop", tools=[book]))
    http = server.http
    scripted.say(call("book"), "Wait.", "You are booked.")
    await send(http)
    draining = asyncio.create_task(server.service.drain(60 if finishes else 0.3))
    await health_becomes(http, {"status": "stopping"})
    for refusal in (
        await send(http),
        await http.put("/v1/conversations/new"),
        await http.post(f"{ANN}/notices", json={"text": "Rain."}),
        await http.post(COMPLETIONS, json=chat()),
    ):
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "stopping")
    if finishes:
        booked.set()
    await draining

    given_up = [(line["conversation"], "of book" in line["message"]) for line in logged()]
    assert given_up == ([] if finishes else [("ann", True)])
    last = (await http.get(ANN)).json()["messages"][-1]["content"]
    assert last == ("You are booked." if finishes else "Wait.")


async def test_draining_lets_a_reply_finish(serve, scripted, monkeypatch):
    monkeypatch.setattr("boltvoice.server.draining._REPLY_SECONDS", 60)
    server = await serve()

    async def only_once_stopping(request):
        await eventually(lambda: server.service.queue.closed)
        yield Words("Goodbye.")

    scripted.generate = only_once_stopping
    waiting = asyncio.create_task(send(server.http))
    await eventually(lambda: server.service.queue.taken)
    await server.service.drain(0)
    await server.stop()
    turn = (await waiting).json()
    assert (turn["reply"], turn["interrupted"]) == ("Goodbye.", False)


async def test_notices_wait_for_a_place_in_the_queue(serve, scripted, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_QUEUE", "3")
    scripted.otherwise = lambda request: ENDLESS
    server, paths = await serve(), [f"/v1/conversations/{number}" for number in range(40)]
    for path in paths:
        await server.http.put(path)
    posts = [server.http.post(f"{path}/notices", json={"text": "Rain."}) for path in paths]
    assert {response.status_code for response in await asyncio.gather(*posts)} <= {204, 429}
    await eventually(lambda: len(scripted.requests) >= 3)
    assert server.service.queue.taken == len(scripted.requests) == 3


async def test_a_state_or_a_notice_that_cannot_fit_is_refused_by_name(serve):
    http, long = (await serve()).http, "7 " * 15_500
    await http.put(ANN, json={"state": {"weather": "rain"}})
    for response, name in [
        (await http.patch(f"{ANN}/state", json={"diary": long}), "state.*'diary'"),
        (await http.put(ANN, json={"state": {"diary": long}}), "state.*'diary'"),
        (await http.put("/v1/conversations/new", json={"state": {"diary": long}}), "state.*'diary'"),
        (await http.post(f"{ANN}/notices", json={"text": long}), "notice"),
    ]:
        assert response.status_code == 400 and re.search(name, response.json()["error"]["message"])
    assert [one["name"] for one in (await http.get("/v1/conversations")).json()["data"]] == ["ann"]
    assert (await send(http)).json()["reply"] == "Fine."


def test_agent_files_follow_their_own_imports_and_survive_a_broken_edit(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    main, words = tmp_path / "clerk.py", tmp_path / "clerks_words.py"
    main.write_text("import boltvoice, clerks_words\nagent = boltvoice.Agent(clerks_words.ROLE)", "utf-8")
    words.write_text("ROLE = 'One.'", "utf-8")
    files = AgentFiles([str(main)], load_agent)
    assert files.load()[0].instructions == "One." and not files.changed

    words.write_text("ROLE = (", "utf-8")
    assert files.changed
    with pytest.raises(InputError, match="SyntaxError"):
        files.load()
    assert sys.modules["clerks_words"].ROLE == "One." and not files.changed

    words.write_text("ROLE = 'Two.'", "utf-8")
    assert files.changed and files.load()[0].instructions == "Two."


CLERK = """
import asyncio, boltvoice

@boltvoice.tool
async def book() -> str:
    "Book a repair."
    await asyncio.sleep(1)
    return "booked"

agent = boltvoice.Agent({!r}, tools=[book])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
async def test_the_command_reloads_and_drains(tmp_path, empty_home, chat_server):
    (file := tmp_path / "clerk.py").write_text(CLERK.format("First."), "utf-8")
    options = f"--base-url {chat_server.url} --port 0 --lazy-speech --reload --log-format json".split()
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "boltvoice", "serve", file, *options, stderr=asyncio.subprocess.PIPE
    )

    async def line_that_begins(start):
        while not (message := json.loads(await process.stderr.readline())["message"]).startswith(start):
            pass
        return message

    async def instructions(name):
        assert (await send(http, path=f"/v1/conversations/{name}")).status_code == 200
        return chat_server.requests[-1]["messages"][0]["content"].split()[0]

    try:
        url = (await line_that_begins("ready")).split()[1]
        async with httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
            assert await instructions("ann") == "First."
            file.write_text("agent = (", "utf-8")
            assert "SyntaxError" in await line_that_begins("Not reloaded")
            assert await instructions("bob") == "First."
            file.write_text(CLERK.format("Second."), "utf-8")
            await line_that_begins("Reloaded clerk")
            assert [await instructions(name) for name in ("ann", "cy")] == ["First.", "Second."]
            process.send_signal(signal.SIGHUP)
            await line_that_begins("Reloaded clerk")

            booking = {"tool_calls": [{"index": 0, "function": {"name": "book", "arguments": "{}"}}]}
            chat_server.answers.extend([streamed(booking), streamed({"content": "Booked."})])
            waiting = asyncio.create_task(send(http))
            await eventually(lambda: len(chat_server.answers) < 2)
            process.send_signal(signal.SIGTERM)
            turn = (await waiting).json()
        assert (turn["reply"], turn["calls"][0]["result"]) == ("Booked.", "booked")
        assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
