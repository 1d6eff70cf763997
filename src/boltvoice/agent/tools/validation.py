"""Checking arguments against a JSON Schema, in the schema's own draft and with ECMA's patterns."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jsonschema
import referencing
import regress

from boltvoice.chat.messages import Schema
from boltvoice.errors import InputError


def validate(arguments: Mapping[str, Any], schema: Schema) -> None:
    """Raise `InputError` if the arguments are wrong."""
    usual = jsonschema.Draft7Validator if _has_old_tuple(schema) else jsonschema.Draft202012Validator
    draft = _with_ecma_patterns(jsonschema.validators.validator_for(schema, default=usual))
    # Where it meets `$schema` again, through a `$ref`, jsonschema goes back to its own patterns.
    unmarked = {key: value for key, value in schema.items() if key != "$schema"}
    # An empty registry keeps a `$ref` in someone else's schema from being fetched.
    validator = draft(unmarked, registry=referencing.Registry())
    if fault := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
        place = ".".join(map(str, fault.absolute_path))
        raise InputError(f"{place}: {fault.message}" if place else fault.message)


def _has_old_tuple(schema: object) -> bool:
    if isinstance(schema, Mapping):
        return isinstance(schema.get("items"), list) or any(map(_has_old_tuple, schema.values()))
    return isinstance(schema, list) and any(map(_has_old_tuple, schema))


@functools.cache
def _with_ecma_patterns(draft: Any) -> Any:
    def pattern(validator: Any, wanted: str, value: Any, schema: Schema) -> Iterator[Exception]:
        if isinstance(value, str) and not _searcher(wanted)(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, parts: Schema, value: Any, schema: Schema) -> Iterator[Exception]:
        for wanted, part in parts.items():
            for key in filter(_searcher(wanted), value if isinstance(value, dict) else ()):
                yield from validator.descend(value[key], part, path=key)

    def additional_properties(validator: Any, part: Any, value: Any, schema: Schema) -> Iterator[Exception]:
        if isinstance(value, dict):
            searches = [_searcher(wanted) for wanted in schema.get("patternProperties", ())]
            others = {key: one for key, one in value.items() if not any(search(key) for search in searches)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, part, others, named)

    keywords = {"pattern": pattern, "patternProperties": pattern_properties}
    extend: Any = jsonschema.validators.extend
    return extend(draft, keywords | {"additionalProperties": additional_properties})


def _searcher(pattern: str) -> Callable[[str], object]:
    """Servers written in Python send its patterns, such as `(?P<name>...)`, which ECMA's syntax lacks."""
    with contextlib.suppress(regress.RegressError):
        return regress.Regex(pattern, flags="u").find
    return re.compile(pattern).search
