"""Reading NeMo Gym's rows: a Responses API request, and the fields of one of six of its verifiers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema
import pydantic

from boltvoice.chat.messages import Prompt, ToolCall
from boltvoice.chat.wire import optional, prompt_from_wire, required
from boltvoice.errors import InputError
from boltvoice.tasks import formats, smalltalk
from boltvoice.tasks.calls import call_verifier, overlapping_words
from boltvoice.tasks.checks import Check, text_verifier
from boltvoice.tasks.ifeval import Instruction
from boltvoice.tasks.judge import USUAL_PRINCIPLE
from boltvoice.tasks.task import Reply, Task, Verdict, Verifier, failed
from boltvoice.textfiles import read_jsonl

Row = Mapping[str, Any]

_BARE = {"responses_create_params", "id", "uuid", "dataset", "metadata"}
_REPEATING = ("combination:repeat_prompt", "copy:", "new:copy")


def read_rows(path: Path) -> list[Task]:
    """Return a task for each row. Raises `InputError`, naming the file and line."""
    tasks = []
    for line, row in read_jsonl(path):
        try:
            tasks.append(_task(f"{path.name}:{line}", row))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if not tasks:
        raise InputError(f"{path} has no rows. Put one JSON object on each line.")
    return tasks


def _task(name: str, row: Row) -> Task:
    prompt = _prompt(required(row, "responses_create_params", dict))
    fields = {**row, **optional(row, "verifier_metadata", {})}
    if "expected_action" in fields:
        calls = _expected_calls(required(fields, "expected_action", dict))
        verify = call_verifier(*calls, same_text=overlapping_words) if calls else text_verifier(prompt)
        return Task(name, "tool_calling", "call" if calls else "no_call", prompt, verify)
    if "instruction_id_list" in fields:
        return Task(name, "instruction_following", "ifeval", prompt, _instructions(prompt, fields))
    if "schema_str" in fields:
        notation = optional(fields, "schema_type", "json").lower()
        return Task(name, "structured_outputs", notation, prompt, _structured(prompt, notation, fields))
    if "verifier" in fields:
        verifier = required(fields, "verifier", dict)
        return Task(
            name, "formatting", str(verifier.get("type")), prompt, text_verifier(prompt, _formatted(verifier))
        )
    if "principle" in fields or "genrm" in str(fields.get("agent_ref")).lower() or fields.keys() <= _BARE:
        principle = optional(fields, "principle", "") or USUAL_PRINCIPLE
        return Task(name, smalltalk.FAMILY, "chat", prompt, text_verifier(prompt), principle)
    raise InputError(
        "this row is for a verifier that boltvoice does not have. "
        "Give it expected_action, instruction_id_list, schema_str, verifier or principle."
    )


def _prompt(request: Row) -> Prompt:
    instructions, items = optional(request, "instructions", ""), request.get("input")
    messages: list[dict[str, Any]] = [{"role": "system", "content": instructions}] if instructions else []
    for item in (
        [{"role": "user", "content": items}] if isinstance(items, str) else _objects(request, "input")
    ):
        match item.get("type") or "message":
            case "message":
                messages.append({"role": item.get("role"), "content": _text(item.get("content"))})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                call = {"id": item.get("call_id"), "type": "function", "function": item}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                result = {"tool_call_id": item.get("call_id"), "content": _text(item.get("output"))}
                messages.append({"role": "tool", **result})
            case "reasoning":
                pass  # Earlier thoughts are not shown to the model.
            case other:
                raise InputError(f"input has an item of the type {other!r:.60}. Use messages and calls.")
    listed = _objects(request, "tools") if request.get("tools") else []
    tools = [{"type": "function", "function": tool.get("function", tool)} for tool in listed]
    return prompt_from_wire({"messages": messages, "tools": tools})


def _text(content: object) -> object:
    if not isinstance(content, list):
        return content
    texts = [part.get("text") if isinstance(part, dict) else None for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise InputError("input has a part that is not text. Leave out images and files.")
    return "".join(map(str, texts))


def _objects(fields: Row, key: str) -> list[dict[str, Any]]:
    listed: list[Any] = required(fields, key, list)
    if not all(isinstance(item, dict) for item in listed):
        raise InputError(f"{key} must be a list of objects.")
    return listed


def _json_object(fields: Row, key: str) -> dict[str, Any]:
    """Return an object, which Gym writes as a string of JSON."""
    try:
        value = json.loads(fields[key]) if isinstance(fields.get(key), str) else fields.get(key)
    except (ValueError, RecursionError):
        raise InputError(f"{key} is not JSON.") from None
    return required({key: value}, key, dict)


def _expected_calls(action: Row) -> list[ToolCall]:
    kind = required(action, "type", str)
    if kind not in ("message", "function_call", "function_call_batch"):
        raise InputError(
            f"expected_action is {kind!r:.60}. Use message, function_call or function_call_batch."
        )
    calls = [] if kind == "message" else [action] if kind == "function_call" else _objects(action, "calls")
    return [ToolCall("", required(call, "name", str), _json_object(call, "arguments")) for call in calls]


def _instructions(prompt: Prompt, fields: Row) -> Verifier:
    """All must be followed. With partial credit, a reply earns the share that it follows."""
    ids, arguments = (required(fields, key, list) for key in ("instruction_id_list", "kwargs"))
    if len(ids) != len(arguments) or not all(isinstance(each, dict | None) for each in arguments):
        raise InputError("kwargs must have an object for each id in instruction_id_list.")
    wanted = [Instruction.of(str(name), given) for name, given in zip(ids, arguments, strict=True)]
    checks = (Check(f"It does not follow {each}.", each.followed_by) for each in wanted)
    return text_verifier(prompt, *checks, may_repeat=any(each.id.startswith(_REPEATING) for each in wanted))


def _structured(prompt: Prompt, notation: str, fields: Row) -> Verifier:
    if notation not in formats.READERS:
        raise InputError(f"schema_type is {notation!r:.60}. Use one of {', '.join(formats.READERS)}.")
    schema = _json_object(fields, "schema_str")
    try:
        jsonschema.Draft202012Validator.check_schema(formats.closed(schema))
    except jsonschema.SchemaError as error:
        raise InputError(f"schema_str is not a JSON Schema: {error.message:.200}") from None
    complaint = f"It is not {notation.upper()} that fits the schema."
    if fields.get("response_mode") != "tool_call":
        fitting = Check(complaint, lambda text: formats.fits(formats.read(text, notation, schema), schema))
        return text_verifier(prompt, fitting)

    name, key = optional(fields, "tool_name", ""), optional(fields, "tool_payload_key", "")

    def verify(reply: Reply) -> Verdict:
        if len(reply.calls) != 1 or name not in ("", reply.calls[0].name):
            return failed(f"It should make one call, of {name or 'the right tool'}.")
        arguments = reply.calls[0].arguments
        if not formats.fits(arguments.get(key) if key else arguments, schema):
            return failed(complaint)
        return call_verifier(reply.calls[0])(reply)

    return verify


def _formatted(verifier: Row) -> Check:
    match verifier.get("type"):
        case "regex":
            patterns = _patterns(required(verifier, "verify_regex", list))
            least = _count(verifier, "verify_min_matches")

            def enough(text: str) -> float:
                matching = sum(any(each.search(line) for each in patterns) for line in text.splitlines())
                return min(1, matching / least)

            return Check(f"At least {least} lines should have the format.", enough)
        case "string_match":
            markers = set(map(str, required(verifier, "expected_markers", list)))
            shapes = _patterns(optional(verifier, "patterns", []))

            def just_those(text: str) -> bool:
                written = {found[0] for shape in shapes for found in shape.finditer(text)}
                return written <= markers and all(marker in text for marker in markers)

            return Check(f"It should have the markers {sorted(markers)} and no others.", just_those)
    raise InputError(f"verifier.type is {verifier.get('type')!r:.60}. Use regex or string_match.")


def _count(fields: Row, key: str) -> int:
    """A table's export writes 2 as 2.0, and sometimes as text."""
    try:
        return max(1, pydantic.TypeAdapter(int).validate_python(fields.get(key) or 1))
    except pydantic.ValidationError:
        raise InputError(f"{key} is {fields[key]!r:.60}. Give a whole number.") from None


def _patterns(sources: list[Any]) -> list[re.Pattern[str]]:
    try:
        return list(map(re.compile, sources))
    except (re.error, TypeError) as error:
        raise InputError(f"The verifier has something that is no regular expression: {error}.") from None
