"""Reading a YAML file into a pydantic model, as its author meant it.

YAML guesses a value's type from its looks, so that `no` is false, `007` is 7 and `12:30` is 750. Here the
model's field decides. Where that is `Any`, a value is text unless it is `true`, `false`, `null`, or a number
that loses no digit. Where a list is expected, one item may stand alone.
"""

import contextlib
import dataclasses
import difflib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ValidationError

from boltvoice.errors import InputError
from boltvoice.textfiles import read_text
from boltvoice.yaml_nodes import LineError, Node, parse

Model = TypeVar("Model", bound=BaseModel)

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3}){0,30}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,2})?")
_INDENT = re.compile(r"^[ \t\xa0]*(-[ \t\xa0]+)*", re.MULTILINE)
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_EXPECTED = dict.fromkeys(("model_type", "dict_type", "dataclass_type"), "input should be keys and values")


def read_yaml(path: Path, model: type[Model]) -> Model:
    """Raises `InputError`, naming the file and line, if the file is not a valid `model`."""
    return read_located(path, model)[0]


@dataclasses.dataclass(frozen=True, slots=True)
class Lines:
    """Where a file's values are, for the mistakes that only show after it is read."""

    path: Path
    root: Node

    def of(self, *keys: str | int) -> int:
        """The line of the value that `keys` lead to, or of the nearest one around it."""
        return _follow(self.root, keys)[0].line

    def error(self, keys: Iterable[str | int], message: str) -> InputError:
        return InputError(f"{self.path}, line {self.of(*keys)}: {message}")


def read_located(path: Path, model: type[Model]) -> tuple[Model, Lines]:
    """As `read_yaml`, with the line of every value."""
    text = read_text(path)
    if text.lstrip().startswith("```"):  # It was copied with its Markdown fence.
        text = _FENCE.sub("", text)
    errors = []
    # YAML forbids indenting with tabs, and the width that they had in the author's editor is not recorded.
    for spaced in dict.fromkeys(_with_spaces(text, width) for width in (None, 2, 4, 8)):
        try:
            root = parse(spaced)
            return _validated(root, model), Lines(path, root)
        except LineError as error:
            errors.append(error)
    furthest = max(errors, key=lambda error: ("not YAML" not in str(error), error.line))
    raise InputError(f"{path}, line {furthest.line}: {furthest}")


def read_scalar(text: str, kinds: Collection[object]) -> object:
    """What unquoted `text` means where the types `kinds` are allowed. If it is none of them, it is text."""
    if NoneType in kinds and text in _NULLS:
        return None
    if bool in kinds and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if (int in kinds or float in kinds) and not (str in kinds and re.match("0[0-9]", text)):
        if _INTEGER.fullmatch(text):
            return int(text)
        if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
    return text


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence that helps whoever wrote `name` where one of `known` belongs."""
    if near := difflib.get_close_matches(name.lower()[:100], list(known), n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Use one of: {', '.join(known)}." if known else "There are none."


def _with_spaces(text: str, width: int | None) -> str:
    """Web pages indent with no-break spaces. With no `width`, tabs stay, as a block of text may hold them."""
    if "\xa0" in text:
        text = _INDENT.sub(lambda indent: indent[0].replace("\xa0", " "), text).replace(":\xa0", ": ")
    return _INDENT.sub(lambda indent: indent[0].expandtabs(width), text) if width and "\t" in text else text


def _validated(root: Node, model: type[Model]) -> Model:
    try:
        return model.model_validate(_value(root, model))
    except ValidationError as error:
        # A union fails once for each member. The one that got deepest is the one that the author meant.
        found = [(*_follow(root, each["loc"]), each) for each in error.errors(include_url=False)]
        first = found[0][1]
        within = (each for each in found if each[1][: len(first)] == first)
        node, names, problem = max(within, key=lambda each: (len(each[1]), len(each[2]["loc"])))
        if problem["type"] == "missing":
            raise LineError(node.line, f"{problem['loc'][-1]!r} is missing. Add it.") from error
        message = _EXPECTED.get(problem["type"], problem["msg"]).removeprefix("Value error, ").rstrip(".")
        if isinstance(node.value, str) and problem["type"] != "value_error":
            message += f", not {node.value[:60]!r}"
        name = "".join([f"{key}: " for key in names if isinstance(key, str)][-1:])
        raise LineError(node.line, f"{name}{message[:1].lower()}{message[1:]}.") from error


def _follow(node: Node, keys: Iterable[str | int]) -> tuple[Node, list[str | int]]:
    """Pydantic's locations also name union members, so a key that leads nowhere is passed over."""
    followed: list[str | int] = []
    for key in keys:
        children: Any = node.value
        if not isinstance(children, str):
            with contextlib.suppress(LookupError, TypeError):
                node = children[key]
                followed.append(key)
    return node, followed


def _value(node: Node, annotation: object) -> object:
    kinds = _kinds(annotation)
    lists = [kind for kind in kinds if get_origin(kind) in (list, tuple, set, frozenset)]
    if isinstance(node.value, list):
        return [_value(item, _item(lists[0], i) if lists else Any) for i, item in enumerate(node.value)]
    blank = node.value == "" and not node.quoted
    if lists and all(kind in lists or kind is NoneType for kind in kinds):
        if NoneType in kinds and not node.quoted and node.value in _NULLS:
            return None
        return [] if blank else [_value(node, _item(lists[0], 0))]
    if isinstance(node.value, dict):
        return _mapping(node.value, kinds)
    if node.quoted:
        return node.value
    if blank and all(_fields(kind) is not None or get_origin(kind) is dict for kind in kinds):
        return {}
    if Any in kinds or object in kinds:
        return _open(node.value)
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    return node.value if node.value in choices else read_scalar(node.value, {*kinds, *map(type, choices)})


def _mapping(items: Mapping[str, Node], kinds: tuple[object, ...]) -> dict[str, object]:
    for kind in kinds:
        if get_origin(kind) in (dict, Mapping):
            return {key: _value(node, get_args(kind)[1]) for key, node in items.items()}
    records = [(kind, fields) for kind in kinds if (fields := _fields(kind)) is not None]
    kind, fields = max(records, key=lambda record: len(record[1].keys() & items), default=(None, {}))
    if kind and getattr(kind, "model_config", {}).get("extra") != "allow":
        for key, node in items.items():
            if key not in fields:
                raise LineError(node.line, f"{key[:60]!r} is not a key here. {suggestion(key, fields)}")
    return {key: _value(node, fields.get(key, Any)) for key, node in items.items()}


def _open(text: str) -> object:
    if text.lower() in ("true", "false") or text in _NULLS:
        return read_scalar(text, (bool, NoneType))
    number, shape = read_scalar(text, (float,)), _NUMBER.fullmatch(text)
    return number if str(number) == text or (shape and shape["exponent"]) else text


def _item(sequence: object, index: int) -> object:
    items = [item for item in get_args(sequence) if item is not ...] or [Any]
    return items[min(index, len(items) - 1)]


def _kinds(annotation: object) -> tuple[object, ...]:
    """The members of a union, without their constraints."""
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return tuple(kind for member in get_args(annotation) for kind in _kinds(member))
    return (annotation,)


@cache
def _fields(kind: object) -> dict[str, object] | None:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return get_type_hints(kind) if dataclasses.is_dataclass(kind) else None
