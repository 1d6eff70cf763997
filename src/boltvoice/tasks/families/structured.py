"""Writing down the facts of a sentence in a data format. Both the shape and the values are checked."""

import json

from boltvoice.chat.messages import Message, Prompt, Schema
from boltvoice.tasks import formats
from boltvoice.tasks.calls import same_value
from boltvoice.tasks.checks import Check, matches, mentions, text_verifier
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw

KINDS = ("json", "yaml", "json", "xml", "json_schema", "json", "yaml", "csv", "json", "toml")

# How each format begins, given its first key. It gives a first step towards one that the model hardly knows.
_BEGINNINGS = {"json": r"\{{", "yaml": "{}:", "toml": "{} ?=", "xml": "<", "csv": "{},"}


def make(kind: str, _: Draw, draw: Draw) -> tuple[Prompt, Verifier]:
    entry, notation = draw.one("structured.records"), kind.removesuffix("_schema")
    record = {key: draw.value(value) for key, value in entry["fields"].items()}
    types = {key: "integer" if isinstance(value, int) else "string" for key, value in record.items()}
    schema: Schema = {"type": "object", "properties": {key: {"type": name} for key, name in types.items()}}

    *others, last = record
    request = draw.say(
        f"structured.{'by_schema' if kind == 'json_schema' else 'by_keys'}",
        text=entry["text"].format(**record),
        format=draw.say(f"structured.{notation}"),
        keys=f"{', '.join(others)} and {last}",
        schema=json.dumps(schema),
    )
    prompt = Prompt((Message("system", draw.say("personas.plain")), Message("user", request)))

    def holds(text: str) -> float:
        data = formats.read(text, notation, schema)
        if not isinstance(data, dict):
            return 0
        return (1 + formats.fits(data, schema) + same_value(record, data)) / 3

    beginning = _BEGINNINGS[notation].format(f"({'|'.join(record)})")
    return prompt, text_verifier(
        prompt,
        Check(f"It should be {notation.upper()} for {record}, and nothing else.", holds),
        matches(rf"\A(```\w*\s+)?(---\s+)?{beginning}", "It should start with the data."),
        mentions(*record, *map(str, record.values())),
    )
