"""The web page loses nothing in silence, and shows the next customer nothing of the last."""

# ruff: noqa: F811

import asyncio
import dataclasses

import pytest
from playwright.async_api import expect

from boltvoice import Agent, ToolContext, tool
from boltvoice.examples import home
from tests.scripted import call
from tests.server.browser import browser, reconnected, visit, write  # noqa: F401
from tests.server.clients import eventually
from tests.server.realtime.caller import STORY, history

SMITH = Agent("You are a smith.", name="smith")


class Shop:
    """Its booking runs until `booked` is set, and its door opens only with approval."""

    def __init__(self):
        self.booked, self.unlocked = asyncio.Event(), 0

        @tool(background=True)
        async def book() -> str:
            """Book a repair."""
            await self.booked.wait()
            return "booked"

        @tool(confirm=True)
        def unlock(context: ToolContext) -> str:
            """Unlock the door."""
            self.unlocked += 1
            context.set_state(door="open")
            return "done"

        self.agent = Agent("Shop.", name="shop", tools=[book, unlock], state={"door": "shut"})


@pytest.fixture
def shop():
    return Shop()


def box(page):
    return page.get_by_label("Message", exact=True)


async def ask(page, scripted, text, *outputs):
    scripted.say(*outputs)
    await write(page, text)
    await expect(page.locator(".assistant").last).to_contain_text(
        outputs[-1] if "<" not in outputs[-1] else "?"
    )
    await expect(page.locator("#status")).to_have_text("Press to talk")


def told(scripted):
    return "\n".join(text for _, text in history(scripted.requests[-1]))


async def test_reload_warns_brings_the_conversation_back_and_says_what_was_lost(serve, visit, scripted, shop):
    page = await visit(await serve(shop.agent))
    await ask(page, scripted, "Book Ann in.", call("book"), "Wait.")
    await box(page).fill("And also")
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept())[1])
    await page.reload()

    await expect(page.locator(".message")).to_have_text(["Book Ann in.", "Wait."])
    await expect(page.locator(".note")).to_contain_text("“Book” may or may not have been done")
    await expect(box(page)).to_have_value("And also")
    await reconnected(page, 1)
    await ask(page, scripted, "Well?", "Sorry.")
    assert warnings == ["beforeunload"] and "Book Ann in." in told(scripted)
    await page.get_by_role("button", name="Start over").click()
    assert await page.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize("how", ["start over", "after a turn", "with no turn"])
async def test_a_reset_takes_unsent_text_too(serve, visit, scripted, how):
    page = await visit(await serve(Agent("Shop.", reset_after=None if how == "start over" else 1.5)))
    if how == "after a turn":
        await ask(page, scripted, "Hello.", "Hi.")
    await box(page).press_sequentially("555 0199")
    if how == "start over":
        await page.get_by_role("button", name="Start over").click()
    await expect(box(page)).to_have_value("")
    await expect(page.locator(".message")).to_have_count(0)
    await box(page).press("Control+z")
    assert await box(page).input_value() == ""


@pytest.mark.parametrize("comes_back", [True, False])
async def test_the_reset_comes_though_the_server_was_stopped(serve, visit, scripted, comes_back):
    agent = Agent("Shop.", reset_after=3)
    page = await visit(server := await serve(agent))
    await ask(page, scripted, "I am Ann.", "Hi.")
    await server.stop()
    if comes_back:
        await serve(agent, port=server.port)
    await expect(page.locator(".message")).to_have_count(0)
    if comes_back:
        await reconnected(page)
        await ask(page, scripted, "Who am I?", "No idea.")
        assert "Ann" not in told(scripted)


@pytest.mark.parametrize("moment", ["before the reply", "in the reply"])
@pytest.mark.parametrize("end", ["stop", "drop"])
async def test_a_turn_that_is_cut_short_says_so(serve, visit, scripted, moment, end):
    async def never(request):
        scripted.requests.append(request)
        yield await asyncio.Future()

    page = await visit(server := await serve())
    scripted.say(STORY)
    if moment == "before the reply":
        scripted.generate = never
    await write(page, "Tell me a story.")
    await eventually(lambda: scripted.requests)
    if moment == "in the reply":
        await expect(page.locator(".assistant")).to_contain_text("Once")
    await (server.stop() if end == "stop" else page.evaluate("spy.sockets[0].close()"))

    await expect(page.locator(".note")).to_contain_text("please ask again")
    await expect(page.locator(".assistant.cut")).to_have_count(int(moment == "in the reply"))


async def test_the_agent_menu_asks_before_it_drops_a_booking(serve, visit, scripted, shop):
    page = await visit(await serve(shop.agent, SMITH))
    await ask(page, scripted, "Book me in.", call("book"), "Wait.")
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss())[1])
    await page.get_by_label("Agent").press("ArrowDown")
    await eventually(lambda: questions)
    assert "cancels what is in progress" in questions[0]
    await expect(page.get_by_label("Agent")).to_have_value("shop")

    await page.locator(".call summary").focus()
    shop.booked.set()
    await expect(page.locator(".call summary")).to_contain_text("done")
    await expect(page.locator(".call summary")).to_be_focused()

    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_label("Agent").press("ArrowDown")
    await expect(page.locator("#title")).to_have_text("Smith")
    await expect(page.locator(".message")).to_have_count(0)


async def test_a_tools_state_survives_a_reconnect_and_not_a_reset(serve, visit, scripted, shop):
    page = await visit(await serve(shop.agent))
    await ask(page, scripted, "Let me in.", call("unlock"))
    scripted.say("Open.")
    await page.get_by_role("button", name="Approve").dblclick()
    await expect(page.locator(".assistant").last).to_have_text("Open.")
    assert shop.unlocked == 1 and await page.locator("#notice").is_hidden()

    await page.evaluate("spy.sockets[0].close()")
    await reconnected(page)
    await ask(page, scripted, "Is it open?", "Yes.")
    assert "door: open" in told(scripted) and "door: shut" not in told(scripted)
    await page.get_by_role("button", name="Start over").click()
    await page.evaluate("spy.sockets[1].close()")
    await reconnected(page, 3)
    await ask(page, scripted, "Is it open?", "No.")
    assert "door: open" not in told(scripted)


async def test_the_examples_house_outlasts_every_conversation(serve, visit, scripted, monkeypatch):
    monkeypatch.setitem(home.HOUSE, "front door", "locked")
    page = await visit(server := await serve(home.agent))
    await ask(page, scripted, "Let me in.", call("unlock_front_door"))
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator(".assistant").last).to_have_text("The front door is unlocked.")
    await page.get_by_role("button", name="Start over").click()
    for tab in (page, await visit(server)):
        await ask(tab, scripted, "Is it locked?", "No.")
        assert "front door: unlocked" in told(scripted) and "front door: locked" not in told(scripted)


@pytest.mark.parametrize("end", ["stop", "drop"])
async def test_a_call_that_was_never_approved_was_not_done(serve, visit, scripted, shop, end):
    page = await visit(server := await serve(shop.agent))
    await ask(page, scripted, "Let me in.", call("unlock"))
    await (server.stop() if end == "stop" else page.evaluate("spy.sockets[0].close()"))
    await expect(page.locator(".call pre")).to_contain_text("was not done")
    await expect(page.locator("#tasks li")).to_have_count(0)


async def test_the_agent_answers_a_decline(serve, visit, scripted, shop):
    page = await visit(await serve(shop.agent))
    await ask(page, scripted, "Let me in.", call("unlock"))
    scripted.say("It stays shut.")
    await page.get_by_role("button", name="Decline").click()
    await expect(page.locator(".assistant").last).to_have_text("It stays shut.")
    assert "not approved" in told(scripted) and not shop.unlocked


@pytest.mark.parametrize("most_bytes", ["8000000", "50000"])
async def test_a_message_that_is_too_long_stays_in_the_box(serve, visit, scripted, monkeypatch, most_bytes):
    monkeypatch.setenv("BOLTVOICE_MAX_REQUEST_BYTES", most_bytes)
    page, text = await visit(await serve()), " ".join(["word"] * 12_000)
    await write(page, text)
    await expect(page.locator("#notice")).to_contain_text("That message is too long. Please shorten it")
    assert await box(page).input_value() == text
    assert not await page.locator(".message").count() and not scripted.requests


async def test_the_key_dialog_says_that_the_server_is_down(serve, visit):
    page = await visit(server := await serve(api_key="secret"), ready=False)
    await page.get_by_label("API key").fill("secret")
    await server.stop()
    await page.get_by_role("button", name="Connect").click()
    await expect(page.locator("#unlock").get_by_text("The server cannot be reached")).to_be_visible()
    await serve(api_key="secret", port=server.port)
    await expect(page.locator("#status")).to_have_text("Press to talk")


async def test_a_mistyped_agent_is_pointed_out(serve, visit):
    page = await visit(await serve(dataclasses.replace(SMITH, name="shop"), SMITH), query="?agent=smiht")
    await expect(page.locator("#notice")).to_contain_text(
        "There is no agent called “smiht” here. This is Shop."
    )
