"""A flattened schema, written much as Python's type hints are."""

import json
from collections.abc import Mapping
from typing import Any

_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def fields(flat: Mapping[str, Any]) -> str:
    """Return an object's properties, such as `level: int, room?: str`. What may be left out needs no None."""
    required = set(flat["required"])
    return ", ".join(
        f"{name}: {hint(part)}" if name in required else f"{name}?: {hint({**part, 'nullable': False})}"
        for name, part in flat["properties"].items()
    )


def hint(flat: Mapping[str, Any]) -> str:
    options = [_one_type(option) for option in (flat, *flat.get("others", ()))]
    return "|".join([*options, "None"] if flat.get("nullable") else options)


def _one_type(flat: Mapping[str, Any]) -> str:
    if "enum" in flat:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in flat["enum"])
    if flat["type"] == "array":
        return f"list[{hint(flat['items'])}]" if "items" in flat else "list"
    if flat["type"] == "object":
        return f"{{{fields(flat)}}}" if flat.get("properties") else "dict"
    return "Any" if flat.get("any") else _PYTHON_TYPES[flat["type"]]
