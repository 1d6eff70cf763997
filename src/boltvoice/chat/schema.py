"""JSON Schema, reduced to what a declaration or a grammar needs."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from boltvoice.chat.messages import Schema
from boltvoice.errors import InputError

Shape = dict[str, Any]
"""A schema with at most one `type`, and no `$ref`, `const`, `nullable` or combinator at its top."""

_TYPES: dict[str, type | tuple[type, ...]] = {
    "null": type(None),
    "boolean": bool,
    "integer": int,
    "number": float,
    "string": str,
    "array": (list, tuple),
    "object": Mapping,
}
_IMPLIED_TYPES = {
    "properties": "object",
    "additionalProperties": "object",
    "items": "array",
    "prefixItems": "array",
    "minimum": "number",
    "maximum": "number",
}
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_KEYWORD_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "enum", "required", "prefixItems"), (list, tuple)),
    **dict.fromkeys((*_LOWER_BOUNDS, *_UPPER_BOUNDS), (int, float)),
    **dict.fromkeys(("$ref", "description", "format"), str),
    "properties": Mapping,
    "type": (str, list, tuple),
}
_RESOLVED = frozenset({"$ref", "allOf", "anyOf", "oneOf", "const", "nullable", "type"})

# References let a small schema stand for an enormous one.
_MAX_DEPTH = 48
_MAX_STEPS = 50_000


class Resolver:
    """Reads the parts of one schema, following its references."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self._steps = 0

    def shapes(self, schema: object) -> list[Shape]:
        """Return the alternatives that `schema` allows. A shape without a type allows any value."""
        return [typed for shape in self._expand(schema, 0) for typed in _typed(shape)]

    def _expand(self, schema: object, depth: int) -> list[Shape]:
        self._spend(1, depth)
        if isinstance(schema, bool):
            return [{}] if schema else []
        keywords = _keywords(schema)
        if keywords.get("not") in ({}, True):  # How zod writes "undefined".
            return []
        own = {key: value for key, value in keywords.items() if key not in _RESOLVED}
        if "const" in keywords:
            own["enum"] = [keywords["const"]]
        shapes = [own | {"type": name} for name in _type_names(keywords)] or [own]

        demands = [[part] for part in keywords.get("allOf", ())]
        demands += [keywords[key] for key in ("anyOf", "oneOf") if key in keywords]
        if "$ref" in keywords:
            demands.append([self._target(keywords["$ref"])])
        for options in demands:
            others = [shape for option in options for shape in self._expand(option, depth + 1)]
            self._spend(len(shapes) * len(others), depth)
            merged = (_both(shape, other) for shape in shapes for other in others)
            shapes = [shape for shape in merged if shape is not None]
        return [*shapes, {"type": "null"}] if keywords.get("nullable") is True else shapes

    def _spend(self, steps: int, depth: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
            raise InputError("A schema is too large or circular once its $refs are followed. Simplify it.")

    def _target(self, reference: str) -> object:
        missing = InputError(f"A schema refers to {reference!r}, which is not in it. Define it under $defs.")
        if reference != "#" and not reference.startswith("#/"):
            raise missing
        target: Any = self.root
        for step in reference.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            try:
                target = target[int(key) if isinstance(target, list) else key]
            except (LookupError, TypeError, ValueError):
                raise missing from None
        return target


def object_schema(parameters: Schema) -> Schema:
    """Return a tool's parameters with the implied parts filled in: an object with no extra properties."""
    return {"properties": {}, **parameters, "type": "object"}


def flat_parameters(parameters: Schema) -> dict[str, Any]:
    """`flatten` for a tool's parameters, which must allow an object."""
    flat = flatten(object_schema(parameters))
    if flat["type"] != "object":
        raise InputError("A tool's parameters must describe an object. Put the values under `properties`.")
    return flat


def flatten(schema: Schema) -> dict[str, Any]:
    """Return a finite tree that allows all that the schema does, and in which every node has one `type`.

    A node may also have `description`, `enum`, `format`, `items`, `nullable`, `properties` and `required`.
    Alternatives of one type are merged, and those of further types are nodes under `others`. What has no
    type is a "string" marked `any`. A recursive part is spelled out once.
    """
    return _flatten(schema, Resolver(schema), ())


def _flatten(schema: object, resolver: Resolver, ancestors: tuple[object, ...]) -> dict[str, Any]:
    shapes = resolver.shapes(schema)
    values = [shape for shape in shapes if shape.get("type") != "null"] or shapes or [{}]
    has_number = any(shape.get("type") == "number" for shape in values)
    by_type: dict[str, list[Shape]] = {}
    for shape in values:
        kind = shape.get("type", "string")
        by_type.setdefault("number" if kind == "integer" and has_number else kind, []).append(shape)
    flat, *others = (_merged(kind, alike, resolver, ancestors) for kind, alike in by_type.items())
    if description := values[0].get("description"):
        flat["description"] = description
    if len(values) < len(shapes):
        flat["nullable"] = True
    return flat | {"others": others} if others else flat


def _merged(kind: str, alike: list[Shape], resolver: Resolver, ancestors: tuple[object, ...]) -> Shape:
    flat: dict[str, Any] = {"type": kind}
    if not all("type" in shape for shape in alike):
        return flat | {"any": True}
    if kind == "string" and "format" in alike[0]:
        flat["format"] = alike[0]["format"]
    if all("enum" in shape for shape in alike):
        flat["enum"] = _distinct(value for shape in alike for value in shape["enum"])

    # A reference and its target are different schemas with the same children, so compare the children.
    children = _distinct(shape.get("properties", _item_schemas(shape)) for shape in alike)
    if children in ancestors or len(ancestors) == _MAX_DEPTH:
        return flat
    ancestors = (*ancestors, children) if any(children) else ancestors
    if kind == "array" and all(map(_item_schemas, alike)):
        items = _distinct(item for shape in alike for item in _item_schemas(shape))
        flat["items"] = _flatten({"anyOf": items}, resolver, ancestors)
    if kind == "object":
        variants: dict[str, list[object]] = {}
        for name, part in (entry for shape in alike for entry in shape.get("properties", {}).items()):
            if resolver.shapes(part):
                variants.setdefault(name, []).append(part)
        flat["properties"] = {
            name: _flatten({"anyOf": _distinct(parts)}, resolver, ancestors)
            for name, parts in variants.items()
        }
        always = set.intersection(*(set(shape.get("required", ())) for shape in alike))
        flat["required"] = [name for name in alike[0].get("required", ()) if name in always]
    return flat


def _item_schemas(shape: Shape) -> list[object]:
    return [*shape.get("prefixItems", ()), *filter(None, [shape.get("items")])]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _keywords(schema: object) -> dict[str, Any]:
    if not isinstance(schema, Mapping):
        raise InputError(f"A schema must be a JSON object, and {schema!r:.60} is not one.")
    keywords = {key: value for key, value in schema.items() if value is not None or key == "const"}
    if isinstance(keywords.get("items"), list):  # How a tuple was written before 2020.
        keywords["prefixItems"] = keywords.pop("items")
        if "additionalItems" in keywords:
            keywords["items"] = keywords.pop("additionalItems")
    for key, expected in _KEYWORD_TYPES.items():
        if isinstance(keywords.get(key), bool):  # Early drafts have flags for `required` and the bounds.
            del keywords[key]
        elif key in keywords and not isinstance(keywords[key], expected):
            raise InputError(f'A schema has {keywords[key]!r:.60} for "{key}". See JSON Schema for its form.')
    if not all(isinstance(name, str) for name in keywords.get("required", ())):
        raise InputError('A schema\'s "required" must be a list of property names.')
    return keywords


def _type_names(keywords: Schema) -> list[str]:
    written = keywords.get("type", [])
    names = [str(name).lower() for name in ([written] if isinstance(written, str) else written)]
    for name in names:
        if name not in _TYPES:
            raise InputError(f"A schema has the type {name!r:.60}. Use one of {', '.join(_TYPES)}.")
    return names


def _both(first: Shape, second: Shape) -> Shape | None:
    """Return the shape of the values that fit both, or None if their types conflict."""
    shape = second | first
    if "type" in first and "type" in second and first["type"] != second["type"]:
        if {first["type"], second["type"]} != {"integer", "number"}:
            return None
        shape["type"] = "integer"
    for key in first.keys() & second.keys():
        one, other = first[key], second[key]
        if key == "properties":
            shared = {name: {"allOf": [one[name], other[name]]} for name in one if name in other}
            shape[key] = {**one, **other, **shared}
        elif key == "required":
            shape[key] = list(dict.fromkeys([*one, *other]))
        elif key == "enum":
            shape[key] = _shared_values(one, other)
        elif key == "items":
            shape[key] = {"allOf": [one, other]}
        elif key in _LOWER_BOUNDS:
            shape[key] = max(one, other)
        elif key in _UPPER_BOUNDS:
            shape[key] = min(one, other)
    return shape


def _shared_values(one: list[object], other: list[object]) -> list[object]:
    scalars = {value for value in other if isinstance(value, str | int | float)}
    return [value for value in one if value in (scalars if isinstance(value, str | int | float) else other)]


def _typed(shape: Shape) -> list[Shape]:
    """Return the shape with the type that its keywords imply.

    An enum becomes one shape for each type in it.
    """
    if "enum" not in shape:
        implied = next(({"type": kind} for key, kind in _IMPLIED_TYPES.items() if key in shape), {})
        return [implied | shape]
    declared = shape.get("type")
    by_type: dict[str, list[object]] = {}
    for value in shape["enum"]:
        kind = next((name for name, python in _TYPES.items() if isinstance(value, python)), "string")
        by_type.setdefault("number" if (kind, declared) == ("integer", "number") else kind, []).append(value)
    fitting = {declared: by_type[declared]} if declared in by_type else {} if declared == "null" else by_type
    return [shape | {"type": kind, "enum": values} for kind, values in fitting.items()]
