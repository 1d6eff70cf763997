"""Reading a YAML 1.2 file into a pydantic model, with errors that name the line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from boltvoice.errors import InputError
from boltvoice.textfiles import read_text
from boltvoice.yaml_fields import Unquoted

Model = TypeVar("Model", bound=BaseModel)
Keys = tuple[str | int, ...]

_MAX_DEPTH = 64
_MAX_GROWTH = 20
"""How many times its own size a document may reach through aliases."""
_QUOTE_IT = (
    "Indent with spaces, and put quotes around text that holds ': ' or a tab, or starts with a symbol."
)
_TOO_DEEP = f"this is nested more than {_MAX_DEPTH} deep. Flatten it."
_NUMBER_SIGN = re.compile(r" #\d")  # As in "order #12".
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_GAPS = (
    re.compile(r"^[ \t\xa0]*(-[ \t\xa0]+)*|(?<=:) ?\t+|(?<!\t)\t[ \t]*+(?=#|$)", re.MULTILINE),
    re.compile(r"^[- ]*\w+:\xa0", re.MULTILINE),
)
_EXPECTED = dict.fromkeys(("model_type", "dict_type"), "input should be keys and values")


@dataclass(frozen=True, slots=True)
class Lines:
    """The line of each value in a file, by the keys that lead to it."""

    path: Path
    by_keys: dict[Keys, int]

    def known(self, keys: Iterable[str | int]) -> Keys:
        """Return `keys` without those that lead nowhere, such as pydantic's names for a union's members."""
        found: Keys = ()
        for key in keys:
            found += (key,) if (*found, key) in self.by_keys else ()
        return found

    def of(self, *keys: str | int) -> int:
        return self.by_keys[self.known(keys)]

    def error(self, keys: Iterable[str | int], message: str) -> InputError:
        return InputError(f"{self.path}, line {self.of(*keys)}: {message}")


class _LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def read_yaml(path: Path, model: type[Model]) -> tuple[Model, Lines]:
    """Return the file as a `model`, and its lines. Raises `InputError`, naming the file and line."""
    errors = []
    for text in dict.fromkeys(_layouts(read_text(path))):
        lines = Lines(path, {(): 1})
        try:
            return _validate(model, _load(text, lines), lines), lines
        except _LineError as error:
            errors.append(error)
    furthest = max(errors, key=lambda error: ("not YAML" not in str(error), error.line))
    raise InputError(f"{path}, line {furthest.line}: {furthest}")


def _layouts(text: str) -> Iterator[str]:
    """Yield `text` as typed, and then without what pasting adds: a Markdown fence, tabs, no-break spaces."""
    yield text
    if text.lstrip().startswith("```"):
        text = _FENCE.sub("", text)
    for width in (2, 4, 8):  # A tab's width in the author's editor is not recorded.
        spaced = text
        for gap in _GAPS:
            yield (spaced := _with_spaces(spaced, gap, width))


def _with_spaces(text: str, gap: re.Pattern[str], tab_width: int) -> str:
    return gap.sub(lambda found: found[0].replace("\xa0", " ").expandtabs(tab_width), text)


def _load(text: str, lines: Lines) -> object:
    """Return the one document in `text`, with every scalar as text, and fill in `lines`."""
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth, yaml.composer.warn_double_anchors = _MAX_DEPTH, False
    try:
        documents = [node for node in yaml.compose_all(text) if node.value != ""]
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _LineError(line, f"the control character {text[error.position]!r} is not allowed.") from error
    except MarkedYAMLError as error:
        # An unclosed quote or bracket is found far from where it opened.
        opened = error.context_mark and "block" not in (error.context or "")
        mark = error.context_mark if opened else error.problem_mark or yaml.reader
        line = min(mark.line, text.rstrip().count("\n")) + 1
        problem = _TOO_DEEP if isinstance(error, MaxDepthExceededError) else None
        raise _LineError(line, problem or f"this is not YAML: {error.problem}. {_QUOTE_IT}") from error
    except (ValueError, OverflowError, LookupError, AssertionError) as error:  # A bad escape or %YAML line.
        raise _LineError(yaml.reader.line + 1, f"this is not YAML: {error}") from error
    if len(documents) > 1:
        raise _error_at(documents[1], "a second document starts here. Give it a file of its own.")
    return _Expander(text, lines).value(documents[0], ()) if documents else {}


class _Expander:
    """Turns nodes into lists, dicts and text. It bounds aliases, and refuses what would lose words."""

    def __init__(self, text: str, lines: Lines) -> None:
        self._text, self._lines = text, lines.by_keys
        self._allowance = _MAX_GROWTH * len(text) + 100_000

    def value(self, node: Any, keys: Keys, depth: int = 0) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        self._allowance -= len(node.value) + 1
        if self._allowance < 0 or depth > _MAX_DEPTH:
            too_big = f"aliases make the file over {_MAX_GROWTH} times its size. Use fewer."
            raise _LineError(self._lines[keys[:2]], _TOO_DEEP if depth > _MAX_DEPTH else too_big)
        if node.ctag.handle and node.tag != "tag:yaml.org,2002:str":
            raise _error_at(node, "tags are not supported. Put quotes around text that starts with '!'.")
        if isinstance(node, MappingNode):
            return self._mapping(node, keys, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.value(item, (*keys, index), depth + 1) for index, item in enumerate(node.value)]
        if node.style or node.ctag.handle:
            return node.value
        if _NUMBER_SIGN.match(self._text, node.end_mark.index):
            raise _LineError(
                node.end_mark.line + 1, "' #' starts a comment here. Put quotes around the text."
            )
        return Unquoted(node.value)

    def _mapping(self, node: Any, keys: Keys, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(name := key.value, str):
                raise _error_at(key, f"a key must be a plain name. {_QUOTE_IT}")
            if name in own:
                raise _error_at(key, f"{name!r} is already set on line {self._lines[*keys, name]}. Keep one.")
            if node.flow_style and value.value == "" and not value.style:
                raise _error_at(key, f"{name[:60]!r} has no value. Inside {{}}, quote text that has a comma.")
            if name == "<<" and not key.style:
                for source in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise _error_at(key, "only keys and values can be merged with '<<'.")
                    merged |= self.value(source, (*keys, name), depth)
            else:
                self._lines[*keys, name] = key.start_mark.line + 1
                own[name] = self.value(value, (*keys, name), depth)
        return merged | own


def _error_at(node: Any, message: str) -> _LineError:
    return _LineError(node.start_mark.line + 1, message)


def _validate(model: type[Model], data: object, lines: Lines) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = [
            (lines.known((*each["loc"], each.get("ctx", {}).get("key", ""))), each) for each in error.errors()
        ]
    # A union fails once for each member. The one that got deepest is the one that the author meant.
    first = found[0][0]
    within = (each for each in found if each[0][: len(first)] == first)
    keys, problem = max(within, key=lambda each: (len(each[0]), len(each[1]["loc"])))
    if problem["type"] == "unknown_key":
        raise _LineError(lines.of(*keys), problem["msg"])
    if problem["type"] == "missing":
        raise _LineError(lines.of(*keys), f"{problem['loc'][-1]!r} is missing. Add it.")
    message = _EXPECTED.get(problem["type"], problem["msg"]).removeprefix("Value error, ").rstrip(".")
    if isinstance(problem["input"], str) and problem["type"] != "value_error":
        message += f", not {problem['input'][:60]!r}"
    name = "".join([f"{key}: " for key in keys if isinstance(key, str)][-1:])
    raise _LineError(lines.of(*keys), f"{name}{message[:1].lower()}{message[1:]}.")
