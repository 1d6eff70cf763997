"""Reading a reply as JSON, YAML, TOML, XML or CSV, and holding it to a schema."""

import csv
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any
from xml.etree import ElementTree

import jsonschema
import referencing
import yaml

from boltvoice.chat.messages import Schema

_FENCED = re.compile(r"```\w*\n(.*?)\s*```", re.DOTALL)


def read(text: str, notation: str, schema: Schema) -> Any:
    """Return the data that is the whole of `text`, a code fence aside, or None.

    XML and CSV hold only text, so `schema` says which values are numbers, and which are lists.
    """
    fenced = _FENCED.fullmatch(text.strip())
    try:
        return READERS[notation](fenced[1] if fenced else text.strip(), schema)
    except Exception:  # On a tag such as `!!bool x`, PyYAML raises whatever it happens to meet.
        return None


def fits(data: Any, schema: Schema) -> bool:
    """Return whether `data` has every property of `schema` and no other, at every depth."""
    validator = jsonschema.Draft202012Validator(closed(schema), registry=referencing.Registry())
    try:
        return data is not None and validator.is_valid(data)
    except (
        Exception
    ):  # YAML has values that JSON Schema was not made for, such as NaN and keys that are numbers.
        return False


def closed(schema: Any, *, names: bool = False) -> Any:
    """Return the schema with every property required, and no other allowed.

    `names` marks a mapping from names to schemas, where "properties" would be a name like any other.
    """
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    if names:
        return {name: closed(part) for name, part in schema.items()}
    result = {
        key: part if key in ("enum", "const") else closed(part, names=key in ("properties", "$defs"))
        for key, part in schema.items()
    }
    if "properties" in result:
        result |= {"required": list(result["properties"]), "additionalProperties": False}
    return result


def _yaml(text: str, _: Schema) -> Any:
    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.SafeLoader)):
        raise ValueError("Aliases can make a short text stand for endless data.")
    return yaml.safe_load(text)


def _xml(text: str, schema: Schema) -> Any:
    if "<!DOCTYPE" in text:
        raise ValueError("Entities can make a short text stand for endless data.")
    root = ElementTree.fromstring(text)
    if list(properties := schema.get("properties", {})) == [root.tag]:
        return {root.tag: _element(root, properties[root.tag])}
    return _element(root, schema)


def _element(element: ElementTree.Element, schema: Schema) -> Any:
    if schema.get("type") == "array":
        return [_element(child, schema.get("items", {})) for child in element]
    if not len(element):
        return _typed(element.text or "", schema)
    fields = {}
    for tag in dict.fromkeys(child.tag for child in element):
        part = schema.get("properties", {}).get(tag, {})
        children = [child for child in element if child.tag == tag]
        # A list is either one element that wraps its items, or the same element again and again.
        repeated = len(children) > 1 or (part.get("type") == "array" and not len(children[0]))
        items = (_element(child, part.get("items", {})) for child in children)
        fields[tag] = list(items) if repeated else _element(children[0], part)
    return fields


def _csv(text: str, schema: Schema) -> Any:
    listed = schema.get("type") == "array"
    columns = (schema.get("items", {}) if listed else schema).get("properties", {})
    header, *lines = list(csv.reader(filter(str.strip, text.splitlines()), skipinitialspace=True)) or [[]]
    rows = [
        {name: _typed(cell, columns.get(name, {})) for name, cell in zip(header, line, strict=True)}
        for line in lines
    ]
    return rows[0] if len(rows) == 1 and not listed else rows


def _typed(text: str, schema: Schema) -> Any:
    text = text.strip()
    return json.loads(text.lower()) if schema.get("type") in ("integer", "number", "boolean") else text


READERS: dict[str, Callable[[str, Schema], Any]] = {
    "json": lambda text, _: json.loads(text),
    "yaml": _yaml,
    "toml": lambda text, _: tomllib.loads(text),
    "xml": _xml,
    "csv": _csv,
}
