import contextlib

import psutil
import pytest

from benchmarks.crash import crash
from boltvoice import Agent, Model, ReplyText, TurnFinished
from boltvoice.engine.loading import start_engine
from tests.scripted import Scripted, call, until

# A stopped engine is noticed only by its silence.
faults = pytest.mark.parametrize("fault", ["kill", "suspend"])


@pytest.fixture(scope="module")
async def engine(quick_twin, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOLTVOICE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("BOLTVOICE_MAX_STALL_SECONDS", "2")
        started = await start_engine(str(quick_twin))
    async with contextlib.aclosing(started):
        yield started


@faults
async def test_engine_lost_between_tool_rounds_runs_no_tool_again(engine, fault):
    scripted, server, booked = Scripted(engine), psutil.Process(engine.server.pid), []

    def book(day: str) -> str:
        booked.append(day)
        getattr(server, fault)()
        return "Booked."

    scripted.say(call("book", day="Monday"), "You are booked.")
    async with contextlib.aclosing(Model(scripted)) as model:
        finished = await model.conversation(Agent("You take bookings.", tools=[book])).send("Monday")
    assert (finished.reply, booked, server.is_running()) == ("You are booked.", ["Monday"], False)
    assert scripted.usages[-1].cached > 0


@faults
async def test_engine_lost_in_mid_reply_says_nothing_twice(engine, fault):
    scripted, server = Scripted(engine), psutil.Process(engine.server.pid)
    scripted.say("Once upon a time" + " and so on" * 100)
    async with contextlib.aclosing(Model(scripted, 200)) as model:
        conversation = model.conversation(Agent("You tell stories."))
        events = conversation.events()
        conversation.send("A story")
        [*_, first] = await until(events, ReplyText)
        getattr(server, fault)()
        [*_, finished] = await until(events, TurnFinished)
    assert finished.error is None and not server.is_running()
    assert finished.reply.startswith(first.text) and finished.reply.count("Once upon") <= 1


@pytest.mark.slow
def test_kill_9_loses_no_turn_repeats_no_call_and_leaves_no_engine(quick_twin, empty_home):
    empty_home.mkdir()
    counts = crash(quick_twin, empty_home, points=4, seed=1)
    assert counts["acknowledged turns"] and counts["bookings"]
    assert (counts["turns lost"], counts["calls repeated"], counts["engines left"]) == (0, 0, 0)
