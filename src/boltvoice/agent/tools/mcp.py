"""Tools from an MCP server, through the official SDK.

An agent is defined before any event loop runs and may be used from several, so each server is reached from
a loop of its own, in a thread.
"""

import asyncio
import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import urlsplit

from boltvoice.agent.tools.base import DEFAULT_TIMEOUT, Tool
from boltvoice.agent.tools.context import ToolContext
from boltvoice.errors import BoltvoiceError, InputError

if TYPE_CHECKING:
    import mcp
    from mcp import types

_START_SECONDS = 60
_STOP_SECONDS = 5


class McpError(BoltvoiceError):
    """An MCP server could not be reached, or its tool failed."""


@dataclass(frozen=True, slots=True)
class _Target:
    server: str | tuple[str, ...]
    env: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    cwd: Path

    def __str__(self) -> str:
        """Leaves out arguments, paths and passwords, where keys are often put."""
        if isinstance(self.server, str):
            return f"The MCP server at {urlsplit(self.server).netloc.rpartition('@')[2]}"
        return f"The MCP server run by {Path(self.server[0]).name}"

    @contextlib.asynccontextmanager
    async def client(self, log: TextIO) -> AsyncIterator["mcp.Client"]:
        import httpx2
        import mcp
        from mcp.client.streamable_http import streamable_http_client

        async with contextlib.AsyncExitStack() as stack:
            if isinstance(self.server, str):
                http = httpx2.AsyncClient(headers=self.headers, timeout=httpx2.Timeout(30, read=None))
                await stack.enter_async_context(http)
                transport = streamable_http_client(self.server, http_client=http)
            else:
                program, *arguments = self.server
                order = mcp.StdioServerParameters(
                    command=program, args=arguments, env=dict(self.env), cwd=self.cwd
                )
                transport = mcp.stdio_client(order, errlog=log)
            yield await stack.enter_async_context(mcp.Client(transport))


class _Session:
    """One life of a connection. The SDK wants it opened and closed by a single task."""

    def __init__(self, target: _Target) -> None:
        self.ready: asyncio.Future[mcp.Client] = asyncio.Future()
        self.over = asyncio.Event()
        self.work = asyncio.create_task(self._hold(target))

    async def _hold(self, target: _Target) -> None:
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
            try:
                async with asyncio.timeout(_START_SECONDS) as limit, target.client(log) as client:
                    limit.reschedule(None)
                    self.ready.set_result(client)
                    await self.over.wait()
            except Exception as error:
                if not self.ready.done():
                    log.seek(0)
                    said = log.read().strip().rpartition("\n")[2] or _reason(error)
                    self.ready.set_exception(McpError(f"{target} could not be reached: {said[:300]}"))
            finally:
                self.over.set()


class _Link:
    """A server that is reached again, at the next call, after it has gone. A call is never sent twice."""

    def __init__(self, target: _Target) -> None:
        self._target = target
        self._session: _Session | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="boltvoice-mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def offered(self) -> list["types.Tool"]:
        return asyncio.run_coroutine_threadsafe(self._list(), self._loop).result()

    async def call(self, name: str, arguments: Mapping[str, Any]) -> "types.CallToolResult":
        async def send() -> "types.CallToolResult":
            async with self._client() as client:
                return await client.call_tool(name, dict(arguments))

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(send(), self._loop))

    def close(self) -> None:
        async def end() -> None:
            if self._session:
                self._session.over.set()
                await asyncio.wait([self._session.work], timeout=_STOP_SECONDS)

        atexit.unregister(self.close)
        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _list(self) -> list["types.Tool"]:
        async with self._client() as client, asyncio.timeout(_START_SECONDS):
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            return tools

    @contextlib.asynccontextmanager
    async def _client(self) -> AsyncIterator["mcp.Client"]:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        if self._session is None or self._session.over.is_set():
            self._session = _Session(self._target)
        session = self._session
        client = await asyncio.shield(session.ready)
        try:
            yield client
        except (ConnectionClosedError, SessionNotFoundError):
            session.over.set()
            raise McpError(f"{self._target} has gone away. The call may or may not have been done.") from None
        except (MCPError, TimeoutError) as error:
            raise McpError(f"{self._target} failed: {_reason(error)}") from None


@dataclass(frozen=True, kw_only=True, eq=False)
class McpTool(Tool):
    link: _Link

    async def run(self, arguments: Mapping[str, Any], context: ToolContext) -> object:
        result = await self.link.call(self.name, arguments)
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise McpError(text or "The tool failed.")
        data = result.structured_content
        if data is None:
            return text or "Done."
        # The SDK's servers wrap a value that is not an object, and the model has no use for the wrapper.
        return data["result"] if isinstance(data, dict) and list(data) == ["result"] else data


def mcp_tools(
    server: str | Sequence[str | os.PathLike[str]],
    *,
    allow: Collection[str],
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    background: Collection[str] = (),
    confirm: Collection[str] = (),
    read_only: Collection[str] = (),
    timeout: float | None = DEFAULT_TIMEOUT,
) -> list[Tool]:
    """Connect to an MCP server, for as long as the program runs, and return some of its tools.

    Args:
        server: A URL for streamable HTTP, or the command that starts it, as a list, for stdio.
        allow: The names of the tools to take. Whatever else the server offers, the model never sees.
        cwd: The folder in which a command runs. The default is the current one.
        env: Variables for a command, which inherits only a few harmless ones such as PATH.
        headers: HTTP headers for a URL, such as Authorization.
        background: Those of the names that `@tool(background=True)` would suit.
        confirm: Those of the names whose calls wait for approval.
        read_only: Those of the names that change nothing. The server's own `readOnlyHint` is not trusted.
        timeout: Seconds after which a call is given up, or None for no limit.
    """
    is_url = isinstance(server, str) and server.startswith(("http://", "https://"))
    if not server or (isinstance(server, str) and not is_url):
        raise InputError('An MCP server is a URL, or a command as a list such as ["python", "home.py"].')
    if any(isinstance(names, str | bool) for names in (allow, background, confirm, read_only)):
        raise InputError("`allow`, `background`, `confirm` and `read_only` are lists of the names of tools.")
    if stray := [name for name in (*background, *confirm, *read_only) if name not in allow]:
        raise InputError(f"{stray[0]} is in `background`, `confirm` or `read_only`, and not in `allow`.")
    where = server if isinstance(server, str) else tuple(os.fspath(word) for word in server)
    target = _Target(where, env or {}, headers or {}, Path(cwd or ".").expanduser().absolute())
    link = _Link(target)
    try:
        offered = {entry.name: entry for entry in link.offered()}
        if missing := [name for name in allow if name not in offered]:
            raise InputError(f"{target} has no tool {missing[0]}. It has {', '.join(offered) or 'none'}.")
        return [
            McpTool(
                name=name,
                description=" ".join((offered[name].description or "").split()),
                parameters=offered[name].input_schema,
                background=name in background,
                confirm=name in confirm,
                read_only=name in read_only,
                timeout=timeout,
                link=link,
            )
            for name in allow
        ]
    except BaseException as error:
        link.close()
        if isinstance(error, McpError) and not is_url:
            raise McpError(f"{str(error).rstrip('.')}. {_where_it_ran(where[0], target.cwd)}") from None
        raise


def _where_it_ran(program: str, folder: Path) -> str:
    """The two usual reasons why a command that works in its author's shell fails here."""
    advice = f"It ran in {folder}; `cwd` names another folder."
    found = shutil.which(program) if program in ("python", "python3") else sys.executable
    if found is None or Path(found).parent != Path(sys.executable).parent:
        advice += f" For the Python that has boltvoice, write sys.executable in place of {program!r}."
    return advice


def _text_of(block: "types.ContentBlock") -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return text if isinstance(text, str) else f"[{block.type}, which cannot be shown]"


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (
        f"no answer in {_START_SECONDS} s" if isinstance(error, TimeoutError) else str(error) or repr(error)
    )
