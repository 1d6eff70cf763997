"""Whether a call's arguments are those that a scenario expects."""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from boltvoice.chat.messages import ToolCall, ToolSpec
from boltvoice.chat.notation import compact
from boltvoice.chat.schema import flat_parameters
from boltvoice.errors import InputError
from boltvoice.evals import phrases
from boltvoice.yaml_fields import read_scalar

# The values that JSON carries as text, by their schema's format or type.
_READERS: dict[str, TypeAdapter[Any]] = {
    "time": TypeAdapter(datetime.time),
    "date": TypeAdapter(datetime.date),
    "date-time": TypeAdapter(datetime.datetime),
    "duration": TypeAdapter(datetime.timedelta),
    "number": TypeAdapter(Decimal),
}


def call_fits(expected: object, call: ToolCall, tools: Sequence[ToolSpec]) -> bool:
    """`fits` for a whole call, by the schema of its tool."""
    schema = None
    with suppress(InputError, StopIteration):
        schema = flat_parameters(next(tool.parameters for tool in tools if tool.name == call.name))
    return fits(expected, call.arguments, schema)


def fits(expected: object, actual: object, schema: Mapping[str, Any] | None = None) -> bool:
    """Return whether an argument is as expected. A mapping may have further keys, and text is a pattern.

    The call's own value says how the expected one is read, so an unquoted `yes`, `7` or `1.10` fits whichever
    of text, a boolean and a number the tool takes. Where the flattened `schema` makes text a time or the
    like, the two are compared as that.
    """
    schema = schema or {}
    if isinstance(expected, Mapping):
        parts = schema.get("properties", {})
        return isinstance(actual, Mapping) and all(
            fits(value, actual.get(key), parts.get(key)) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(fits(*pair, schema.get("items")) for pair in zip(expected, actual, strict=True))
        )
    if expected == "*":
        return actual is not None
    written = expected if isinstance(expected, str) else compact(expected)
    options = phrases.alternatives(written)
    if isinstance(actual, str):
        reader = _READERS.get(schema.get("format", schema.get("type", "")))
        if reader and any(_same(option, actual, reader) for option in options):
            return True
        return phrases.matches(actual, written, symbols=True)
    return any(read_scalar(option, (type(actual),)) == actual for option in options)


def _same(expected: str, actual: str, reader: TypeAdapter[Any]) -> bool:
    """An expected time without a zone is met in any zone."""
    padded = f"0{expected}" if expected[1:2] == ":" else expected  # "9:30"
    try:
        wanted, given = reader.validate_python(padded), reader.validate_python(actual)
    except ValidationError:
        return False
    if isinstance(wanted, datetime.time | datetime.datetime) and wanted.tzinfo is None:
        given = given.replace(tzinfo=None)
    return bool(wanted == given)
