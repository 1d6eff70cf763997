"""Whatever a tool returns or raises, its call ends and the conversation goes on."""

import asyncio
import itertools
import json
import sqlite3
from collections import deque
from dataclasses import dataclass
from datetime import date
from types import MappingProxyType

import httpx2
import numpy as np
import pytest

from boltvoice import Agent, Model, Say, tool
from boltvoice.agent.tools import attempt
from boltvoice.agent.values import plain_data
from tests.agent.counter import said
from tests.scripted import call


@pytest.fixture
def outcome(scripted, scripted_model):
    async def run(function, **options):
        agent = Agent("Help.", tools=[tool(name="act", **options)(function)], promote_after=60)
        conversation = scripted_model.conversation(agent)
        scripted.say(call("act"))
        [result] = (await conversation.send("Go")).calls
        assert (await conversation.send("And?")).reply == "Fine."
        json.dumps([result.result, said(conversation)], ensure_ascii=False).encode()
        await conversation.aclose()
        return result

    return run


@dataclass
class Reading:
    level: object


def rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("SELECT 'Ada' AS name, 3 AS visits")


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ({"f\udc80": "file \udc80.txt"}, {"f\ufffd": "file \ufffd.txt"}),
        (Reading("\ud83d\ude00"), {"level": "😀"}),
        (
            [np.int64(3), np.False_, np.float32(0.5), np.float64("nan"), np.str_("a")],
            [3, False, 0.5, None, "a"],
        ),
        (Reading(np.eye(2, dtype=int)), {"level": [[1, 0], [0, 1]]}),
        ({np.int64(1): 1, date(2030, 1, 2): 2}, {"1": 1, "2030-01-02": 2}),
        (rows(), [{"name": "Ada", "visits": 3}]),
        (Reading(rows().fetchone()), {"level": {"name": "Ada", "visits": 3}}),
        (
            MappingProxyType({"a": deque([1]), "b": range(2), "c": {1: 2}.values()}),
            {"a": [1], "b": [0, 1], "c": [2]},
        ),
    ],
)
def test_value_becomes_json(value, data):
    assert json.dumps(plain_data(value)) == json.dumps(data)


def test_address_of_an_object_is_left_out_with_a_warning(caplog):
    assert plain_data([object()]) == ["<object object>"]
    assert "not JSON data" in caplog.text


class UnprintableError(Exception):
    def __str__(self):
        raise TypeError


@pytest.mark.parametrize("in_thread", [True, False])
@pytest.mark.parametrize(
    "error",
    [
        BaseException(),
        GeneratorExit(),
        KeyboardInterrupt(),
        asyncio.CancelledError(),
        BaseExceptionGroup("two", [SystemExit()]),
        UnprintableError(),
        OSError("file \udc80.txt"),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_any_exception_is_an_error_and_is_logged(outcome, caplog, error, in_thread):
    def plain():
        raise error

    async def on_loop():
        raise error

    assert (await outcome(plain if in_thread else on_loop)).status == "error"
    [record] = [record for record in caplog.records if record.levelname == "ERROR"]
    assert record.getMessage() == "The tool act failed." and record.exc_info[0] is type(error)
    caplog.clear()


def fetch():
    httpx2.Response(403, request=httpx2.Request("GET", "http://localhost/?api_key=SECRET")).raise_for_status()


@pytest.mark.parametrize("function", [fetch, lambda: int("SECRET"), lambda: date.fromisoformat("SECRET")])
async def test_unexpected_exception_is_detailed_in_the_log_alone(outcome, scripted, caplog, function):
    assert (await outcome(function)).result["error"].endswith("Error: The tool failed.")
    assert "SECRET" in caplog.text and "SECRET" not in str(scripted.requests)


async def test_tool_tells_the_model_why_by_raising(outcome):
    def find():
        raise ValueError("No such part")

    assert (await outcome(find)).result == {"error": "ValueError: No such part"}


async def test_odd_results_end_the_call(outcome):
    loop = []
    loop.append(loop)
    assert (await outcome(lambda: loop)).status == "error"
    assert (await outcome(lambda: 10**5000)).status == "error"
    assert (await outcome(lambda: itertools.count())).result.endswith("the rest was cut.]")
    assert (await outcome(lambda: Say("file \udc80", result="\udc80"))).status == "ok"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
async def test_tool_that_swallows_its_cancellation_is_timed_out_and_abandoned(outcome, caplog, monkeypatch):
    async def stubborn():
        tasks.append(asyncio.current_task())
        while True:
            try:
                await asyncio.sleep(60)
            except asyncio.CancelledError:
                continue

    tasks = []
    monkeypatch.setattr(attempt, "_CLEANUP_SECONDS", 0.05)
    assert (await outcome(stubborn, timeout=0.01)).status == "timeout"
    assert tasks[0].done() and "abandoned" in caplog.text and "ERROR" not in caplog.text


async def test_huge_result_is_cut_everywhere_and_the_recent_turns_stay(scripted, scripted_model):
    agent = Agent("Help.", tools=[tool(name="dump")(lambda: ["row"] * 3_000_000)], promote_after=60)
    conversation = scripted_model.conversation(agent)
    await conversation.send("I am Ada.")
    scripted.say(call("dump"))
    [result] = (await conversation.send("Dump it")).calls
    await conversation.send("Who am I?")
    shown = [message.content for message in scripted.requests[-1].prompt.messages]
    assert "I am Ada." in shown and result.result in shown and result.result.endswith("the rest was cut.]")


async def test_failed_turn_is_logged(scripted, caplog):
    def fail(request):
        raise KeyError("odd")

    scripted.otherwise = fail
    with pytest.raises(KeyError):
        await Model(scripted).conversation(Agent("Help.")).send("Hi")
    assert "A turn failed." in caplog.text and "Traceback" in caplog.text
