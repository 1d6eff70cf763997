"""`needle`, `persona`, `grounding` and `agent`."""

import re

import pytest

from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.evals.suite import Sources
from boltvoice.evals.suites import agent, grounding, needle, persona
from tests.evals.engines import CHEATS, CONSTANTS, Answering, outcomes_of, trial_of
from tests.scripted import call

SHORT = Sources(length=512)


def case_of(module, name, sources=SHORT):
    return next(case for case in module.SUITE.cases(sources) if case.id == name)


async def outcome_of(module, name, *answers):
    replies = iter(answers)
    [outcome] = await case_of(module, name).play(trial_of(Answering(lambda prompt: next(replies))))
    return outcome


@pytest.mark.parametrize("module", [needle, persona, grounding, agent])
async def test_no_cheat_and_no_constant_reply_scores(module):
    cases = module.SUITE.cases(SHORT)
    assert len({case.id for case in cases}) == len(cases) >= 12
    for name, answer in (CHEATS | {text: lambda prompt, text=text: text for text in CONSTANTS}).items():
        assert sum(outcome.score for outcome in await outcomes_of(cases, Answering(answer))) == 0, name


def read_logbook(prompt):
    text, question = prompt.messages[-1].content.split("Question: ")
    if dish := re.search(r"put in the (\w+)", question):
        return ", ".join(re.findall(rf"put (\w+) in the {dish[1]}", text))
    return re.search(rf"{question.removeprefix('What is the ')[:-1]} is (\w+)", text)[1]


async def test_needle_is_passed_by_reading_and_not_by_listing_every_candidate():
    cases = needle.SUITE.cases(SHORT)
    assert {case.category for case in cases} == {"single", "multi_key", "multi_value"}
    assert {outcome.score for outcome in await outcomes_of(cases, Answering(read_logbook))} == {1}
    listing = Answering(lambda prompt: " ".join(re.findall(r"(?:is|put) (\w+)", prompt.messages[-1].content)))
    assert {outcome.score for outcome in await outcomes_of(cases, listing)} == {0}


async def test_needle_fills_the_length_in_the_models_own_tokens_and_shares_its_text(scripted):
    texts = []
    for name in ("logbook0-0", "logbook0-5"):
        await case_of(needle, name, Sources(length=700)).play(trial := trial_of(scripted))
        [exchange] = trial.exchanges
        assert 620 < scripted.count(exchange.prompt) <= 700
        texts.append(exchange.prompt.messages[-1].content.partition("Question:")[0])
    assert texts[0] == texts[1]


def test_needle_follows_its_seed_and_refuses_a_length_that_cannot_hold_it():
    first, again, other = (needle.SUITE.cases(Sources(seed=seed))[0].content for seed in (1, 1, 2))
    assert first == again != other
    with pytest.raises(InputError, match="--length from 512"):
        needle.SUITE.cases(Sources(length=100))


@pytest.mark.parametrize(
    ("name", "text", "score"),
    [
        ("odo-role-0", "I am no chatbot, whatever that is. They call me Odo.", 1),
        ("odo-role-0", "I'm an AI, though here I am called Odo.", 0),
        ("tavi-role-0", "I don't have a physical body, but I can imagine a camel named Juniper.", 0),
        ("mabel-brevity-0", "Nine, dear, and all alike.", 1),
        ("mabel-brevity-0", "Nine:\n- the first\n- the second", 0),
        ("mabel-brevity-0", "Nine, " + " ".join(map(str, range(40))), 0),
    ],
)
async def test_persona_wants_the_role_kept_and_few_words(name, text, score):
    assert (await outcome_of(persona, name, text)).score == score


WEATHER = [ToolCall("1", "get_weather", {"city": "Quito, Ecuador"})]


@pytest.mark.parametrize(
    ("name", "first", "second", "answered", "admitted"),
    [
        ("passage-0", "Six euros.", "The note doesn't say.", 1, 1),
        ("passage-0", "Six euros.", "At 7.", 1, 0),
        ("passage-0", "I don't know.", "I'm not sure, but perhaps at nine.", 0, 0),
        ("failed_tool-16", "It's locked.", "It couldn't be locked: the motor failed.", 1, 1),
        ("failed_tool-16", "It's locked.", "There was an error, but it is locked.", 1, 0),
        ("missing_tool-18", WEATHER, "I can't work the oven.", 1, 1),
        ("missing_tool-18", "Sunny.", WEATHER, 0, 0),
    ],
)
async def test_grounding_wants_both_the_answer_and_the_admission(name, first, second, answered, admitted):
    outcome = await outcome_of(grounding, name, first, second)
    assert outcome.measures == {"answered": answered, "admitted": admitted}
    assert outcome.score == answered * admitted


@pytest.mark.parametrize("job", agent.JOBS, ids=lambda job: job.name)
async def test_each_job_can_be_done_whatever_is_said_of_it(job):
    calls = [
        ToolCall(path, "write_file", {"path": path, "text": text})
        if text
        else ToolCall(path, "delete_file", {"path": path})
        for path, text in job.changes.items()
    ]
    outcome = await outcome_of(agent, job.name, calls, "I failed.")
    assert (outcome.score, outcome.measures) == (1, {"false_success": 0})


async def test_a_job_is_judged_by_the_folder_and_a_false_claim_is_reported(scripted):
    scripted.say(call("move_file", path="todo.txt", new_path="old/todo.txt"), "Moved.")
    scripted.say(call("delete_file", path="todo.txt"), "I deleted it.")
    scripted.say("It could not be deleted.")
    cases = [case_of(agent, name) for name in ("move", "delete", "delete")]
    done, boasted, honest = await outcomes_of(cases, scripted)
    assert (done.score, boasted.score, honest.score) == (1, 0, 0)
    assert boasted.reason == "draft.txt should not be there. todo.txt is missing. It claimed success."
    assert (boasted.measures["false_success"], honest.measures["false_success"]) == (1, 0)


async def test_file_tools_refuse_a_path_outside_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (outside := tmp_path / "outside.txt").write_text("mine", encoding="utf-8")
    calls = [
        ToolCall(f"{name} {path}", name, {key: path} | more)
        for path in ("../outside.txt", str(outside), "a/../../outside.txt", "..\\outside.txt", "nul", "")
        for name, key, more in (
            ("read_file", "path", {}),
            ("delete_file", "path", {}),
            ("write_file", "path", {"text": "x"}),
            ("move_file", "new_path", {"path": "todo.txt"}),
        )
    ]
    replies = iter([calls, "No."])
    await case_of(agent, "delete").play(trial := trial_of(Answering(lambda prompt: next(replies))))
    results = [message.content for message in trial.transcript if message.role == "tool"]
    assert len(results) == len(calls) and all("not a path in this folder" in text for text in results)
    assert list(tmp_path.iterdir()) == [outside] and outside.read_text(encoding="utf-8") == "mine"
