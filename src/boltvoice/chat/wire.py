"""Converts messages and tools to and from OpenAI's chat-completions format."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from boltvoice.chat.history import steps
from boltvoice.chat.messages import Message, Prompt, Role, ToolCall, ToolSpec
from boltvoice.chat.output import MalformedCall, Parsed, Thought, Words
from boltvoice.chat.parsing.calls import TOOL_NAME
from boltvoice.chat.schema import flat_parameters
from boltvoice.errors import InputError
from boltvoice.settings import limits

T = TypeVar("T")

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_KINDS = {str: "a string", list: "a list", dict: "an object", bool: "true or false"}


def prompt_from_wire(request: Mapping[str, Any]) -> Prompt:
    """Read `messages`, `tools` and `chat_template_kwargs`. Raises `InputError`, naming what is wrong."""
    request = _expect(request, dict, "The request")
    _check_json(request, "The request")
    listed = _expect(request.get("messages"), list, "messages")
    if not listed:
        raise InputError("messages is empty. Send at least one message.")
    messages = tuple(message_from_wire(one, f"messages[{at}]", past=True) for at, one in enumerate(listed))
    steps(messages)
    switches = optional(request, "chat_template_kwargs", {})
    return Prompt(
        messages,
        tools_from_wire(optional(request, "tools", [])),
        thinking=optional(switches, "enable_thinking", False, "chat_template_kwargs"),
        conversational=optional(switches, "conversational_mode", False, "chat_template_kwargs"),
        preserve_thinking=optional(switches, "preserve_thinking", False, "chat_template_kwargs"),
    )


def message_from_wire(message: object, where: str = "message", *, past: bool = False) -> Message:
    """Read one message. Errors call it `where`.

    In a `past` one, a call's arguments that are no JSON object are kept as text. A model wrote them, and a
    client sends them again with every request, so a refusal would end its conversation for good.
    """
    fields = _expect(message, dict, where)
    role = _ROLES.get(_expect(fields.get("role"), str, f"{where}.role"))
    if role is None:
        raise InputError(f"{where}.role is {fields['role']!r:.60}. Use one of {', '.join(_ROLES)}.")
    calls = optional(fields, "tool_calls", [], where)
    if calls and role != "assistant":
        raise InputError(f"{where} has tool_calls, which only an assistant message may have.")
    content = fields.get("content")
    parts: tuple[str, ...] = ()
    if isinstance(content, list):
        parts = tuple(_part(part, f"{where}.content[{at}]") for at, part in enumerate(content))
    elif content is not None or role != "assistant":
        _expect(content, str, f"{where}.content")
    return Message(
        role,
        content if isinstance(content, str) else "".join(parts),
        reasoning=optional(fields, "reasoning_content", "", where)
        or optional(fields, "reasoning", "", where),
        tool_calls=tuple(_call(call, f"{where}.tool_calls[{at}]", past) for at, call in enumerate(calls)),
        tool_call_id=optional(fields, "tool_call_id", "", where) or None,
        parts=parts,
    )


def tools_from_wire(tools: object) -> tuple[ToolSpec, ...]:
    listed = _expect(tools, list, "tools")
    if len(listed) > (most := limits().tools):
        raise InputError(f"There are {len(listed)} tools and the limit is {most}. Raise BOLTVOICE_MAX_TOOLS.")
    _check_json(listed, "tools")
    specs: dict[str, ToolSpec] = {}
    for index, tool in enumerate(listed):
        where = f"tools[{index}].function"
        name, function = _function(tool, f"tools[{index}]")
        if name in specs:
            raise InputError(f"{where}.name repeats {name!r}. Give each tool its own name.")
        parameters = optional(function, "parameters", {}, where)
        try:
            flat_parameters(parameters)
        except InputError as error:
            raise InputError(f"{where}.parameters: {error}") from None
        specs[name] = ToolSpec(name, optional(function, "description", "", where), parameters)
    return tuple(specs.values())


def message_to_wire(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.parts:
        fields["content"] = [{"type": "text", "text": part} for part in message.parts]
    if message.reasoning:
        fields["reasoning_content"] = message.reasoning
    if message.tool_calls:
        fields["content"] = fields["content"] or None
        fields["tool_calls"] = [_call_to_wire(call) for call in message.tool_calls]
    if message.tool_call_id is not None:
        fields["tool_call_id"] = message.tool_call_id
    return fields


def tool_to_wire(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}


def parsed_to_wire(events: Sequence[Parsed]) -> dict[str, Any]:
    """Return the reasoning, text and calls that a parser found in one generation."""
    calls = (event for event in events if isinstance(event, ToolCall))
    return {
        "reasoning": "".join(event.text for event in events if isinstance(event, Thought)).strip(),
        "content": "".join(event.text for event in events if isinstance(event, Words)).strip(),
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in calls],
        "malformed": any(isinstance(event, MalformedCall) for event in events),
    }


def required(fields: Mapping[str, Any], key: str, kind: type[T]) -> T:
    """Return a field, which must be present and of this kind. Raises `InputError`."""
    return _expect(fields.get(key), kind, key)


def optional(fields: Mapping[str, Any], key: str, default: object, where: str = "") -> Any:
    """Return a field of the same type as `default`, which stands in if it is absent or null."""
    value = fields.get(key)
    return default if value is None else _expect(value, type(default), f"{where}.{key}".lstrip("."))


def _call_to_wire(call: ToolCall) -> dict[str, Any]:
    arguments = json.dumps(dict(call.arguments), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _part(part: object, where: str) -> str:
    fields = _expect(part, dict, where)
    kind = fields.get("type")
    if kind not in ("text", "refusal"):
        raise InputError(
            f"{where} is of type {kind!r:.60}, and the model reads only text. Describe it in words."
        )
    return _expect(fields.get(kind), str, f"{where}.{kind}")


def _call(call: Any, where: str, past: bool) -> ToolCall:
    name, function = _function(call, where)
    written = function.get("arguments")
    try:
        arguments = _arguments(written, f"{where}.function.arguments")
    except _NoObjectError:
        if not past:
            raise
        arguments = {"unreadable_arguments": written if isinstance(written, str) else repr(written)}
    return ToolCall(optional(call, "id", "", where), name, arguments)


class _NoObjectError(InputError):
    """A call's arguments are not a JSON object."""


def _arguments(arguments: object, path: str) -> dict[str, Any]:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except RecursionError:
            raise InputError(f"{path} is nested too deep. Flatten it.") from None
        except ValueError:
            raise _NoObjectError(
                f"{path} is not valid JSON. Send an object, or one encoded as a string."
            ) from None
    _check_json(arguments, path, unicode=False)
    try:
        json.dumps(arguments, allow_nan=False, ensure_ascii=False, default=repr).encode()
    except UnicodeEncodeError:
        raise _NoObjectError(f"{path} has text that is not valid Unicode. Send whole characters.") from None
    except ValueError:
        raise _NoObjectError(f"{path} has NaN or an infinity, which JSON cannot hold. Send null.") from None
    if not isinstance(arguments, Mapping | None):
        raise _NoObjectError(f"{path} must be an object.")
    return dict(arguments or {})


def _function(holder: object, where: str) -> tuple[str, dict[str, Any]]:
    """Return the name and the fields of the function in a tool or a call."""
    fields = _expect(holder, dict, where)
    if fields.get("type") not in ("function", None):
        raise InputError(f'{where}.type is {fields["type"]!r:.60}. Only "function" is supported.')
    function = _expect(fields.get("function"), dict, f"{where}.function")
    name = _expect(function.get("name"), str, f"{where}.function.name")
    if not TOOL_NAME.fullmatch(name):
        raise InputError(f"{where}.function.name is {name!r:.60}. Use letters, digits and _ - . : / only.")
    return name, function


def _expect(value: object, kind: type[T], where: str) -> T:
    if kind is dict and isinstance(value, Mapping):
        value = dict(value)
    if not isinstance(value, kind):
        found = "missing" if value is None else _KINDS.get(type(value), "a number")
        raise InputError(f"{where} must be {_KINDS[kind]}, but it is {found}.")
    return value


def _check_json(value: object, where: str, *, unicode: bool = True) -> None:
    """Refuse what would fail later: deep nesting, and halves of surrogate pairs, which UTF-8 cannot hold."""
    deepest = limits().json_depth
    level = [value]
    for _ in range(deepest + 1):
        try:
            "".join(item for item in level if unicode and isinstance(item, str)).encode()
        except UnicodeEncodeError:
            raise InputError(f"{where} has text that is not valid Unicode. Send whole characters.") from None
        containers = [item for item in level if isinstance(item, Mapping | list)]
        if not containers:
            return
        level = [child for item in containers for child in item]
        level += [child for item in containers if isinstance(item, Mapping) for child in item.values()]
    raise InputError(
        f"{where} is nested more than {deepest} deep. Flatten it, or raise BOLTVOICE_MAX_JSON_DEPTH."
    )
