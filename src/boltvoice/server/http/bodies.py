"""Reading JSON from a client."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic_core
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from boltvoice.chat.messages import Message, Prompt
from boltvoice.engine.protocol import Engine
from boltvoice.errors import ContextOverflowError
from boltvoice.server.http.refusals import Refusal
from boltvoice.settings import limits

_MOST_CHARACTERS_A_TOKEN = 12  # Prose has about four.
_QUICK_CHARACTERS = 4096  # Milliseconds of work, even as one word.


def read_json(data: bytes) -> Any:
    """Raises a 400 for bad syntax, NaN, infinities, broken Unicode and deep nesting."""
    deepest = limits().json_depth
    too_deep = Refusal(
        400,
        "invalid_json",
        f"The JSON is nested more than {deepest} deep. Flatten it, or raise BOLTVOICE_MAX_JSON_DEPTH.",
    )
    try:
        value = pydantic_core.from_json(data.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep from None
        raise Refusal(400, "invalid_json", f"The body is not valid JSON in UTF-8: {error}.") from None
    level: list[Any] = [[value]]
    for _ in range(deepest + 1):
        groups = (group.values() if type(group) is dict else group for group in level)
        items = [item for group in groups for item in group]
        if math.inf in items or -math.inf in items:  # Such as 1e999, which could not be sent back as JSON.
            raise Refusal(400, "invalid_json", "The JSON has a number too large to hold. Send a smaller one.")
        level = [item for item in items if type(item) in (dict, list)]
    if level:
        raise too_deep
    return value


def check_length(characters: int, context: int) -> None:
    """Refuse text that cannot fit however it is split. Tokenizing megabytes would stall other clients."""
    if characters > _MOST_CHARACTERS_A_TOKEN * context:
        raise ContextOverflowError(
            f"The prompt has {characters:,} characters and the context holds {context:,} tokens. "
            "Shorten it, or raise --context."
        )


async def tokenize_aside(prompt: Prompt, engine: Engine) -> None:
    """Tokenize long text in a thread, so that the event loop finds it in the tokenizer's cache."""
    if sum(len(message.content) for message in prompt.messages) > _QUICK_CHARACTERS:
        await asyncio.to_thread(engine.count, prompt)


async def admit_message(text: str, engine: Engine) -> None:
    """`check_length` and `tokenize_aside`, for what a user says."""
    check_length(len(text), engine.context)
    await tokenize_aside(Prompt((Message("user", text.strip()),)), engine)


class _JsonRequest(Request):
    async def json(self) -> Any:
        return read_json(await self.body())


class JsonRoute(APIRoute):
    """Its body goes through `read_json` whatever its declared type, which curl and game engines get wrong.

    That opens nothing to other sites' forms, because the guard checks their origin.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_as_json
