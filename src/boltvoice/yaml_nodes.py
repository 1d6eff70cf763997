"""YAML as a tree in which every value is still the text that was written, and knows its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

_MAX_DEPTH = 64
_MAX_GROWTH = 20
"""How many times its own size a document may reach through aliases."""
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_QUOTE_IT = "Check the indentation, and put quotes around text that holds ': ' or starts with a symbol."


class LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    """For the value of a key, the key's line."""
    quoted: bool = False
    size: int = 1
    """About how many characters it would take with its aliases written out."""
    depth: int = 0


def parse(text: str) -> Node:
    """The one document in `text`, in time and memory that grow linearly. Raises `LineError`."""
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise LineError(line, f"the control character {found[0]!r} is not allowed. Delete it.")
    try:
        documents = [node for node in _Builder(text).documents() if node.value != ""]
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is found far from where it opened.
        opened = error.context_mark and "block" not in (error.context or "")
        mark = error.context_mark if opened else error.problem_mark
        line = min(mark.line if mark else 0, text.rstrip().count("\n")) + 1
        raise LineError(line, f"this is not YAML: {error.problem}. {_QUOTE_IT}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise LineError(1, f"this is not YAML: {error}") from error
    if len(documents) > 1:
        raise LineError(documents[1].line, "a second document starts here. Give it a file of its own.")
    return documents[0] if documents else Node("", 1)


class _Builder:
    """Works from PyYAML's events, because its composer recurses and follows aliases without limit."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._lines = text.split("\n")
        self._anchors: dict[str, Node] = {}
        self._allowance = _MAX_GROWTH * len(text) + 100_000

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._node(next(self._events), 0)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(str(event.anchor), line)
        elif event.tag not in (None, "tag:yaml.org,2002:str"):
            raise LineError(line, "tags are not supported. Put quotes around text that starts with '!'.")
        elif isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, line)
        else:
            node = self._collection(event, line, depth) if depth < _MAX_DEPTH else Node([], line, depth=1)
        if depth + node.depth > _MAX_DEPTH:
            raise LineError(line, f"this is nested more than {_MAX_DEPTH} deep. Flatten it.")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            raise LineError(line, f"no &{name} ends above this. Put quotes around text that starts with '*'.")
        self._allowance -= self._anchors[name].size
        if self._allowance < 0:
            raise LineError(line, f"aliases make the file over {_MAX_GROWTH} times its size. Use fewer.")
        return self._anchors[name]

    def _scalar(self, event: Any, line: int) -> Node:
        quoted, end = bool(event.style or event.tag), event.end_mark
        following = "".join(self._lines[end.line : end.line + 1])[end.column : end.column + 3]
        if not quoted and re.match(r" #\d", following):  # As in "order #12".
            raise LineError(end.line + 1, "' #' starts a comment here. Put quotes around the text.")
        return Node(event.value, line, quoted, len(event.value) + 1)

    def _collection(self, start: Any, line: int, depth: int) -> Node:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return Node(
            _mapping(children, bool(start.flow_style))
            if isinstance(start, yaml.MappingStartEvent)
            else children,
            line,
            size=1 + sum(child.size for child in children),
            depth=1 + max((child.depth for child in children), default=0),
        )


def _mapping(children: list[Node], in_braces: bool) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise LineError(key.line, f"a key must be a plain name. {_QUOTE_IT}")
        if in_braces and value.value == "" and not value.quoted:
            message = (
                f"{key.value[:60]!r} has no value. Inside {{}}, put quotes around text that has a comma."
            )
            raise LineError(key.line, message)
        if key.value == "<<" and not key.quoted:
            for source in reversed(value.value) if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    raise LineError(key.line, "only keys and values can be merged with '<<'.")
                merged.update(source.value)
        elif key.value in own:
            raise LineError(
                key.line, f"{key.value!r} is already set on line {own[key.value].line}. Keep one."
            )
        else:
            own[key.value] = replace(value, line=key.line)
    return merged | own
