import asyncio
from dataclasses import replace

import pytest

from boltvoice import Agent
from boltvoice.errors import InputError
from boltvoice.evals.candidates import Candidate, name_candidates
from boltvoice.evals.cost import Speed, estimate
from boltvoice.evals.plan import jobs
from boltvoice.evals.records import Store
from boltvoice.evals.runner import run
from boltvoice.evals.suite import Case, Outcome
from tests.chat_server import ChatServer, refused, streamed
from tests.evals.samples import Watcher, case, evaluation

CASES = [case("a"), case("b"), case("c")]


@pytest.fixture
def play(tmp_path, chat_server):
    """Runs cases on the chat server unless told of other models, with the same store each time."""

    async def play(cases=CASES, models=None, *, watcher=None, dry=False, **settings):
        planned = evaluation(cases, models or [Candidate(None, chat_server.url)], **settings)
        return await run(
            planned, Store(tmp_path / "trials.jsonl", resume=True), watcher or Watcher(), dry=dry
        )

    return play


def asked(server):
    return [request["messages"][-1]["content"] for request in server.requests]


async def test_every_mode_and_repeat_reaches_the_model(play, chat_server):
    done = await play(CASES[:1], thinking="both", conversational="both", repeats=2)
    sent = {
        (request["chat_template_kwargs"]["enable_thinking"], len(request["messages"]) == 2, request["seed"])
        for request in chat_server.requests
    }
    assert len(sent) == len(done.records) == done.estimates[0].requests == 8


async def test_an_interrupted_run_goes_on_where_it_stopped(play, chat_server):
    chat_server.answers += [
        streamed({"content": "Bad."}),
        streamed({"content": "Fi"}, finish=None, hangs=True),
    ]
    running = asyncio.create_task(play())
    while len(chat_server.requests) < 2:
        await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running])

    done = await play()
    assert asked(chat_server) == ["a", "b", "b", "c"]
    assert [record.passed for record in done.records] == [False, True, True]
    assert (done.estimates[0].trials, done.estimates[0].stored) == (2, 1)


async def test_only_errors_and_changed_cases_are_played_again(play, chat_server):
    chat_server.answers += [refused(400, "Not today")]
    first = await play()
    assert "Not today" in first.records[0].error and not first.records[0].outcomes
    second = await play([*CASES[:2], case("c", question="c, reworded")])
    assert asked(chat_server)[3:] == ["c, reworded", "a"]
    assert all(record.passed for record in second.records)


async def test_an_error_that_a_conversation_covers_up_is_still_an_error(play, chat_server):
    async def converse(trial):
        conversation = trial.model().conversation(trial.agent(Agent("Be kind.")))
        await asyncio.gather(conversation.send("Hello"), return_exceptions=True)
        await conversation.aclose()
        return [Outcome(0.0, "It only apologised.")]

    chat_server.answers += [refused(404, "Gone")] * 3
    (record,) = (await play([Case("a", "all", converse, "Hello")])).records
    assert "Gone" in record.error


async def test_a_case_that_breaks_or_does_not_fit_costs_only_itself(play):
    async def broken(trial):
        return {}["missing"]

    odd = [
        Case("broken", "all", broken, ""),
        *(case(f"long{at}", question="word " * 9000) for at in range(9)),
    ]
    records = (await play([*odd, *CASES])).records
    assert records[0].error == "KeyError: 'missing'" and "--context" in records[1].error
    assert [record.passed for record in records[-3:]] == [True] * 3


async def test_a_server_that_keeps_failing_is_left_alone_and_nothing_is_dropped(play, chat_server):
    chat_server.answers += [refused(401)] * 20
    records = (await play([case(str(at)) for at in range(20)])).records
    assert (len(chat_server.requests), sum(record.error is not None for record in records)) == (8, 20)
    assert records[-1].error.startswith("Not tried")

    chat_server.answers.clear()
    await play([case(str(at)) for at in range(20)])
    assert asked(chat_server)[8:] == [str(at) for at in (*range(8, 20), *range(8))]


async def test_waits_taken_one_at_a_time_are_not_reused_for_trials_at_once(play):
    await play()
    assert [(await play(slots=slots, dry=True)).estimates[0].stored for slots in (1, 2)] == [3, 0]


async def test_trials_at_once_come_back_in_order(play):
    started = asyncio.Barrier(3)

    async def together(trial):
        await started.wait()
        return [Outcome(1.0)]

    done = await play([replace(each, play=together) for each in CASES], slots=3)
    assert [record.case for record in done.records] == ["a", "b", "c"]


async def test_a_local_and_a_remote_model_share_a_run(play, chat_server):
    watcher = Watcher()
    models = [Candidate(None, chat_server.url), Candidate("tiny")]
    done = await play(CASES[:1], models, thinking="both", watcher=watcher)
    assert [(each.model, each.thinking) for each in done.records] == [
        ("bolt-e4b", False),
        ("bolt-e4b", True),
        ("tiny", False),
    ]
    assert done.can_think == {"bolt-e4b": True, "tiny": False}
    assert done.records[-1].replies[0].generated > 0
    assert [each.seconds is None for each in watcher.estimates] == [True, False]


async def test_a_bad_model_is_refused_before_a_good_one_is_run(play, chat_server):
    with pytest.raises(InputError, match="no model or file called 'smal'"):
        await play(CASES, [Candidate(None, chat_server.url), Candidate("smal")])
    assert (await play(dry=True)).estimates[0].trials == 3
    assert chat_server.requests == []


async def test_two_servers_are_told_apart_and_only_the_first_sees_the_key(play, chat_server, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_REMOTE_API_KEY", "for-tests")
    with ChatServer() as other:
        models, _ = name_candidates([f"bolt-e4b@{chat_server.url},bolt-e4b@{other.url}?v=1"], None, None)
        done = await play(CASES[:1], models)
    assert [each.model for each in done.records] == [
        f"bolt-e4b@{server.url}" for server in (chat_server, other)
    ]
    assert (chat_server.keys, other.keys) == ({"Bearer for-tests"}, {None})


async def test_the_judge_is_any_engine_and_its_requests_are_not_the_models(play, chat_server):
    async def judged(trial):
        await CASES[0].play(trial)
        return [Outcome(float((await trial.judge.check(trial.transcript, "It is polite.")).passed))]

    chat_server.answers += [streamed({"content": "Fine."}), streamed({"content": '{"meets": true}'})]
    done = await play([replace(CASES[0], play=judged)], judge=Candidate("wise", chat_server.url))
    assert [request["model"] for request in chat_server.requests] == ["bolt-e4b", "wise"]
    assert (done.judge, done.records[0].passed, len(done.records[0].replies)) == ("wise", True, 1)


def test_the_estimate_counts_thoughts_and_the_turns_that_are_sent_again():
    def cost(requests, **settings):
        planned = evaluation([replace(case("a", question="word " * 600), requests=requests)], [], **settings)
        pending = jobs(planned.samples, planned.settings, can_think=True, identity="")
        return estimate("m", pending, stored=0, thinking_budget=100, speed=Speed(100, 10), metered=False)

    plain, thinking, long = cost(1), cost(1, thinking="on"), cost(3)
    assert 600 < plain.input_tokens < 1200 and long.input_tokens == pytest.approx(
        2 * plain.input_tokens, abs=1
    )
    assert [each.most_output_tokens for each in (plain, thinking, long)] == [16, 116, 48]
    assert thinking.seconds[1] - plain.seconds[1] == pytest.approx(10, abs=0.1)
