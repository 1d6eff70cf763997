"""Small files in the shapes of the publishers' own."""

import json

from boltvoice.evals.suite import Sources
from boltvoice.evals.trial import Mode, Trial

BOOK = {
    "name": "ferry.book",
    "description": "Book a crossing.",
    "parameters": {
        "type": "dict",
        "properties": {
            "port": {"type": "string"},
            "seats": {"type": "integer", "optional": True},
            "length": {"type": "float"},
            "place": {"type": "tuple", "items": {"type": "float"}},
            "meals": {"type": "array", "items": {"type": "string"}, "enum": ["soup", "pie"]},
            "driver": {"type": "dict", "properties": {"name": {"type": "any"}, "age": {"type": "integer"}}},
        },
        "required": ["port"],
    },
}


def write_rows(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


async def play(suite, data, engine, judge=None):
    """The outcome of the suite's first case."""
    trial = Trial(engine, Mode(thinking=False, conversational=False), seed=0, max_tokens=120, judge=judge)
    (outcome,) = await suite.cases(Sources(data))[0].play(trial)
    return outcome
