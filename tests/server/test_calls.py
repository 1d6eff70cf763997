"""What a deployment needs: stored conversations, and a caller and data for tools."""

import asyncio

import pytest
from websockets.exceptions import InvalidStatus

from boltvoice import Agent, ToolContext, tool
from tests.scripted import call
from tests.server.clients import eventually, server_events, through
from tests.server.realtime.caller import STORY, TEXT, hear_for, history
from tests.server.realtime.conftest import connect  # noqa: F401

PATH = "/v1/conversations/ada"


async def test_restart_loses_no_turn_and_repeats_no_call(serve, scripted, empty_home):
    ran = []

    @tool(background=True)
    async def book():
        ran.append("book")
        await asyncio.Event().wait()

    agent = Agent("Help.", name="desk", tools=[book], greeting="Hello.")
    server = await serve(agent, store=True)
    await server.http.put(PATH)
    scripted.say(call("book"), "On it.", call("book"), "I am not sure.")
    await server.http.post(f"{PATH}/messages", json={"text": "Book me in", "wait": True})
    await server.service.model.aclose()  # As abrupt as an end can be within one process.
    await server.stop()

    server = await serve(agent, store=True)
    assert (await server.http.put(PATH)).status_code == 201
    async with server.http.stream("GET", f"{PATH}/events?after=0") as stream:
        assert (await through(server_events(stream), "tool_result"))[0]["status"] == "unknown"
    await server.http.post(f"{PATH}/messages", json={"text": "Again", "wait": True})
    said = [message["content"] for message in (await server.http.get(PATH)).json()["messages"]]
    assert ran == ["book"] and said.count("Hello.") == 1 and {"Book me in", "On it."} <= set(said)


async def test_realtime_conversation_goes_on_by_name_only_if_it_is_stored(
    serve,
    connect,  # noqa: F811
    scripted,
    empty_home,
):
    named = {"extra_query": {"conversation": "ada"}}
    with pytest.raises(InvalidStatus, match="400"):
        await connect(connecting=named)
    for text in ("I am Ada.", "Who am I?"):
        server = await serve(store=True)
        caller = await connect(server=server, connecting=named, **TEXT)
        await caller.ask(text)
        await server.stop()
    assert history(scripted.requests[-1]) == [
        ("user", "I am Ada."),
        ("assistant", "Fine."),
        ("user", "Who am I?"),
    ]


async def test_caller_and_data_reach_the_tools_and_not_the_model(serve, connect, scripted):  # noqa: F811
    seen = []

    def look(context: ToolContext):
        seen.append((context.caller, context.data))

    server = await serve(Agent("Help.", name="desk", tools=[look]))
    scripted.say(call("look"), "Done.", call("look"), "Done.")
    await server.http.put(PATH, json={"caller": "+15550100", "data": {"token": "SECRET"}})
    await server.http.post(f"{PATH}/messages", json={"text": "Look", "wait": True})
    given = {
        "extra_query": {"caller": "+15550100"},
        "extra_headers": {"Boltvoice-Data": '{"token": "SECRET"}'},
    }
    await (await connect(server=server, connecting=given, **TEXT)).ask("Look")
    assert seen == [("+15550100", {"token": "SECRET"})] * 2
    assert "SECRET" not in str(scripted.requests) + (await server.http.get(PATH)).text
    with pytest.raises(InvalidStatus, match="400"):
        await connect(server=server, connecting={"extra_headers": {"Boltvoice-Data": "[1"}})


async def test_named_conversation_that_has_ended_can_be_begun_anew(serve, scripted):
    def hang_up(context: ToolContext):
        context.end()

    server = await serve(Agent("Help.", name="desk", tools=[hang_up]))
    await server.http.put(PATH)
    scripted.say(call("hang_up"), "Bye.")
    assert (await server.http.post(f"{PATH}/messages", json={"text": "Bye", "wait": True})).json()[
        "reply"
    ] == "Bye."
    assert (await server.http.get(f"{PATH}/events")).status_code == 204
    assert (await server.http.post(f"{PATH}/messages", json={"text": "Wait"})).status_code == 400
    assert (await server.http.put(PATH)).status_code == 201


async def test_greeting_is_the_response_to_a_first_request(connect, scripted, monkeypatch):  # noqa: F811
    monkeypatch.setattr("boltvoice.server.realtime.session._SETUP_SECONDS", 60)
    caller = await connect(Agent("Help.", name="desk", greeting="Hello."), **TEXT)
    assert (await caller.respond())["output"][0]["content"][0]["text"] == "Hello."
    assert (await caller.ask("Hi"))["output"][0]["content"][0]["text"] == "Fine." and len(
        scripted.requests
    ) == 1


@pytest.mark.parametrize("way", ["cancel", "truncate"])
async def test_queued_response_that_is_dropped_is_created_and_done(serve, connect, scripted, way):  # noqa: F811
    server = await serve()
    caller = await connect(server=server)
    scripted.say(STORY)
    await caller.write("A story")
    await caller.send("response.create")
    item_id = await hear_for(caller, 0.2)
    await eventually(lambda: not any(core.owes_response for core in server.service.model.cores))
    await caller.send("response.create", response={"metadata": {"which": "second"}})
    if way == "cancel":
        await caller.send("response.cancel")
    else:
        await caller.send("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=0)
    first, events = await caller.response(), await caller.until("response.done")
    created, done = (event["response"] for event in events[-2:])
    assert (first["status"], created["id"], done["metadata"]) == (
        "cancelled",
        done["id"],
        {"which": "second"},
    )
    assert done["status_details"] == {"type": "cancelled", "reason": "client_cancelled"}
