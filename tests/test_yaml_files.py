from typing import Annotated, Literal

import pytest
from pydantic import PositiveInt

from boltvoice.errors import InputError
from boltvoice.yaml_fields import Data, Keyed, Many, Maybe, Section, unquoted_as
from boltvoice.yaml_files import read_yaml


class Step(Section):
    say: str
    times: PositiveInt = 1


class Plan(Section):
    name: str = ""
    rate: float = 0
    fast: bool = False
    seed: Maybe[int] = 0
    mode: Annotated[Literal["on", "off", 2], unquoted_as(int)] = "on"
    steps: Many[Step | str] = []
    extra: Keyed[Data] = {}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "plan.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(path, Plan)[0]

    return read


@pytest.mark.parametrize(
    "text", ["yes", "no", "on", "007", "1.10", "12:30", "2026-01-02", "null", "0x1F", "3"]
)
def test_text_stays_as_written(read, text):
    assert read(f"name: {text}\nsteps: [{text}]") == Plan(name=text, steps=[text])


def test_numbers_and_booleans_are_read_where_expected(read):
    plan = read("rate: 2e-5\nfast: Yes\nseed: 010\nmode: off")
    assert plan == Plan(rate=2e-5, fast=True, seed=10, mode="off")
    assert read("seed: null\nmode: 2\nsteps:\nextra:") == Plan(seed=None, mode=2)


def test_a_value_of_open_type_loses_nothing(read):
    written = "[yes, NO, 007, 1.10, 12:30, 2026-01-02, +4412, .inf, true, null, 3, -0.5, 2e-5, '3']"
    texts = ["yes", "NO", "007", "1.10", "12:30", "2026-01-02", "+4412", ".inf"]
    assert read(f"extra: {{1: {written}}}").extra == {"1": [*texts, True, None, 3, -0.5, 2e-5, "3"]}


CLEAN = "name: café\nsteps:\n  - say: hi\n    times: 2\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("    ", "\t"),
        CLEAN.replace("  ", "\xa0\xa0"),
        CLEAN.replace(": ", ":\t").replace("\n", " \t\n\t\n"),
        f"---\n{CLEAN}---\n",
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("hi", "hi # 1 comment"),
        "name: café\nsteps: {say: hi, times: 2}",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == Plan(name="café", steps=[Step(say="hi", times=2)])


@pytest.mark.parametrize("indent", ["  ", "\t", "\xa0\xa0"], ids=repr)
@pytest.mark.parametrize("style", ["{}", "'{}'", "|-\n    {}"], ids=repr)
def test_a_no_break_space_after_a_colon_stays_in_text(read, style, indent):
    text = "Note:\xa0open at\xa09"
    assert read(f"steps:\n- say: {style.format(text)}\n  times: 2".replace("  ", indent)).steps[0].say == text


def test_aliases_and_merges_work(read):
    plan = read("steps:\n- &a {say: hi, times: 2}\n- {<<: *a, say: bye}\n- *a")
    assert [(step.say, step.times) for step in plan.steps] == [("hi", 2), ("bye", 2), ("hi", 2)]


BOMB = "extra:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TOWER = "extra:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("name: a\n\nname: b", 3, "'name' is already set on line 1"),
        ("steps:\n- say: a\n  tiems: 2", 3, "Did you mean 'times'"),
        ("zzz: 1", 1, "Use one of: name, rate"),
        ("steps:\n- a\n- times: 2", 3, "'say' is missing"),
        ("steps:\n- say: a\n  times: 0", 3, "times: input should be greater than 0, not '0'"),
        ("name: a\nfast: perhaps", 2, "fast: input should be a valid boolean"),
        ("rate: 1\nname: Look: a colon", 2, "put quotes around"),
        ("rate: 1\nname: 'open\nfast: no\n", 2, "not YAML"),
        ("rate: 1\nname: a\tb", 2, "a tab"),
        ("%YAML 1.3\n---\nname: a", 1, "not YAML"),
        ("|\x85\x85 a", 1, "not YAML"),
        ("name: *sighs*", 1, "quotes around"),
        ("name: !!python/name:print", 1, "tags are not supported"),
        ("rate: 1\nname: a\x1b", 2, "control character"),
        ("name: a\n---\nname: b", 3, "second document"),
        ("rate: 1\nname: é order #12", 2, "starts a comment"),
        ("extra: {scene: a mug, a laptop}", 1, "'a laptop' has no value"),
        ("- a", 1, "keys and values"),
        ("extra: &a {b: *a}", 1, "nested more than 64"),
        pytest.param(BOMB, 7, "times its size", id="bomb"),
        pytest.param(TOWER, 64, "nested more than 64", id="tower"),
        pytest.param("name: a\nextra: " + "[" * 99, 2, "nested more than 64", id="brackets"),
        pytest.param("name: a\nextra: " + "[" * 100_000, 2, "nest", id="many brackets"),
    ],
)
def test_a_mistake_names_its_file_and_line(read, text, line, message):
    with pytest.raises(InputError, match=rf"plan\.yaml, line {line}: .*{message}"):
        read(text)
