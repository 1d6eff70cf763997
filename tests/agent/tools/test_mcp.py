import socket
import subprocess
import sys

import pytest

from boltvoice import Agent, BoltvoiceError, InputError, mcp_tools
from tests.data import ROOT
from tests.scripted import call

HOME = [sys.executable, ROOT / "tests" / "fixtures" / "mcp_home.py"]


@pytest.fixture(scope="module")
def tools():
    taken = mcp_tools([sys.executable, HOME[1].name], cwd=HOME[1].parent, allow=["dim", "trip_fuse"])
    yield taken
    taken[0].link.close()


@pytest.fixture
def run(scripted, scripted_model):
    async def run(tools, name, **arguments):
        scripted.say(call(name, **arguments))
        agent = Agent("", tools=tools, promote_after=60)
        return (await scripted_model.conversation(agent).send("Go")).calls[0]

    return run


async def test_only_allowed_tools_are_shown_or_run(tools, run, scripted):
    assert (await run(tools, "dim", room="den", level=3)).result == "The den is at 3."
    assert [tool.name for tool in scripted.requests[0].prompt.tools] == ["dim", "trip_fuse"]
    assert (
        "unlock_door" not in [tool.name for tool in tools] and tools[0].description == "Dim a room's lights."
    )


async def test_wrong_arguments_and_failures_are_results(tools, run):
    assert (await run(tools, "dim", room="den")).status == "invalid"
    failed = await run(tools, "dim", room="attic", level=3)
    assert failed.status == "error" and "no lights" in failed.result["error"]


async def test_server_that_dies_is_a_tool_error_and_is_started_again(tools, run):
    died = await run(tools, "trip_fuse")
    assert died.status == "error" and "has gone away" in died.result["error"]
    assert (await run(tools, "dim", room="den", level=3)).status == "ok"


async def test_streamable_http_works_until_its_server_dies(run):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([*HOME, str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"Uvicorn running" in line for line in server.stderr)
            tools = mcp_tools(f"http://127.0.0.1:{port}/mcp", allow=["dim", "trip_fuse"])
            assert (await run(tools, "dim", room="den", level=3)).result == "The den is at 3."
            assert "has gone away" in (await run(tools, "trip_fuse")).result["error"]
            assert "could not be reached" in (await run(tools, "dim", room="den", level=3)).result["error"]
            tools[0].link.close()
        finally:
            server.kill()


def test_allowing_a_tool_that_is_not_there_lists_those_that_are():
    with pytest.raises(InputError, match=r"no tool dimm\. It has dim, unlock_door"):
        mcp_tools(HOME, allow=["dimm"])


def test_server_that_cannot_start_is_quoted():
    with pytest.raises(BoltvoiceError, match=r"no token was given\. It ran in .*another folder\.$"):
        mcp_tools([sys.executable, "-c", "raise SystemExit('no token was given')"], allow=["dim"])


def test_python_that_is_not_ours_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BoltvoiceError, match=r"write sys\.executable"):
        mcp_tools(["python3", HOME[1]], allow=["dim"])
