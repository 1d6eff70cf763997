"""Each page's Python runs, block after block, in one namespace and an empty folder.

Whatever model it loads and whichever local port it calls, it reaches a server that this test started.
"""

import ast
import asyncio
import dataclasses
import inspect
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

import boltvoice
from boltvoice.engine.loading import reach_engine
from boltvoice.server.http.guard import is_loopback
from boltvoice.server.http.listener import listen
from tests.data import ROOT
from tests.docs.pages import each_page
from tests.server.conftest import serve  # noqa: F401

_LOCAL = r"(?:localhost|127\.0\.0\.1):\d+"
REFERENCE = (ROOT / "docs" / "reference" / "python.md").read_text(encoding="utf-8")


@pytest.fixture
def speech_models(page, request):
    """The Realtime API needs the real ones. Other pages do not wait for them."""
    speech = request.getfixturevalue("speech") if ".realtime." in source_of(page) else None

    class Loaded:
        async def load(self, agent):
            return speech

    return Loaded()


@pytest.fixture
async def diary_url(page):
    """An MCP server over HTTP, for a page that names one."""
    if "/mcp" not in source_of(page):
        yield ""
        return
    from mcp.server.mcpserver import MCPServer

    diary = MCPServer("diary")
    diary.add_tool(lambda: "Lunch.", "next_event")
    async with listen(diary.streamable_http_app(), "127.0.0.1", 0) as url:
        yield url


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    """The reader's folder, with the programs that the pages suppose."""
    if ".sh" in source_of(page) and sys.platform == "win32":
        pytest.skip("runs a shell script")
    (tmp_path / "stock.sh").write_text("#!/bin/sh\necho 2\n", encoding="utf-8")
    (tmp_path / "stock.sh").chmod(0o755)
    shutil.copy(ROOT / "tests" / "fixtures" / "mcp_home.py", tmp_path / "home_server.py")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def source_of(page):
    return "".join(block.text for block in page.blocks("python"))


@each_page(source_of)
async def test_the_python_runs(page, serve, diary_url, folder, empty_home, monkeypatch):  # noqa: F811
    url, resolve = (await serve()).url, socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert is_loopback(os.fsdecode(host)), f"{page.path.name} calls {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(
        "boltvoice.agent.model.start_engine", lambda *_, **__: reach_engine("nemotron-bolt", url)
    )
    monkeypatch.setattr(
        "boltvoice.agent.model.reach_engine", lambda *_, **__: reach_engine("nemotron-bolt", url)
    )
    namespace = {"__name__": "__main__", "__file__": str(Path("mine.py").absolute())}
    for block in page.blocks("python"):
        source = re.sub(
            rf"{_LOCAL}(?P<mcp>(?=/mcp))?",
            lambda place: (url if place["mcp"] is None else diary_url).removeprefix("http://"),
            "\n" * block.line + block.text,  # So that a traceback names the page's own line.
        )
        code = compile(source, page.path, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if block.runs and (awaited := await asyncio.to_thread(eval, code, namespace)):
            await awaited
    tools = [tool for value in namespace.values() if isinstance(value, list) for tool in value]
    for link in {tool.link for tool in tools if hasattr(tool, "link")}:
        await asyncio.to_thread(link.close)


def public_members(thing):
    """Its parameters, or its fields and methods."""
    if inspect.isfunction(thing):
        return set(inspect.signature(thing).parameters)
    fields = {field.name for field in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else set()
    return fields | {name for name in vars(thing) if not name.startswith("_")}


@pytest.mark.parametrize("name", boltvoice.__all__)
def test_the_reference_has_every_public_name_and_member(name):
    section = re.search(
        rf"^(?:### `{name}`\n.*?(?=^#|\Z)|\| `{name}` [^\n]*)", REFERENCE, re.DOTALL | re.MULTILINE
    )
    assert section, f"docs/reference/python.md lacks {name}"
    in_code = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", section[0]))))
    assert not public_members(getattr(boltvoice, name)) - in_code


def test_the_reference_has_nothing_else():
    assert set(re.findall(r"^(?:### `|\| `(?=[A-Z]))(\w+)`", REFERENCE, re.MULTILINE)) == set(
        boltvoice.__all__
    )
