import textwrap

import pytest

from boltvoice.evals.scenarios import suite_of
from boltvoice.evals.suite import Sources
from tests.evals.engines import outcomes_of


@pytest.fixture
def write(tmp_path):
    """Writes `my.yaml`. Its one scenario has these turns, the first of them on line 6."""

    def write(turns, agent="shop"):
        head = f"version: 1\nagent: {agent}\nscenarios:\n- name: one\n  turns:\n"
        body = textwrap.indent(textwrap.dedent(turns).strip("\n"), "  ")
        (tmp_path / "my.yaml").write_text(f"{head}{body}\n", encoding="utf-8")
        return tmp_path / "my.yaml"

    return write


@pytest.fixture
def play(scripted):
    async def play(path, *outputs, judge=None, **sources):
        scripted.say(*outputs)
        outcomes = await outcomes_of(suite_of(path).cases(Sources(**sources)), scripted, judge=judge)
        assert not scripted.outputs
        return outcomes

    return play
