import asyncio
import socket
import types

import pytest

import boltvoice
from boltvoice import Agent, ContextOverflowError, EngineError, InputError
from boltvoice.agent.conversation import core_of
from boltvoice.engine.remote import connection
from tests.chat_server import Answer, refused, streamed


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds waited between tries, which here take no time."""
    waited = []

    async def sleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr(connection, "asyncio", types.SimpleNamespace(sleep=sleep, timeout=asyncio.timeout))
    return waited


async def ask(server, *tools, model=None):
    async with boltvoice.load(model, base_url=server.url) as loaded:
        return await loaded.conversation(Agent("Be brief.", tools=tools)).send("Hi")


def fragment(index=0, id=None, **function):
    return {"tool_calls": [{"index": index, "id": id, "function": function}]}


def as_ollama(server, context):
    server.routes = {
        "/v1/models": {"data": [{"id": "nemotron-3.5-bolt:e4b"}, {"id": "nemotron-3.5-bolt:latest"}]},
        "/api/tags": {"models": []},
        "/api/ps": {"models": [{"name": "nemotron-3.5-bolt:e4b", "context_length": context}]},
    }


@pytest.fixture
def dimmed():
    return []


@pytest.fixture
def dim(dimmed):
    def dim(room: str) -> str:
        dimmed.append(room)
        return "dimmed"

    return dim


@pytest.mark.parametrize(
    "deltas",
    [
        [
            fragment(0, "a", name="dim"),
            fragment(1, "b", name="dim", arguments='{"room": "hall"}'),
            fragment(0, arguments='{"room":'),
            fragment(0, arguments=' "den"}'),
        ],
        [
            fragment(0, "a", name="dim", arguments='{"room": "den"}'),
            fragment(0, "b", name="dim", arguments={"room": "hall"}),
        ],
    ],
    ids=["fragments by index", "whole calls, all numbered 0"],
)
async def test_calls_are_put_together_and_answered(chat_server, dim, dimmed, deltas):
    chat_server.answers += [streamed(*deltas, finish="tool_calls"), streamed({"content": "Both\u2028done."})]
    assert (await ask(chat_server, dim)).reply == "Both\u2028done."
    assert sorted(dimmed) == ["den", "hall"]
    called, *results = chat_server.requests[-1]["messages"][-3:]
    assert [result["tool_call_id"] for result in results] == [made["id"] for made in called["tool_calls"]]


async def test_call_that_is_cut_short_never_runs(chat_server, dim, dimmed):
    chat_server.answers.append(streamed(fragment(name="dim", arguments='{"room": "d'), finish="length"))
    assert (await ask(chat_server, dim)).reply == "Fine." and not dimmed


async def test_thought_is_not_part_of_the_reply(chat_server):
    chat_server.answers.append(streamed({"reasoning": "CURRENT STATE says"}, {"content": "\n\nHello."}))
    assert (await ask(chat_server)).reply == "Hello."


async def test_server_that_is_down_says_so():
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        with pytest.raises(EngineError, match="is down"):
            await ask(types.SimpleNamespace(url=f"127.0.0.1:{nobody.getsockname()[1]}"))


async def test_slow_server_says_so_and_is_not_asked_twice(chat_server, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_STALL_SECONDS", "1")
    chat_server.answers.append(streamed(finish=None, hangs=True))
    with pytest.raises(EngineError, match="too slow"):
        await ask(chat_server)
    assert len(chat_server.requests) == 1


@pytest.mark.parametrize("status", [400, 401])
async def test_key_is_sent_and_never_repeated_in_a_message(chat_server, monkeypatch, status):
    monkeypatch.setenv("BOLTVOICE_REMOTE_API_KEY", "sesame")
    chat_server.answers.append(refused(status, "Wrong key sesame"))
    with pytest.raises(
        EngineError, match="unauthorised.*REMOTE_API_KEY" if status == 401 else "400"
    ) as error:
        await ask(chat_server)
    assert chat_server.keys == {"Bearer sesame"} and "sesame" not in str(error.value)
    assert len(chat_server.requests) == 1


async def test_retry_after_is_honoured(chat_server, pauses):
    chat_server.answers += [refused(429, Retry_After="7"), refused(503)]
    assert (await ask(chat_server)).reply == "Fine."
    assert pauses == [7, 1.5]


@pytest.mark.parametrize(("wait", "tries"), [("1", 3), ("3600", 1)])
async def test_retries_are_bounded(chat_server, wait, tries):
    chat_server.answers += [refused(429, Retry_After=wait)] * 5
    with pytest.raises(EngineError, match=f"rate-limited.*{wait} s"):
        await ask(chat_server)
    assert len(chat_server.requests) == tries


async def test_cut_in_mid_stream_says_so_and_runs_nothing(chat_server, dim, dimmed):
    whole_call = fragment(name="dim", arguments='{"room": "den"}')
    chat_server.answers.append(streamed({"content": "One moment"}, whole_call, finish=None))
    with pytest.raises(EngineError, match="cut off"):
        await ask(chat_server, dim)
    assert (len(chat_server.requests), dimmed) == (1, [])


async def test_cut_before_any_output_is_tried_again_and_the_call_runs_once(chat_server, dim, dimmed):
    whole_call = fragment(name="dim", arguments='{"room": "den"}')
    chat_server.answers += [streamed(whole_call, finish=None), streamed(whole_call)]
    await ask(chat_server, dim)
    assert dimmed == ["den"]


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Answer(b"<html>", headers={"Content-Type": "text/html"}), EngineError, "not a chat completion"),
        (Answer(b'data: {"choices": [7]}\n\n'), EngineError, "not a chat completion"),
        (Answer(b'data: {"error": {"message": "out of memory"}}\n\n'), EngineError, "out of memory"),
        (refused(307, Location="/v1/chat/completions"), EngineError, "redirects"),
        (refused(400, "exceeds the maximum context length"), ContextOverflowError, "--context"),
    ],
)
async def test_other_failures_are_named(chat_server, answer, kind, words):
    chat_server.answers.append(answer)
    with pytest.raises(kind, match=words):
        await ask(chat_server)


async def test_vllm_is_recognised_with_its_context(chat_server):
    chat_server.routes["/v1/models"] = {"data": [{"id": "m", "owned_by": "vllm", "max_model_len": 2048}]}
    async with boltvoice.load(base_url=chat_server.url) as model:
        assert (model.name, model.engine.served.kind.name, model.engine.context) == ("m", "vllm", 2048)
    with pytest.raises(InputError, match="2,048"):
        await boltvoice.load(base_url=chat_server.url, context=4096).__aenter__()


@pytest.mark.parametrize("context", [4096, 32768])
async def test_ollamas_short_context_is_warned_of_and_kept_to(chat_server, caplog, context):
    as_ollama(chat_server, context)
    async with boltvoice.load("bolt", base_url=chat_server.url) as model:
        assert (model.name, model.engine.context) == ("nemotron-3.5-bolt:e4b", min(context, 8192))
    assert ("OLLAMA_CONTEXT_LENGTH" in caplog.text) == (context == 4096) and "25 GB" not in caplog.text


async def test_ollamas_bare_tag_is_warned_of(chat_server, caplog):
    as_ollama(chat_server, 8192)
    await ask(chat_server, model="nemotron-3.5-bolt")
    assert "25 GB" in caplog.text


async def test_server_with_several_models_needs_a_name(chat_server):
    chat_server.routes["/v1/models"] = {"data": [{"id": "one"}, {"id": "two"}]}
    with pytest.raises(InputError, match="It has one, two"):
        await ask(chat_server)


async def test_nothing_is_asked_on_a_guess_where_it_may_cost_money(chat_server):
    async with boltvoice.load(base_url=chat_server.url) as model:
        conversation = model.conversation(Agent("Be brief."))
        assert core_of(conversation).speculate("Hi") is not None
        model.engine.metered = True
        assert core_of(conversation).speculate("Hi there") is None
