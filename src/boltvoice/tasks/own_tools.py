"""Tasks for a user's own tools, made from nothing but their declarations.

The requests are stilted, since they spell out each argument. They teach the syntax of the calls, when to make
none, and what to say afterwards. Scenarios teach how people really ask.
"""

import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.notation import name_in_words
from boltvoice.chat.schema import flat_parameters
from boltvoice.tasks.calls import call_verifier
from boltvoice.tasks.families.tool_calling import small_talk
from boltvoice.tasks.task import Split, Task
from boltvoice.tasks.templates import Draw
from boltvoice.tasks.tool_results import after_call

FAMILY = "own_tools"

_KINDS = ("call", "small_talk", "call", "after")
_VALUES = {"name|person|guest|customer": "person", "city|town|place|destination": "city", "day|date": "day"}


def task(setting: Prompt, split: Split, index: int, seed: int = 0) -> Task:
    """`setting` has the system prompt, and at least one tool."""
    draw, kind = Draw(split, FAMILY, seed, index), _KINDS[index % len(_KINDS)]
    tool = draw.random.choice(setting.tools)
    call = ToolCall("call_1", tool.name, _invented(flat_parameters(tool.parameters), "", draw))
    details = (draw.say("own_tools.detail", name=name, value=value) for name, value in _told(call.arguments))
    request = " ".join([draw.say("own_tools.request", action=name_in_words(tool.name)), *details])
    prompt, verify = (
        replace(setting, messages=(*setting.messages, Message("user", request))),
        call_verifier(call),
    )
    if kind == "small_talk":
        prompt, verify = small_talk(setting, draw)
    elif kind == "after":
        kind = draw.random.choice(("pending", "update", "failure")) if tool.background else "result"
        prompt, verify = after_call(kind, prompt, call, draw, "result")
    return Task(f"{FAMILY}/{split}/{seed}/{index}", FAMILY, kind, prompt, verify)


def _invented(flat: Mapping[str, Any], name: str, draw: Draw) -> Any:
    if flat.get("enum"):
        return draw.random.choice(flat["enum"])
    match flat["type"]:
        case "object":
            properties = flat.get("properties", {}).items()
            return {key: _invented(part, key, draw) for key, part in properties if key in flat["required"]}
        case "array":
            return [_invented(flat.get("items", {"type": "string"}), name, draw)]
        case "integer" | "number":
            return draw.random.randint(1, 9)
        case "boolean":
            return draw.random.random() < 0.5
        case "string" if flat.get("format") in ("date", "time", "date-time"):
            moment = datetime(2030, 1, 1) + timedelta(minutes=15 * draw.random.randrange(100_000))
            whole = moment.isoformat()
            return {"date": whole[:10], "time": whole[11:], "date-time": whole}[flat["format"]]
        case "string" if flat.get("format") == "uuid":
            return str(uuid.UUID(int=draw.random.getrandbits(128), version=4))
        case "string":
            return draw.value(next((kind for key, kind in _VALUES.items() if re.search(key, name)), "thing"))
    return None


def _told(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _told(part, f"{name} {name_in_words(key)}".strip())
    elif isinstance(value, list):
        for item in value:
            yield from _told(item, name)
    else:
        yield name, str(value).lower() if isinstance(value, bool) else value
