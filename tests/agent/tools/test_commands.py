import json
import sys

import psutil
import pytest

from boltvoice import Agent, InputError, command_tool
from tests.scripted import call

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


@pytest.fixture
def run(scripted, scripted_model):
    async def run(tool, **arguments):
        scripted.say(call(tool.name, **arguments))
        agent = Agent("", tools=[tool], promote_after=60)
        return (await scripted_model.conversation(agent).send("Go")).calls[0]

    return run


def python(code, *arguments, **options):
    return command_tool("script", "A script.", [sys.executable, "-c", code, *arguments], **options)


@pytest.mark.parametrize("value", ["two words", "a; b $(c) `d` | e * %PATH%", "{count}", "écran 'x'", ""])
async def test_value_is_one_argument_and_no_shell_reads_it(run, value):
    tool = python(ECHO, "{part}", "--count={count}", parameters={"part": "", "count": {"type": "integer"}})
    outcome = await run(tool, part=value, count=-2)
    assert json.loads(outcome.result) == [value, "--count=-2"]


@pytest.mark.parametrize("value", ["--help", "-v", " -v", "@options", "+x"])
async def test_value_cannot_become_an_option(run, value):
    outcome = await run(python(ECHO, "{part}"), part=value)
    assert outcome.status == "invalid" and "cannot begin with" in outcome.result["error"]


@pytest.mark.parametrize("arguments", [{"a": "", "b": "-v"}, {"a": "x\0", "b": ""}, {"a": "x"}])
def test_values_are_checked_as_the_program_would_get_them(arguments):
    with pytest.raises(InputError):
        python(ECHO, "{a}{b}").check(arguments)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo {part}", "is a list"),
        (["{program}"], "not a program"),
        (["./no-such-program"], "not a program"),
        ([sys.executable, "-c", "print('{part}')"], "as code"),
        ([sys.executable, "stock.py", "--{part}"], "choose an option"),
    ],
)
def test_unsafe_command_is_refused_when_it_is_defined(command, complaint):
    with pytest.raises(InputError, match=complaint):
        command_tool("script", "A script.", command)


async def test_failure_reaches_the_model_with_its_reason(run):
    outcome = await run(python("raise SystemExit('no such part')"))
    assert outcome.status == "error" and "status 1. no such part" in outcome.result["error"]


@pytest.mark.parametrize(
    ("encoding", "result"), [("utf-8", "Café"), ("utf-8-sig", "Café"), ("cp1252", "Caf\ufffd")]
)
async def test_output_is_read_as_utf_8(run, encoding, result):
    tool = python(f"import sys; sys.stdout.buffer.write({'Café'.encode(encoding)})")
    assert (await run(tool)).result == result


async def test_endless_output_is_not_kept(run, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_MAX_TOOL_RESULT_BYTES", "100")
    assert len((await run(python("print('x' * 20_000_000)"))).result) < 100_000


async def test_time_limit_kills_the_command_and_what_it_started(run, tmp_path):
    code = (
        "import subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        "with open('pid', 'w') as file: file.write(str(child.pid))\n"
        "child.wait()"
    )
    assert (await run(python(code, timeout=2, cwd=tmp_path))).status == "timeout"
    pid = int((tmp_path / "pid").read_text(encoding="utf-8"))
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.process_iter() if p.pid == pid)
