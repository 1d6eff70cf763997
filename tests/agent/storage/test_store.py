import asyncio
import contextlib
import json
import shutil
import sqlite3
import sys

import pytest

from boltvoice import Agent, BoltvoiceError, InputError, Model, ToolContext, ToolResult, ToolStarted, tool
from boltvoice.agent.conversation import core_of
from boltvoice.agent.storage.store import Store
from boltvoice.models.cache import prune, stored
from tests.data import ROOT
from tests.scripted import Scripted, call, until

FIRST_FORMAT = ROOT / "tests" / "fixtures" / "conversations-v1.sqlite3"


class Shop:
    """An agent whose bookings are counted, and finish when `calendar` is set."""

    def __init__(self, **options):
        self.booked = []
        self.calendar = asyncio.Event()
        self.on_start = lambda: None

        @tool(**options)
        async def book(day: str, context: ToolContext) -> str:
            self.on_start()
            self.booked.append(day)
            await self.calendar.wait()
            context.set_state(booking=day)
            return "Booked."

        self.agent = Agent("You take bookings.", tools=[book], name="shop", promote_after=60)


@pytest.fixture(autouse=True)
async def store(twin_engine, empty_home):
    with contextlib.closing(Store()) as opened:
        yield opened


@pytest.fixture
def power_cut(store, tmp_path, monkeypatch):
    """Go on in a new home, with the store's files as they are this instant."""

    def cut():
        home = tmp_path / f"after-{len(list(tmp_path.iterdir()))}"
        copy(Store().path, home / "conversations")
        monkeypatch.setenv("BOLTVOICE_HOME", str(home))

    def copy(file, folder):
        folder.mkdir(parents=True)
        for part in (file, file.with_name(f"{file.name}-wal")):
            shutil.copy(part, folder)
        (folder / "locks").mkdir()
        for log in file.parent.glob("locks/*.json"):
            shutil.copy(log, folder / "locks")

    return cut


def said(store, name="ada"):
    return [[message["content"] for message in line["messages"][1:]] for line in store.export([name])]


def install(store, data):
    store.path.parent.mkdir(parents=True)
    store.path.write_bytes(data)


async def test_nothing_is_stored_without_a_name(scripted_model, store):
    await scripted_model.conversation(Shop().agent).send("Hello")
    assert store.summaries() == [] and not store.path.parent.exists()


async def test_acknowledged_turn_survives_and_continues(scripted, scripted_model, power_cut):
    shop = Shop()
    shop.calendar.set()
    first = scripted_model.conversation(shop.agent, name="ada")
    scripted.say(call("book", day="Monday"), "Booked for Monday.")
    await first.send("Book Monday, s'il vous plaît")
    power_cut()
    second = scripted_model.conversation(shop.agent, name="ada")
    assert second.messages == first.messages and "booking: Monday" in second.messages[-2].content
    await second.send("Thanks")
    assert [message.content for message in second.messages[len(first.messages) :]] == ["Thanks", "Fine."]


@pytest.mark.parametrize("background", [False, True])
async def test_call_cut_by_a_crash_is_unknown_and_not_run_again(
    scripted, scripted_model, power_cut, background
):
    before, after = Shop(background=background), Shop(background=background)
    before.on_start = power_cut
    first = scripted_model.conversation(before.agent, name="ada")
    scripted.say(call("book", day="Monday"))
    first.send("Book Monday")
    await until(first.events(), ToolStarted)
    await first.aclose()

    second = scripted_model.conversation(after.agent, name="ada")
    reported = await anext(second.events())
    assert (reported.status, reported.call.arguments) == ("unknown", {"day": "Monday"})
    scripted.say(call("book", day="Monday"))
    assert (await second.send("Book Monday")).calls[0].status == "repeated"
    assert '"task_id":"task_1","tool":"book","status":"outcome unknown"' in str(second.messages)

    power_cut()
    third = scripted_model.conversation(after.agent, name="ada")
    await third.send("Hello")
    scripted.say(call("book", day="Monday"))
    [held] = (await third.send("Book Monday")).calls
    assert (held.status, held.result["task_id"], after.booked) == ("held", "task_2", [])
    after.calendar.set()
    await third.send("Yes")
    await third.settled()
    assert after.booked == ["Monday"]


async def test_finished_call_whose_reply_was_lost_is_not_made_again(scripted, scripted_model, power_cut):
    shop = Shop()
    shop.calendar.set()
    first = scripted_model.conversation(shop.agent, name="ada")
    scripted.say(call("book", day="Monday"))
    first.send("Book Monday")
    await until(first.events(), ToolResult)
    power_cut()
    await first.aclose()
    scripted.say(call("book", day="Monday"))
    [again] = (await scripted_model.conversation(shop.agent, name="ada").send("Book Monday")).calls
    assert (again.status, again.result, shop.booked) == ("repeated", "Booked.", ["Monday"])


async def test_closing_on_a_running_call_leaves_it_unknown(scripted, scripted_model):
    shop = Shop(background=True)
    async with contextlib.aclosing(scripted_model.conversation(shop.agent, name="ada")) as first:
        scripted.say(call("book", day="Monday"))
        await first.send("Book Monday")
    assert (await anext(scripted_model.conversation(shop.agent, name="ada").events())).status == "unknown"


async def test_held_call_is_known_not_to_have_run(scripted, scripted_model, power_cut):
    shop = Shop(confirm=True)
    scripted.say(call("book", day="Monday"))
    await scripted_model.conversation(shop.agent, name="ada").send("Book Monday")
    power_cut()
    second = scripted_model.conversation(shop.agent, name="ada")
    await second.send("Yes")
    assert "was not done" in second.messages[-3].content and not shop.booked


async def test_barge_in_and_reset_are_stored_and_destroy_nothing(scripted, scripted_model, store):
    conversation = scripted_model.conversation(Shop().agent, name="ada")
    scripted.say("One two three.")
    await conversation.send("Count")
    conversation.interrupt("One")
    assert said(store) == [["Count", "One"]]
    conversation.reset()
    await conversation.aclose()
    await (second := scripted_model.conversation(Shop().agent, name="ada")).send("Hello")
    assert len(second.messages) == 2 and said(store) == [["Count", "One"], ["Hello", "Fine."]]


async def test_cut_of_an_earlier_reply_is_stored(scripted, scripted_model, store):
    conversation = scripted_model.conversation(Shop().agent, name="ada")
    scripted.say("One two three.", "Four.")
    conversation.send("Count")
    await conversation.send("More")
    conversation.interrupt("One")
    assert said(store) == [["Count", "One", "More"]]


async def test_transcript_stays_whole_when_the_window_trims(twin_engine, store):
    engine = Scripted(twin_engine)
    engine.context = 500
    texts = [f"{number} {'and so on ' * 6}".strip() for number in range(16)]
    for some in (texts[:12], texts[12:]):
        async with contextlib.aclosing(Model(engine, 20).conversation(Agent(""), name="ada")) as conversation:
            assert len(conversation.messages) < 24
            for text in some:
                await conversation.send(text)
    assert said(store)[0][::2] == texts


async def test_name_is_open_in_one_place_at_a_time(scripted_model, store):
    await scripted_model.conversation(Shop().agent, name="../Zoé").send("Hello")
    with pytest.raises(InputError, match="already open"):
        scripted_model.conversation(Shop().agent, name="../Zoe\u0301")
    with pytest.raises(InputError, match="already open"):
        store.delete(["../Zoé"])


async def test_locked_store_is_reported_once_and_caught_up(scripted_model, store, caplog):
    conversation = scripted_model.conversation(Shop().agent, name="ada")
    await conversation.send("One")
    with contextlib.closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        await conversation.send("Two")
        conversation.reset()
        await conversation.send("Three")
    assert caplog.text.count("locked by another program") == 1
    await conversation.send("Four")
    assert [visit[::2] for visit in said(store)] == [["One", "Two"], ["Three", "Four"]]


async def test_call_made_while_the_store_was_locked_is_not_run_again_after_a_crash(
    scripted, scripted_model, store, power_cut
):
    before, after = Shop(background=True), Shop()
    first = scripted_model.conversation(before.agent, name="ada")
    await first.send("Hello")
    with contextlib.closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        scripted.say(call("book", day="Monday"))
        await first.send("Book Monday")
        power_cut()
    await first.aclose()
    assert before.booked == ["Monday"] and not store.call_log("ada").read()

    second = scripted_model.conversation(after.agent, name="ada")
    assert (await anext(second.events())).status == "unknown"
    scripted.say(call("book", day="Monday"))
    assert ((await second.send("Book Monday")).calls[0].status, after.booked) == ("repeated", [])


async def test_full_disk_is_reported_and_caught_up(scripted_model, store, caplog):
    conversation = scripted_model.conversation(Shop().agent, name="ada")
    await conversation.send("One")
    database = core_of(conversation)._recorder._store._database
    database.execute("PRAGMA max_page_count = 1")  # SQLite then fails just as on a full disk.
    assert (await conversation.send("word " * 1000)).reply == "Fine."
    assert "disk is full" in caplog.text and len(said(store)[0]) == 2
    database.execute("PRAGMA max_page_count = 1000")
    await conversation.aclose()
    assert len(said(store)[0]) == 4


async def test_first_format_opens(scripted_model, store):
    install(store, FIRST_FORMAT.read_bytes())
    conversation = scripted_model.conversation(Shop().agent, name="ada")
    assert (await anext(conversation.events())).call.arguments == {"day": "Friday"}
    assert conversation.messages[0].content == "Book Monday, s'il vous plaît"
    await conversation.send("Hello")
    earlier, latest = said(store)
    assert earlier == ["Count", "One"] and latest[-2:] == ["Hello", "Fine."]
    assert "outcome unknown" in latest[-3]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: data[:60] + (2).to_bytes(4) + data[64:], "newer boltvoice"),
        (lambda data: data[:68] + bytes(4) + data[72:], "not a store"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:4096] + b"\xff" * 4096 + data[8192:], "damaged"),
        (lambda data: data.replace(b'"first_turn"', b"\0" * 12), "damaged"),
        (lambda data: b"Dear diary", "not a store"),
        (lambda data: b"x", "not a store"),
    ],
    ids=["newer", "another program's", "cut short", "a bad page", "a bad row", "text", "one byte"],
)
async def test_file_that_is_not_for_us_is_refused_and_left_untouched(scripted_model, store, spoil, complaint):
    install(store, data := spoil(FIRST_FORMAT.read_bytes()))
    for _ in range(2):  # A refusal does not keep the name.
        with pytest.raises(BoltvoiceError, match=complaint):
            scripted_model.conversation(Shop().agent, name="ada")
    assert store.path.read_bytes() == data


async def test_files_are_private_and_outside_the_cache(scripted_model, store):
    await scripted_model.conversation(Shop().agent, name="ada").send("Hello")
    assert not stored() and not prune() and said(store)
    if sys.platform != "win32":
        files = [store.path.parent, *store.path.parent.glob("conversations.*")]
        assert [file.stat().st_mode & 0o077 for file in files] == [0] * 4


def test_deleted_text_is_gone_from_the_disk(store):
    install(store, FIRST_FORMAT.read_bytes())
    with pytest.raises(InputError, match="No conversation called 'bob'"):
        store.delete(["ada", "bob"])
    assert "Monday" in json.dumps(said(store))
    store.delete(["ada"])
    assert not any(b"Monday" in file.read_bytes() for file in store.path.parent.glob("conversations.*"))
