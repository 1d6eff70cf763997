"""Whether calls match BFCL's answers. The rules, odd ones included, are the leaderboard's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from boltvoice.chat.messages import ToolCall
from boltvoice.evals.suites.bfcl_functions import Function, Parameter, tool_name

_MAY_BE_ABSENT = ""
_PYTHON_TYPES: Mapping[str, type] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_SPELLING = str.maketrans("'", '"', " ,./-_*^")


@dataclass(frozen=True, slots=True)
class Answer:
    """One right call."""

    function: Function
    accepted: Mapping[str, Sequence[Any]]
    """The right values of each argument. An empty string among them means that it may be left out."""


def fault(answers: Sequence[Answer], calls: Sequence[ToolCall]) -> str:
    """Return why `calls`, in any order, are not the answers, or "" if they are."""
    if len(calls) != len(answers):
        return f"Calls made: {len(calls)}. Calls expected: {len(answers)}."
    unmatched = list(calls)
    for answer in answers:
        faults = [_call_fault(answer, call) for call in unmatched]
        if all(faults):
            return faults[0]
        del unmatched[faults.index("")]
    return ""


def _call_fault(answer: Answer, call: ToolCall) -> str:
    if call.name != (expected := tool_name(answer.function.name)):
        return f"It called {call.name}, not {expected}."
    declared = answer.function.parameters.properties or {}
    needed = (name for name, values in answer.accepted.items() if _MAY_BE_ABSENT not in values)
    for name in (*answer.function.parameters.required, *needed):
        if name not in call.arguments:
            return f"The call of {call.name} lacks {name}."
    for name, value in call.arguments.items():
        if name not in declared or name not in answer.accepted:
            return f"The call of {call.name} should not have {name}."
        if not _is_right(value, declared[name], answer.accepted[name]):
            return f"{name} is {value!r:.200}, which is not among {answer.accepted[name]!r:.200}."
    return ""


def _is_right(value: Any, declared: Parameter, accepted: Sequence[Any]) -> bool:
    kind = _PYTHON_TYPES[declared.json_type]
    # A whole number passes for a float as an argument, though not as an item of one.
    given = float if (kind, type(value)) == (float, int) else type(value)
    if given not in (kind, _type_of(accepted)):
        return False
    item_kind = _PYTHON_TYPES[declared.items.json_type] if declared.items else None
    if given is kind is list and item_kind and not any(_items_fit(value, item_kind, one) for one in accepted):
        return False
    if _type_of(accepted) not in (kind, None):  # Such an answer names a variable, which is matched exactly.
        return value in accepted
    if kind is dict:
        return any(_same_fields(value, one) for one in accepted)
    if kind is list:
        same = _same_fields if item_kind is dict else _same
        lists: list[Any] = [[] if one == _MAY_BE_ABSENT else one for one in accepted]
        return any(
            isinstance(one, list) and len(one) == len(value) and all(map(same, value, one)) for one in lists
        )
    return any(_same(value, one) for one in accepted)


def _type_of(accepted: Sequence[Any]) -> type | None:
    return next((type(one) for one in accepted if one != _MAY_BE_ABSENT), None)


def _items_fit(items: Sequence[Any], kind: type, accepted: Any) -> bool:
    return not isinstance(accepted, list) or all(type(item) in (kind, _type_of(accepted)) for item in items)


def _same_fields(value: Any, accepted: Any) -> bool:
    """`accepted` lists the right values of each key, as an answer does for each argument."""
    if not (isinstance(value, dict) and isinstance(accepted, dict) and value.keys() <= accepted.keys()):
        return False
    listed = {key: values if isinstance(values, list) else [values] for key, values in accepted.items()}
    return all(
        any(_same(value[key], one) for one in values) if key in value else _MAY_BE_ABSENT in values
        for key, values in listed.items()
    )


def _same(value: Any, accepted: Any) -> bool:
    """Case, spaces and some punctuation are ignored, so that "April 1, 2024" is also "april 1 2024"."""
    if isinstance(value, str) and isinstance(accepted, str):
        return value.translate(_SPELLING).lower() == accepted.translate(_SPELLING).lower()
    return bool(value == accepted)
