import json
import re
import sys
from collections import Counter

import pytest

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.evals.scenarios import BUNDLED as SCENARIOS
from boltvoice.training.grpo import mix
from boltvoice.training.grpo.job import Job
from boltvoice.training.grpo.recipe import BUILT_IN, bundled_names, find_recipe
from tests.cli.running import boltvoice

LEAST = "model: bolt\nsteps: 2\nprompts_per_step: 3\nheld_out: 4\n"


@pytest.fixture
def job_of(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "my recipé.YAML").write_bytes(text.encode(encoding))
        return Job.of(str(path))

    return load


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_recipe_has_all_seven_environments_and_marks_every_value(name):
    assert [environment.name for environment in Job.of(name).environments] == list(BUILT_IN)
    values = re.findall(r"^ *(?!version)\w+: +[^#\s].*", find_recipe(name).read_text("utf-8"), re.MULTILINE)
    assert len(values) > 30 and all(re.search(r"# (ours|NVIDIA)", line) for line in values)


def test_every_task_comes_twice_without_thinking_and_once_with_in_the_recipes_proportions():
    job = Job.of("gpu", steps=100)
    samples = mix.schedule(job.recipe, job.environments, can_think=True)
    uses = Counter((sample.environment.name, sample.index, sample.thinking) for sample in samples)
    assert all(count == (1 if thinking else 2) for (*_, thinking), count in uses.items())
    shares = Counter(sample.environment.name for sample in samples)
    assert shares == {name: weight * 120 for name, weight in job.recipe.environments.items()}
    assert not any(sample.thinking for sample in mix.schedule(job.recipe, job.environments, can_think=False))


def test_a_dry_run_of_the_gpu_recipe_needs_no_weights_and_no_hub(empty_home):
    result = boltvoice("train", "gpu", "--dry-run", HF_HUB_OFFLINE="1")
    assert result.returncode == 0, result.stderr
    assert "<|tool>declaration:" in result.stdout and "33% with thinking" in result.stdout
    assert re.search(r"tool_calling +30%", result.stdout) and re.search(r"weights +15.0 GB", result.stdout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_reads_the_same(job_of, encoding):
    text = find_recipe("cpu").read_text("utf-8").replace("partial_credit: true", "partial_credit: yes")
    assert job_of(text.replace("\n", "\r\n\r\n"), encoding).recipe == Job.of("cpu").recipe


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("", "at least one environment"),
        ("environments: {tool_caling: 1}", "line 5.*Did you mean 'tool_calling'"),
        ("environments: {formatting: -1}", "line 5"),
        ("environments: {formatting: 1}\noptimizer: {}", "line 6.*Did you mean 'optimiser'"),
        ("environments: {formatting: 1}\nrollouts: {per_prompt: 1}", "line 6"),
        ("own_environments: [{name: mine}]", "line 5.*one of agent, scenarios and gym"),
        ("own_environments: [{name: mine, gym: lost.jsonl}]", "lost.jsonl cannot be read"),
    ],
)
def test_a_mistake_is_named(job_of, more, words):
    with pytest.raises(InputError, match=words):
        job_of(LEAST + more)


def test_users_add_their_tools_scenarios_and_rows(job_of, tmp_path):
    rows = (
        {"responses_create_params": {"input": f"Hi {n}"}, "expected_action": {"type": "message"}}
        for n in range(10)
    )
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    own = [
        {"name": "tools", "agent": "shop"},
        {"name": "talks", "scenarios": str(SCENARIOS)},
        {"name": "rows", "gym": "rows.jsonl"},
    ]
    tools, talks, rows = job_of(f"{LEAST}own_environments: {json.dumps(own)}").environments
    assert {tools.task(index).kind for index in range(80)} >= {
        "call",
        "small_talk",
        "result",
        "pending",
        "update",
    }
    assert "check_stock" in {tool.name for tool in tools.task(0).prompt.tools}
    assert (len(tools.held_out), len(rows.held_out)) == (4, 2)
    for environment in (tools, talks, rows):
        trained_on = [environment.task(index).prompt for index in range(80)]
        assert environment.held_out and not any(task.prompt in trained_on for task in environment.held_out)


def test_a_folder_with_other_things_in_it_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="in use for something else"):
        Job.of("cpu").run(tmp_path, resume=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_without_the_extra_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(BoltvoiceError, match=r'pip install "\.\[train\]"'):
        Job.of("cpu").run(tmp_path / "run")
    assert not (tmp_path / "run").exists()
