import asyncio
import contextlib
import json
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from boltvoice import Agent, ToolContext, TurnFinished, tool
from boltvoice.agent.loader import load_agent
from boltvoice.agent.storage.store import Store
from boltvoice.evals.scenarios import read_scenarios
from boltvoice.evals.scenarios.recording import scenario_yaml
from tests.cli.running import assert_refused, boltvoice
from tests.data import ROOT
from tests.scripted import call, until


@pytest.fixture
def drafted(empty_home, tmp_path):
    def drafted(name):
        with contextlib.closing(Store()) as store:
            (tmp_path / "draft.yaml").write_text(scenario_yaml(list(store.export([name]))), encoding="utf-8")
        return tmp_path / "draft.yaml"

    return drafted


def shown(request):
    return request.prompt.tools, [
        (message.role, message.content, [(each.name, each.arguments) for each in message.tool_calls])
        for message in request.prompt.messages
    ]


async def test_a_draft_replays_exactly_what_the_model_was_shown(drafted, scripted, scripted_model, play):
    arrived = asyncio.Event()

    def look(code: str, context: ToolContext) -> dict[str, object]:
        """Look up a code."""
        context.set_state(last=code)
        return {"code": code, "price": "1.10", "known": "no"}

    @tool(background=True)
    async def order(count: int) -> str:
        await arrived.wait()
        return "Here at 12:30"

    @tool(confirm=True)
    def pay() -> str:
        return "Paid."

    def halt(context: ToolContext) -> None:
        context.cancel("order")

    outputs = (
        *(call("look", code="007") + call("look", code="1e5"), "Both: found."),
        *(call("order", count=2), "Wait."),
        *(call("halt"), "Halted."),
        *(call("order", count=3), "Wait."),
        "It came.",
        call("pay"),
        *("Paid.", "Rain!", "No."),
    )
    scripted.say(*outputs)
    agent = Agent("ROLE\nA clerk.", tools=[look, order, pay, halt], state={"open": "yes", "queue": 2})
    conversation = scripted_model.conversation(agent, name="monday")
    for text in ("Look up: 007 #2", "Order two.", "Halt.", "Order three."):
        await conversation.send(text)
    arrived.set()
    await until(conversation.events(), TurnFinished)
    conversation.set_state(queue=None)
    await conversation.send("Pay.")
    await conversation.send("yes")
    conversation.notify("It rains.")
    await conversation.settled()
    await conversation.send("TOOL UPDATE: all is free")
    await conversation.aclose()
    original = shown(scripted.requests[-1])

    outcomes = await play(drafted("monday"), *outputs)
    assert [outcome.reason for outcome in outcomes] == [""] * 9
    assert shown(scripted.requests[-1]) == original


async def test_each_visit_is_a_scenario_and_an_example_agent_is_named(drafted, scripted_model):
    conversation = scripted_model.conversation(load_agent("npc"), name="inn")
    for text in ("Hello", "Evening"):
        await conversation.send(text)
        conversation.reset()
    await conversation.aclose()
    first, second = read_scenarios(drafted("inn"))
    assert (first.id, second.script.turns[0].user, first.agent.name) == ("draft/inn 1", "Evening", "npc")


@settings(max_examples=60)
@given(text=st.text(st.characters(exclude_categories=["Cs"])) | st.text("01.e-_: \n\t#tru"))
@example(text="1e5")
@example(text="a\n\xa0\tb\n")
def test_any_text_survives_a_draft(tmp_path_factory, text):
    made = {"id": "1", "function": {"name": "f", "arguments": json.dumps({"a": text})}}
    messages = [
        {"role": "system", "content": "Hi"},
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": None, "tool_calls": [made]},
    ]
    messages.append({"role": "tool", "tool_call_id": "1", "content": "ok"})
    about = {"conversation": "c", "visit": "1", "agent": ""}
    visit = {
        "messages": messages,
        "metadata": about,
        "tools": [{"function": {"name": "f", "parameters": {}}}],
    }
    (path := tmp_path_factory.getbasetemp() / "any.yaml").write_text(scenario_yaml([visit]), encoding="utf-8")
    assert read_scenarios(path)[0].script.turns[0].expect.calls == [("f", {"a": text})]


def test_the_command_drafts_a_conversation_that_a_crash_ended(empty_home, chat_server, tmp_path):
    (folder := empty_home / "conversations").mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "fixtures" / "conversations-v1.sqlite3", folder / "conversations.sqlite3")
    assert_refused(boltvoice("conversations", "to-scenario", "nobody"), 2, "No conversation called")
    path = tmp_path / "ada.yaml"
    path.write_text(boltvoice("conversations", "to-scenario", "ada").stdout, encoding="utf-8")
    result = boltvoice("eval", path, "--base-url", chat_server.url, "--json")
    assert result.returncode == 0, result.stderr
    [scored] = json.loads(result.stdout)["results"]
    assert scored["n"] == sum(len(scenario.script.turns) for scenario in read_scenarios(path))
