from collections import Counter
from dataclasses import replace

import pytest

from boltvoice import Agent
from boltvoice.errors import InputError
from boltvoice.evals.plan import BySuite, Sample, Settings, draw_samples, jobs, modes, sample
from boltvoice.evals.suite import Sources
from boltvoice.evals.trial import Mode
from tests.evals.samples import case, suite

CASES = [case(f"{kind}{at}", kind) for kind, size in {"a": 60, "b": 30, "c": 2}.items() for at in range(size)]


def ids(limit, seed=0, cases=CASES):
    return [each.id for each in sample(cases, limit, seed)]


def test_a_sample_has_every_category_and_is_then_in_proportion():
    assert Counter(name[0] for name in ids(3)) == {"a": 1, "b": 1, "c": 1}
    assert Counter(name[0] for name in ids(31)) == {"a": 20, "b": 10, "c": 1}
    assert ids(None) == ids(1000) == [each.id for each in CASES]


def test_a_sample_depends_on_the_seed_alone_and_grows_with_the_limit():
    assert set(ids(10)) == set(ids(10, cases=CASES[::-1])) != set(ids(10, seed=1))
    assert all(set(ids(limit)) < set(ids(limit + 1)) for limit in range(1, 30))


def test_a_suites_own_limit_comes_before_the_general_one():
    suites = [suite(*CASES), suite(*CASES, name="other")]
    samples = draw_samples(suites, Settings(limits=BySuite.read("--limit", ["other = 7", "4"], suites)))
    assert [(len(each.cases), each.available) for each in samples] == [(4, 92), (7, 92)]


@pytest.mark.parametrize("limit", ["0", "-1", "2.5", "ten", "", "quiz=", "bfcl=3"])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(InputError, match="--limit"):
        BySuite.read("--limit", [limit], [suite()])


@pytest.mark.parametrize(
    ("cases", "words"), [((), "no cases"), ((case("a"), case("a")), "two cases called 'a'")]
)
def test_a_suite_that_cannot_be_scored_is_refused(cases, words):
    with pytest.raises(InputError, match=words):
        draw_samples([suite(*cases)], Settings())


def test_a_model_that_cannot_think_is_not_run_twice():
    both = Settings(thinking="both", conversational="both")
    assert len(modes(suite(), CASES[0], both, can_think=True)) == 4
    assert modes(suite(), CASES[0], both, can_think=False) == [Mode(False, False), Mode(False, True)]


def test_benchmarks_are_run_as_published_and_conversations_as_spoken():
    assert modes(suite(), CASES[0], Settings(), can_think=True) == [Mode(False, True)]
    assert modes(suite(group="instructions"), CASES[0], Settings(), can_think=True) == [Mode(False, False)]


def planned(question="Hello", identity="model", **settings):
    cases = (case("a", question=question), case("b"))
    chosen = replace(Settings(thinking="on"), **settings)
    return jobs([Sample(suite(), cases, 2)], chosen, can_think=True, identity=identity)


@pytest.mark.parametrize(
    "change",
    [
        {"question": "Goodbye"},
        {"identity": "another"},
        {"thinking": "off"},
        {"conversational": "off"},
        {"max_tokens": BySuite(9)},
        {"thinking_budget": 9},
        {"temperature": 0.0},
        {"sources": Sources(seed=1)},
        {"sources": Sources(real_tools=True)},
        {"sources": Sources(agent=Agent("Be brief."))},
    ],
    ids=str,
)
def test_whatever_could_change_a_result_changes_its_key(change):
    assert planned()[0].key == planned(repeats=3, limits=BySuite(1))[0].key != planned(**change)[0].key


def test_repeats_are_a_pass_apart_with_seeds_that_every_model_shares():
    ours, theirs = planned(repeats=2), planned(repeats=2, identity="another")
    assert [job.case.id for job in ours] == ["a", "b", "a", "b"]
    assert [job.seed for job in ours] == [job.seed for job in theirs]
    assert len({job.seed for job in ours}) == 4
