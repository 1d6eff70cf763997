"""A reply as an instance of a type."""

from collections.abc import Awaitable, Callable
from typing import Any

import pydantic

from boltvoice.agent.tools.signatures import describe
from boltvoice.chat.messages import Message, Schema
from boltvoice.chat.notation import compact
from boltvoice.errors import BoltvoiceError

_TRIES = 3


async def structured_reply(
    shape: pydantic.TypeAdapter[Any], generate: Callable[[Message, Schema], Awaitable[str | None]]
) -> tuple[str, object]:
    """Return the JSON and its value. `generate` returns None for a reply that was cut off.

    The grammar holds the reply to the schema. A type's own validators may still need a retry.
    """
    schema, fault = shape.json_schema(), ""
    order = f"Give your answer as JSON with this schema: {compact(schema)}"
    for _ in range(_TRIES):
        text = await generate(
            Message("user", f"{order}\nAvoid this fault: {fault}" if fault else order), schema
        )
        if text is None:
            raise BoltvoiceError("The structured reply was cut off. Raise max_tokens.")
        try:
            return text, shape.validate_json(text)
        except pydantic.ValidationError as error:
            fault = describe(error)
    raise BoltvoiceError(f"The model gave no valid reply in {_TRIES} tries: {fault}")
