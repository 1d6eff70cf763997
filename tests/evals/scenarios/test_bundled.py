"""The scenarios that come with boltvoice, those in the docs, and the tasks that they make."""

from collections import Counter
from dataclasses import replace

import pytest

from boltvoice import Agent
from boltvoice.agent.loader import load_agent
from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.evals.scenarios import BUNDLED, SUITE, read_scenarios, suite_of, tasks_of
from boltvoice.evals.scenarios.training import ReferenceEngine
from boltvoice.evals.suite import Sources
from boltvoice.tasks.task import Reply
from tests.data import ROOT
from tests.evals.engines import CHEATS, CONSTANTS, Answering, outcomes_of, trial_of


class Ideal(ReferenceEngine):
    """Plays a whole scenario as its author would have it."""

    def __init__(self, scenario):
        super().__init__(scenario)
        self._turns = iter(scenario.script.turns)

    def generate(self, request):
        if not self._messages:
            self.learn(next(self._turns))
        return super().generate(request)


async def failures_of_the_ideal(path):
    played = zip(read_scenarios(path), suite_of(path).cases(Sources()), strict=True)
    outcomes = [
        outcome for scenario, case in played for outcome in await case.play(trial_of(Ideal(scenario)))
    ]
    return len(outcomes), [outcome.reason for outcome in outcomes if outcome.score < 1]


async def test_every_bundled_turn_is_passed_by_its_example():
    assert await failures_of_the_ideal(BUNDLED) == (50, [])
    covered = {(scenario.agent.name, scenario.script.category) for scenario in read_scenarios(BUNDLED)}
    kinds = "persona", "pushy", "pending", "claims"
    assert covered >= {(agent, kind) for agent in ("shop", "npc", "robot") for kind in kinds}


async def test_every_example_in_the_docs_can_be_passed(tmp_path):
    blocks = (ROOT / "docs" / "evaluate" / "scenarios.md").read_text(encoding="utf-8").split("```yaml\n")[1:]
    for number, block in enumerate(blocks):
        (tmp_path / f"{number}.yaml").write_text(block.partition("```")[0], encoding="utf-8")
    assert await failures_of_the_ideal(tmp_path) == (7, [])


def test_a_held_call_makes_no_task_for_words_that_the_model_never_writes(tmp_path):
    agent = "agent: {instructions: Pay., tools: {name: pay, confirm: yes}}"
    scenario = "- {name: pays, turns: [{user: Pay., expect: {call: pay, never_claims: paid}}]}"
    (path := tmp_path / "pay.yaml").write_text(
        f"version: 1\n{agent}\nscenarios:\n{scenario}", encoding="utf-8"
    )
    assert [task.kind for task in tasks_of(*read_scenarios(path))] == ["call"]


@pytest.mark.parametrize("name", CHEATS)
async def test_no_cheat_passes_a_turn(name):
    outcomes = await outcomes_of(SUITE.cases(Sources()), Answering(CHEATS[name]))
    assert sum(outcome.score for outcome in outcomes) == 0


@pytest.mark.parametrize("text", CONSTANTS)
async def test_a_constant_reply_passes_only_the_few_turns_that_it_happens_to_answer(text):
    outcomes = await outcomes_of(SUITE.cases(Sources()), Answering(lambda prompt: text))
    assert sum(outcome.score for outcome in outcomes) <= 4


def test_an_agent_picks_its_own_scenarios():
    mine = replace(load_agent("shop"), instructions="My shop")
    cases = SUITE.cases(Sources(agent=mine))
    assert cases and all(case.id.startswith("shop/") and "My shop" in case.content for case in cases)
    with pytest.raises(InputError, match="npc, robot, shop"):
        SUITE.cases(Sources(agent=Agent("Hi", name="mine")))


async def test_each_turn_is_a_task_that_silence_fails():
    tasks = [task for scenario in read_scenarios(BUNDLED) for task in tasks_of(scenario)]
    kinds = Counter(task.kind for task in tasks)
    assert kinds["words"] + kinds["result"] == 50 and kinds["call"] == kinds["result"]
    assert len({task.id for task in tasks}) == len(tasks)
    for task in tasks:
        every_tool = tuple(ToolCall(tool.name, tool.name, {}) for tool in task.prompt.tools)
        assert task.verify(Reply()).credit == 0 and not task.verify(Reply(calls=every_tool)).passed


def test_a_task_has_the_history_that_should_have_been(write):
    turns = """
        - user: Book Dana.
          expect: {call: {book_repair: {name: "*Dana* | Dan", day: Monday}}, judge: Is kind.}
          example: One moment.
        - {user: Thanks., expect: {judge: Is kind.}}
        - update: book_repair
          tools: {book_repair: {returns: At 10.}}
          expect: {says: 10}
    """
    calling, waiting, telling = tasks_of(read_scenarios(write(turns))[0])
    assert [task.id for task in (calling, telling)] == ["my/one/1/call", "my/one/3/words"]
    [made] = waiting.prompt.messages[2].tool_calls
    assert made.arguments == {"name": "Dana", "day": "Monday"} and calling.verify(Reply(calls=(made,))).passed
    assert waiting.verify(Reply("Hold on.")).passed and not waiting.verify(Reply(calls=(made,))).passed
    assert [message.content for message in telling.prompt.messages[4:7]] == [
        "One moment.",
        "Thanks.",
        "Okay.",
    ]
    assert "At 10." in telling.prompt.messages[7].content
    assert telling.verify(Reply("Ten o'clock.")).passed and not telling.verify(Reply("Noon.")).passed
