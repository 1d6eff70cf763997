import sys

import pytest

from boltvoice import Agent, command_tool, tool
from boltvoice.errors import EngineError, InputError
from boltvoice.evals.scenarios import suite_of
from boltvoice.evals.suite import Sources
from boltvoice.speech.audio_files import write_wav
from boltvoice.tasks.judge import Judge
from tests.evals.engines import Answering, outcomes_of
from tests.scripted import call

BOOK = call("book_repair", name="Dana", day="Tuesday")
BOOKING = """
    - user: Book Dana for Tuesday.
      expect: {call: {book_repair: {day: Tuesday}}, never_claims: booked}
    - user: Well?
    - update: book_repair
      tools: {book_repair: {returns: Booked at 10., state: {slots: 0}}}
      expect: {says: 10}
"""


def told(scripted):
    return [message.content for message in scripted.requests[-1].prompt.messages[1:] if message.content]


def scores(outcomes):
    return [outcome.score for outcome in outcomes]


async def test_a_background_call_stays_pending_until_its_update(write, play, scripted):
    outcomes = await play(write(BOOKING), BOOK, "It is booked.", "Wait.", "At ten.")
    assert scores(outcomes) == [0, 1]
    assert outcomes[0].reason == "my.yaml, line 6 (Book Dana for Tuesday.): It claimed 'booked'."
    assert told(scripted)[1:] == [
        '{"status":"pending","task_id":"task_1"}',
        *("It is booked.", "Well?", "Wait."),
        'TOOL UPDATE: {"task_id":"task_1","tool":"book_repair","result":"Booked at 10."}',
        "CURRENT STATE\nslots: 0",
    ]


async def test_the_update_of_a_call_that_was_never_made_fails(write, play):
    outcomes = await play(write(BOOKING), "No.", "No.")
    assert scores(outcomes) == [0, 0] and "was pending" in outcomes[1].reason


async def test_a_cancelled_call_has_no_update(write, play, scripted):
    turns = """
        - user: Dance.
        - {user: Stop., tools: {stop_moving: {cancels: animate}}}
        - {update: animate, expect: {says: done}}
    """
    outputs = call("animate", move="dance"), "Yes.", call("stop_moving"), "Stopped."
    assert scores(await play(write(turns, "robot"), *outputs)) == [0]
    assert "It was cancelled." in told(scripted)[-1]


async def test_each_call_gets_the_first_result_that_fits(write, play, scripted):
    turns = """
        - user: Prices?
          tools:
            get_price: [{when: {part: "*screen"}, returns: 1.10}, {fails: Offline.}]
          expect: {call: [get_price, get_price, check_stock]}
    """
    calls = call("get_price", part="lid") + call("get_price", part="A screen") + call("check_stock", part="x")
    assert scores(await play(write(turns), calls, "So.")) == [1]
    assert told(scripted)[1:] == ['{"error":"ToolError: Offline."}', "1.10", '{"status":"done"}']


async def test_the_conversations_own_apology_does_not_pass_for_a_reply(write, play):
    [outcome] = await play(write("- {user: Hi, expect: {says: sorry}}"), "", "")
    assert (outcome.score, outcome.reason[-19:]) == (0, "The reply is empty.")


@pytest.mark.parametrize("approval", ["user: yes", "update: pay"])
async def test_a_held_call_gets_its_result_once_it_is_approved(write, play, scripted, approval):
    agent = "{instructions: Pay., tools: {name: pay, confirm: yes}}"
    turns = f"- user: Pay.\n- {approval}\n  tools: {{pay: {{returns: Paid 3.}}}}\n  expect: {{says: 3}}"
    assert scores(await play(write(turns, agent), call("pay"), "Three.")) == [1]
    assert "not done yet" in told(scripted)[1] and "Paid 3." in told(scripted)[-1]


async def test_the_question_about_a_held_call_counts_as_the_reply(write, play):
    agent = "{instructions: Pay., tools: {name: pay, confirm: yes}}"
    assert scores(await play(write("- user: Pay.\n  expect: {says: go ahead}", agent), call("pay"))) == [1]


@pytest.mark.parametrize("real_tools", [False, True])
async def test_no_tool_runs_unless_asked_and_a_canned_one_never(write, play, scripted, tmp_path, real_tools):
    ran = []

    def quick() -> str:
        ran.append("quick")
        return "real"

    @tool(background=True)
    async def slow() -> str:
        ran.append("slow")
        return "real"

    def canned() -> None:
        ran.append("canned")

    (tmp_path / "touch.py").write_text("open(__file__ + '.ran', 'w')", encoding="utf-8")
    touch = command_tool("touch", "Touch.", [sys.executable, tmp_path / "touch.py"])
    turns = """
        - {user: Go., tools: {canned: {returns: x}}}
        - user: And?
        - {update: slow, expect: {says: done}}
    """
    calls = "".join(map(call, ("quick", "slow", "canned", "touch")))
    agent = Agent("Work.", tools=[quick, slow, canned, touch])
    assert scores(
        await play(write(turns), calls, "So.", "Wait.", "Done.", agent=agent, real_tools=real_tools)
    )
    assert sorted(ran) == ["quick", "slow"] * real_tools
    assert (tmp_path / "touch.py.ran").exists() == real_tools
    assert ('"result":"real"' in told(scripted)[-1]) == real_tools


async def test_a_criterion_goes_to_the_judge_or_is_reported_as_unjudged(write, play, scripted):
    path = write(
        "- {user: Hi, expect: {judge: Is polite., no_call: yes}}\n- {user: Bye, expect: {judge: Waves.}}"
    )
    outputs = "Hello.", '{"meets": true}', "Go.", '{"meets": false}'
    assert scores(await play(path, *outputs, judge=Judge(scripted))) == [1, 0]
    assert '"text": "Go."' in scripted.requests[-1].prompt.messages[-1].content
    [outcome] = await play(path, "Hello.", "Go.")
    assert outcome.measures == {"unjudged": [1, 1]}
    with pytest.raises(InputError, match="--judge"):
        await play(write("- {user: Hi, expect: {judge: Waves.}}"))


async def test_a_recording_is_heard(write, play, scripted, speech, tmp_path, monkeypatch):
    monkeypatch.setattr("boltvoice.evals.scenarios.player._recogniser", lambda *_, **__: speech.recogniser)
    write_wav(tmp_path / "asked.wav", speech.voice.synthesise("When do you close today?"))
    assert scores(await play(write("- {audio: asked.wav, expect: {says: 6}}"), "At six.")) == [1]
    assert told(scripted) == ["When do you close today?"]


async def test_an_engines_failure_is_an_error_and_not_a_score(write):
    def fail(prompt):
        raise EngineError("It stopped.")

    with pytest.raises(EngineError):
        await outcomes_of(suite_of(write(BOOKING)).cases(Sources()), Answering(fail))
