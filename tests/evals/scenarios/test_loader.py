import re
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from boltvoice.errors import InputError
from boltvoice.evals.scenarios import BUNDLED, read_scenarios, suite_of, tasks_of
from boltvoice.evals.suite import Sources
from tests.fuzzing import fuzz, mutated_json, mutated_text

GOOD = "- {user: Hi, expect: {says: hello}}\n"


@pytest.mark.parametrize(
    ("turns", "line", "message"),
    [
        (GOOD + "- user: Hi\n  expect:\n    sayz: x", 9, "Did you mean 'says'"),
        ("- user: Hi\n  expect:\n    call: get_prise", 8, "no tool 'get_prise'. Did you mean 'get_price'"),
        ("- user: Hi\n  expect:\n    call:\n      get_price:\n        prat: x", 10, "Did you mean 'part'"),
        (GOOD + "- user: Hi\n  tools:\n    price: {returns: 1}", 9, "no tool 'price'"),
        (GOOD + "- user: Hi\n  tools:\n    get_price: {price: 1}", 9, "Use one of: when, returns"),
        (GOOD + "- user: Hi\n  tools:\n    get_price: {returns: 1, fails: x}", 9, "Keep one"),
        ("- user: Hi\n  expect:\n    call: {name: get_price, arguments: {}}", 8, "name is the key"),
        (GOOD + "- update: book", 7, "no tool 'book'"),
        (GOOD + "- {user: Hi, notice: Rain}", 7, "exactly one of"),
        (GOOD + "- user:", 7, "no words"),
        (GOOD + "- audio: gone.wav", 7, "no audio file"),
        ("- {update: book_repair, expect: {says: x}}", 6, "no call is pending"),
        ("- user: Hi", 4, "nothing would be scored"),
        ("- user: Hi\n  expect: {no_call: no}", 7, "nothing is expected"),
        (GOOD + "- user: Hi\n  expect:", 8, "nothing is expected"),
        ("- user: Hi\n  expect: {no_call: yes, call: get_price}", 7, "contradicts"),
        ("- user: Hi\n  expect:\n    says: [a, 'b |']", 8, "needs a word"),
        ("- user: Hi\n  expect:\n    max_words: few", 8, "max_words: input should be a valid integer"),
    ],
)
def test_a_mistake_names_its_file_and_line(write, turns, line, message):
    with pytest.raises(InputError, match=rf"my\.yaml, line {line}: .*{re.escape(message)}"):
        read_scenarios(write(turns))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "line 1: version: this boltvoice reads version 1"),
        ("version: 1", "#", "'version' is missing. Begin the file with 'version: 1'"),
        ("agent: shop", "agent: gone.py", "line 2: There is no file"),
        ("agent: shop", "#", "no agent is named"),
        ("agent: shop", "agent: {instructions: x, tools: {name: a b}}", "line 2: 'a b' cannot name a tool"),
        ("agent: shop", "agent: {tools: []}", "line 2: 'instructions' is missing"),
        ("- name: one", f"- name: one\n  turns:\n  {GOOD}- name: one", "line 7: another scenario is called"),
    ],
)
def test_a_mistake_in_the_heading_is_explained(write, old, new, message):
    path = write(GOOD)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_scenarios(path)


def test_unquoted_values_read_as_their_author_meant(write):
    turns = """
        - user: yes
          state: {door: on, code: 007, at: 12:30, count: 3}
          tools: {get_price: {returns: {price: 1.10, day: 2026-01-02, known: true}}}
          expect: {no_call: yes, says: [no, 007], max_words: 010}
        - user: null
    """
    turn, other = read_scenarios(write(turns))[0].script.turns
    assert (turn.user, other.user) == ("yes", "null")
    assert turn.state == {"door": "on", "code": "007", "at": "12:30", "count": 3}
    assert turn.tools["get_price"][0].returns == {"price": "1.10", "day": "2026-01-02", "known": True}
    assert (turn.expect.no_call, turn.expect.says, turn.expect.max_words) == (True, ["no", "007"], 10)


def test_a_folder_is_its_yaml_files_and_an_agent_is_found_beside_them(write, tmp_path):
    (tmp_path / "mine.py").write_text("import boltvoice\nagent = boltvoice.Agent('Mine')", encoding="utf-8")
    write(GOOD, agent=".\\mine.py")
    (tmp_path / "._my.yaml").write_bytes(b"\0\5\26\7")
    assert [(each.id, each.agent.instructions) for each in read_scenarios(tmp_path)] == [("my/one", "Mine")]


def test_a_changed_expectation_voids_a_stored_result_and_a_comment_does_not(write):
    def content(turns):
        return suite_of(write(turns)).cases(Sources())[0].content

    assert content(GOOD) == content(f"# A comment\n{GOOD}") != content(GOOD.replace("hello", "hi"))


SAMPLE = (BUNDLED / "robot.yaml").read_text(encoding="utf-8").partition("  - name: a motor")[0]
FRAGMENTS = (
    "&a ",
    "*a",
    "<<: ",
    ": ",
    "- ",
    "[",
    "{",
    "'",
    '"\\',
    "\n",
    "\t",
    "? ",
    "|\n",
    "!!str ",
    "---\n",
)
KEYS = ("user", "audio", "update", "expect", "call", "when", "tools", "parameters", "properties", "says")


def load(path, text):
    """Whatever loads can also be played, and whatever does not is blamed on a line."""
    path.write_bytes(text.encode())
    try:
        cases, scenarios = suite_of(path).cases(Sources()), read_scenarios(path)
    except InputError as error:
        assert re.match(rf"{re.escape(str(path))}, line \d+: ", str(error))
        raise
    assert len(cases) == len(scenarios) and all(task.prompt.messages for task in tasks_of(scenarios[-1]))


def test_damaged_text_loads_or_is_refused(tmp_path):
    fuzz(150, lambda rng: mutated_text(rng, SAMPLE, FRAGMENTS), lambda text: load(tmp_path / "a.yaml", text))


def test_values_of_the_wrong_shape_load_or_are_refused(tmp_path):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    turns = [
        {
            "user": "Go",
            "expect": {"call": {"go": {"n": 1}}},
            "tools": {"go": {"when": {"n": 1}, "returns": 2}},
        },
        {"update": "go", "state": {"a": 1}, "expect": {"says": "2"}},
    ]
    agent = {"instructions": "Hi", "tools": [{"name": "go", "parameters": schema}]}
    file = {"version": 1, "agent": agent, "scenarios": [{"name": "a", "turns": turns}]}
    fuzz(
        200,
        lambda rng: yaml.dump(mutated_json(rng, file, KEYS)),
        lambda text: load(tmp_path / "a.yaml", text),
    )


@settings(max_examples=60)
@given(text=st.text(st.characters(exclude_categories=["Cs"]), min_size=1).map(lambda text: f"a{text}a"))
def test_any_quoted_text_is_kept(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "kept.yaml"
    turns = [{"user": text, "expect": {"no_call": True}}]
    file = {"version": 1, "agent": "shop", "scenarios": [{"name": "a", "turns": turns}]}
    path.write_text(yaml.dump(file, default_style='"').replace("!!int ", "").replace("!!bool ", ""), "utf-8")
    assert read_scenarios(path)[0].script.turns[0].user == text


def test_memory_grows_linearly_though_every_scenario_shares_the_heading(tmp_path):
    def peak(count):
        head = f"version: 1\nagent: {{instructions: {'word ' * 100 * count}}}\nscenarios:\n"
        body = "".join(f"- name: s{number}\n  turns:\n  {GOOD}" for number in range(count))
        (tmp_path / "big.yaml").write_text(head + body, encoding="utf-8")
        tracemalloc.start()
        try:
            assert len(suite_of(tmp_path / "big.yaml").cases(Sources())) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 5 * peak(100)
