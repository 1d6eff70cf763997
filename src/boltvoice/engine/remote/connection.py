"""HTTP to a server that we do not run: time-outs, retries, and a message for each way to fail."""

import asyncio
import contextlib
import email.utils
import json
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any

import httpx2

from boltvoice.engine.client import EngineLostError
from boltvoice.engine.closing import shield_closing
from boltvoice.engine.remote.address import Address
from boltvoice.errors import BoltvoiceError, ContextOverflowError, EngineError
from boltvoice.settings import limits

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_PAUSES = (0.5, 1.5)
_LONGEST_PAUSE = 30
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504, 529}


class TransientError(EngineLostError):
    """The same request may succeed later: after `wait` seconds, if the server said so."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class DeclinedError(TransientError):
    """The server is alive, and answered with a status."""


async def pause_or_raise(error: TransientError, failures: int) -> None:
    """Wait before the next try, unless there have been enough or nobody would wait that long."""
    if failures > len(_PAUSES) or (error.wait or 0) > _LONGEST_PAUSE:
        raise error
    seconds = _PAUSES[failures - 1] if error.wait is None else error.wait
    logger.info("%s Trying again in %.2g s.", error, seconds)
    await asyncio.sleep(seconds)


def client_for(address: Address) -> httpx2.AsyncClient:
    """It follows no redirect, which would take the conversation to a host that the user did not name."""
    return httpx2.AsyncClient(
        base_url=address.url.copy_with(query=None),
        params=address.url.params,
        headers={"Authorization": f"Bearer {address.key}"} if address.key else {},
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        trust_env=not address.on_this_machine,
        event_hooks={"response": [shield_closing]},
    )


class Connection:
    def __init__(self, http: httpx2.AsyncClient, address: Address | None) -> None:
        """Without an `address`, it is to the llama.cpp that we started."""
        self.http = http
        self._address = address
        self._who = f"The server at {address}" if address else "llama.cpp"
        self._chat_route = "chat/completions" if address else "v1/chat/completions"
        self._stall_seconds = limits().stall_seconds

    async def look_up(self, route: str, body: object = None, *, at_root: bool = False) -> dict[str, Any]:
        """A JSON object, or an empty one if the server has no such route. `at_root` is beside `/v1`."""
        if at_root:
            route = f"{str(self.http.base_url).rstrip('/').removesuffix('/v1')}/{route}"
        async with self._watched():
            response = await self.http.request("GET" if body is None else "POST", route, json=body)
        if not at_root and response.status_code in {401, 403, 429, 502, 503, 504}:
            raise self._refusal(response)
        return _object_in(response.text) if response.is_success else {}

    async def stream(self, body: Mapping[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        """The chunks of a chat completion."""
        # Escaping everything outside ASCII lets even half a surrogate pair through.
        request = self.http.build_request(
            "POST", self._chat_route, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        async with self._watched():
            response = await self.http.send(request, stream=True)
        try:
            if not (response.is_success and "event-stream" in response.headers.get("Content-Type", "")):
                async with self._watched():
                    await response.aread()
                raise self._refusal(response)
            payloads = _payloads(response)
            while True:
                async with self._watched():
                    payload = await anext(payloads, "[DONE]")
                if payload == "[DONE]":
                    return
                if not (chunk := _object_in(payload)):
                    raise self.garbled()
                if chunk.get("error"):
                    raise self._failure("failed in mid-reply", self._said(payload))
                yield chunk
        finally:
            await response.aclose()

    def cut_off(self) -> TransientError:
        return TransientError(f"{self._who} was cut off before its reply was complete. See its log.")

    def garbled(self) -> EngineError:
        return EngineError(f"{self._who} sent something that is not a chat completion. Check the URL.")

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._stall_seconds):
                yield
        except TimeoutError:
            raise EngineLostError(
                f"{self._who} is too slow: it timed out after {self._stall_seconds} s of silence. "
                "To wait longer, raise BOLTVOICE_MAX_STALL_SECONDS."
            ) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            reason = str(error) or f"no connection in {_CONNECT_SECONDS} s"
            raise TransientError(
                f"{self._who} is down or cannot be reached ({reason}). Start it, or check the URL."
            ) from None
        except httpx2.RequestError:
            raise self.cut_off() from None

    def _refusal(self, response: httpx2.Response) -> BoltvoiceError:
        status, said = response.status_code, self._said(response.text)
        if response.is_success:
            return self.garbled()
        if status in (401, 403):
            return EngineError(f"{self._who} says that we are unauthorised ({status}). {self._key_advice()}")
        if response.is_redirect:
            return EngineError(f"{self._who} redirects elsewhere ({status}). Give the final URL.")
        if status not in _WORTH_RETRYING:
            return self._failure(f"refused the request ({status})", said)
        wait = retry_after(response.headers.get("Retry-After", ""), time.time())
        what = "has rate-limited us" if status == 429 else "failed" if status == 500 else "is unavailable"
        asks = "" if wait is None else f" It asks for a wait of {wait:.0f} s."
        return DeclinedError(f"{self._who} {what} ({status}): {said}.{asks}", wait)

    def _failure(self, what: str, said: str) -> BoltvoiceError:
        if any(phrase in said.lower() for phrase in ("context size", "context length", "context window")):
            return ContextOverflowError(f"{self._who} {what}: {said}. Set --context to what it holds.")
        return EngineError(f"{self._who} {what}: {said}.")

    def _key_advice(self) -> str:
        if self._address is None or self._address.key_variable is None:
            return "Name the environment variable that holds its key."
        verb = "Check the" if self._address.key else "Put its"
        return f"{verb} key in {self._address.key_variable}."

    def _said(self, text: str) -> str:
        """The server's own explanation, on one line. Some servers quote the key."""
        fields = _object_in(text)
        error = fields.get("error") or fields.get("detail") or fields.get("message") or text
        said = str(error.get("message", error) if isinstance(error, dict) else error)
        if self._address and self._address.key:
            said = said.replace(self._address.key, "[key]")
        said = "".join(filter(str.isprintable, " ".join(said.split())))
        return said[:300].rstrip(".") or "it gave no reason"


def retry_after(header: str, now: float) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        date = email.utils.parsedate_tz(header)
        return None if date is None else max(0.0, email.utils.mktime_tz(date) - now)


async def _payloads(response: httpx2.Response) -> AsyncGenerator[str, None]:
    """The data of each whole line. `aiter_lines` would also split at a U+2028 inside a string."""
    rest = b""
    async for block in response.aiter_bytes():
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (payload := line[5:].strip()):
                yield payload.decode(errors="replace")


def _object_in(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
