"""llama.cpp's own HTTP routes, which take token ids."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from typing import Any, Literal

import httpx2

from boltvoice.errors import EngineError
from boltvoice.settings import limits


class EngineLostError(EngineError):
    """The server died or stalled. A restart may help."""


class LlamaClient:
    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._http = http
        self._stall_seconds = limits().stall_seconds
        self._waiting: set[asyncio.Timeout] = set()

    async def complete(
        self, slot: int, tokens: Sequence[int], options: Mapping[str, object]
    ) -> AsyncGenerator[dict[str, Any], None]:
        """Stream a message for each token generated, then one with `stop` set."""
        body = {"prompt": tokens, "id_slot": slot, "stream": True, "return_progress": True, **options}
        request = self._http.build_request("POST", "/completion", json=body)
        async with self._watched():
            response = await self._http.send(request, stream=True)
        try:
            lines = response.aiter_lines()
            while True:
                async with self._watched():
                    message = await _next_message(lines)
                if "error" in message:
                    raise EngineError(f"llama.cpp refused the request: {message['error'].get('message')}")
                if "prompt_progress" not in message:
                    yield message
                if message.get("stop"):
                    return
        finally:
            await response.aclose()

    async def read(self, slot: int, tokens: Sequence[int]) -> int:
        """Prefill the slot with `tokens`. Returns how many of them were not cached."""
        messages = [message async for message in self.complete(slot, tokens, {"n_predict": 0, "top_k": 1})]
        return int(messages[-1]["timings"]["prompt_n"])

    async def erase(self, slot: int) -> None:
        await self._act(slot, "erase", {})

    async def transfer(self, slot: int, action: Literal["save", "restore"], filename: str) -> bool:
        """Move a slot's cache to or from a file in the server's folder. Returns whether that worked."""
        return await self._act(slot, action, {"filename": filename})

    async def _act(self, slot: int, action: str, body: Mapping[str, str]) -> bool:
        """Post an action on a slot, and wait for its end even if this is cancelled.

        When a slot comes free, llama.cpp wakes one waiting task. If that is an action that we abandoned,
        the request behind it is never woken.
        """

        async def post() -> bool:
            async with self._watched():
                response = await self._http.post(f"/slots/{slot}", params={"action": action}, json=body)
            return response.is_success

        posting = asyncio.create_task(post())
        try:
            return await asyncio.shield(posting)
        except asyncio.CancelledError:
            while not posting.done():
                with contextlib.suppress(Exception, asyncio.CancelledError):
                    await asyncio.shield(posting)
            raise

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[None]:
        """An answer to any request is a sign of life for all, as busy slots can keep another waiting."""
        try:
            async with asyncio.timeout(self._stall_seconds) as wait:
                self._waiting.add(wait)
                try:
                    yield
                finally:
                    self._waiting.remove(wait)
            for other in self._waiting:
                if not other.expired():
                    other.reschedule(asyncio.get_running_loop().time() + self._stall_seconds)
        except TimeoutError:
            raise EngineLostError(f"llama.cpp gave no sign of life for {self._stall_seconds} s.") from None
        except httpx2.TransportError as error:
            raise EngineLostError("llama.cpp stopped unexpectedly. It may have run out of memory.") from error


async def _next_message(lines: AsyncIterator[str]) -> dict[str, Any]:
    async for line in lines:
        if (payload := line.removeprefix("data: ")).startswith("{"):
            return dict(json.loads(payload))
    raise httpx2.ReadError("The stream ended early.")
