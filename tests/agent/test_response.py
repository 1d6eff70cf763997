import threading

import pydantic
import pytest

from boltvoice import (
    Agent,
    BoltvoiceError,
    ContextOverflowError,
    Reasoning,
    ReplyText,
    ToolContext,
    ToolStarted,
    TurnFinished,
    tool,
)
from tests.agent.counter import said
from tests.scripted import call, thought, until


async def test_events_tell_the_thought_the_call_and_the_reply_apart(scripted, counter):
    conversation = counter(thinking=True)
    events = conversation.events()
    scripted.say(thought("Look.") + "One moment." + call("stock", part="lid"), "Two.\n<channel|>We have two.")
    turn = await conversation.send("Any lids?")
    seen = await until(events, TurnFinished)
    assert (
        turn.reply == "One moment. We have two." == "".join(e.text for e in seen if isinstance(e, ReplyText))
    )
    assert "".join(e.text for e in seen if isinstance(e, Reasoning)).split() in (
        ["Look.", "Two."],
        ["Look.Two."],
    )
    assert [e.call.arguments for e in seen if isinstance(e, ToolStarted)] == [{"part": "lid"}]
    assert [(result.status, result.result) for result in turn.calls] == [("ok", {"count": 2})]


@pytest.mark.parametrize(
    ("output", "status", "told"),
    [
        (call("stock", part="bomb"), "error", "the shelf fell"),
        (call("stock", colour="red"), "invalid", "part: Field required"),
        ("<|tool_call>call:stock(colour='red')<tool_call|>", "invalid", "part: Field required"),
        (call("teleport"), "invalid", "no tool teleport"),
    ],
)
async def test_failed_call_goes_back_to_the_model(scripted, counter, output, status, told):
    scripted.say(output, "Sorry.")
    turn = await counter().send("Go")
    assert (turn.reply, turn.calls[0].status) == ("Sorry.", status)
    assert told in scripted.requests[-1].prompt.messages[-1].content


async def test_blocking_tool_runs_off_the_event_loop(scripted, counter):
    @tool
    def where():
        return threading.current_thread() is threading.main_thread()

    scripted.say(call("where"))
    assert (await counter(tools=[where]).send("Go")).calls[0].result is False


async def test_repeated_call_runs_once_and_ends_in_a_plain_answer(scripted, counter, world):
    scripted.say(call("stock", part="lid"), call("stock", part="lid"), "Two.")
    turn = await counter().send("Any lids?")
    assert (world.ran, [c.status for c in turn.calls], turn.reply) == (["lid"], ["ok", "repeated"], "Two.")
    assert scripted.requests[-1].calls == "none"


async def test_round_limit_ends_in_a_plain_answer(scripted, counter, world, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_TOOL_ROUNDS", "3")
    scripted.otherwise = lambda request: call("stock", part=f"p{len(scripted.requests)}")
    turn = await counter().send("Count everything")
    assert len(world.ran) == 3 and turn.reply.startswith("Sorry")


@pytest.mark.parametrize(
    "nothing", ["", thought("Hm."), "<|tool_call>call:stock{part:", "CURRENT STATE\nqueue: 3"]
)
async def test_empty_reply_never_reaches_the_user(scripted, counter, nothing):
    scripted.say(nothing, "Here.", nothing, "")
    conversation = counter(thinking=True, language="de")
    assert (await conversation.send("Hallo")).reply == "Here."
    assert (await conversation.send("Hallo")).reply.startswith("Entschuldigung")


@pytest.mark.parametrize("size", [100_000, 20_000])
async def test_oversize_result_is_cut_to_the_limit_and_to_the_context(scripted, counter, size):
    @tool
    def dump():
        return "7" * size

    scripted.say(call("dump"), "Long.")
    conversation = counter(tools=[dump])
    assert (await conversation.send("Go")).reply == "Long."
    assert said(conversation)[2].endswith("the rest was cut.]") and len(said(conversation)[2]) <= 32_000


async def test_message_that_cannot_fit_is_refused_and_costs_no_history(counter):
    conversation = counter()
    await conversation.send("Hello")
    with pytest.raises(ContextOverflowError):
        await conversation.send("7" * 9000)
    assert said(conversation) == ["Hello", "Fine."]
    assert (await conversation.send("Still there?")).reply == "Fine."


async def test_function_decides_each_turns_thinking_and_both_prefixes_stay_cached(scripted, counter):
    conversation = counter(thinking=lambda text: "why" in text)
    await conversation.warm()
    turns = [await conversation.send(text) for text in ("hi", "why", "ok")]
    assert [request.prompt.thinking for request in scripted.requests] == [False, True, False]
    assert all(turn.usage.cached > 4 * turn.usage.read for turn in turns)


class Order(pydantic.BaseModel):
    urgent: bool
    count: int = pydantic.Field(ge=1, le=9)


async def test_grammar_makes_random_weights_give_a_valid_instance(scripted, scripted_model):
    scripted.say(None)
    turn = await scripted_model.conversation(Agent("Take orders.")).send("Two, quickly", as_type=Order)
    assert isinstance(turn.value, Order)


async def test_structured_reply_may_use_tools_first_and_is_retried_if_invalid(scripted, counter, world):
    scripted.say(
        "Let me look." + call("stock", part="lid"),
        "We have two.",
        '{"urgent":true,"count":20}',
        '{"urgent":true,"count":2}',
    )
    turn = await counter().send("Order the lids", as_type=Order)
    assert (turn.value, world.ran) == (Order(urgent=True, count=2), ["lid"])


async def test_structured_reply_that_stays_invalid_is_an_error(scripted, counter):
    scripted.otherwise = lambda request: "{}"
    with pytest.raises(BoltvoiceError, match="no valid reply"):
        await counter().send("Order", as_type=Order)


async def test_model_is_told_that_an_unreadable_call_did_nothing(scripted, counter, world, caplog):
    scripted.say("Booking that.<|tool_call>call:book{name:", "That failed.")
    turn = await counter().send("Book")
    assert (turn.reply, world.ran) == ("Booking that. That failed.", [])
    assert (
        "nothing was done" in scripted.requests[-1].prompt.messages[-1].content and "not run" in caplog.text
    )


async def test_call_that_is_cut_off_points_to_the_token_limit(scripted, scripted_model, caplog):
    def book(name: str): ...

    scripted_model.max_tokens = 8
    scripted.say(call("book", name="Dana Ann-Marie Fitzgerald of the Hotel Miramar"))
    turn = await scripted_model.conversation(Agent("", tools=[book])).send("Book")
    assert not turn.calls and "--max-tokens" in caplog.text


async def test_empty_notice_is_the_tools_error(scripted, counter):
    @tool
    def mutter(context: ToolContext):
        context.notify("")

    scripted.say(call("mutter"))
    assert (await counter(tools=[mutter]).send("Go")).calls[0].status == "error"
