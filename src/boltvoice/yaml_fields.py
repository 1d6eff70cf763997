"""Pydantic types for the fields of a YAML file.

Every scalar reaches pydantic as text, as in YAML's failsafe schema, and the field's type decides what it
means. So `007`, `1.10` and `no` stay as they were typed wherever text is wanted.
"""

import difflib
import math
import re
from collections.abc import Collection
from types import NoneType
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3}){0,30}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,2})?")


class Unquoted(str):
    """A scalar that was written without quotes, and so may stand for null, a boolean or a number."""

    __slots__ = ()


def read_scalar(text: str, kinds: Collection[object]) -> object:
    """Return unquoted `text` as one of the types `kinds`, or as it is if it is none of them."""
    if NoneType in kinds and text in _NULLS:
        return None
    if bool in kinds and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if (int in kinds or float in kinds) and not (str in kinds and re.match("0[0-9]", text)):
        if _INTEGER.fullmatch(text):
            return int(text)
        if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
    return str(text)


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a sentence that helps whoever wrote `name` where one of `known` belongs."""
    if near := difflib.get_close_matches(name.lower()[:100], list(known), n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Use one of: {', '.join(known)}." if known else "There are none."


def unquoted_as(*kinds: type) -> BeforeValidator:
    """Return a validator that reads an unquoted scalar as one of `kinds`, if it is one."""
    return BeforeValidator(lambda given: read_scalar(given, kinds) if isinstance(given, Unquoted) else given)


def _is_blank(given: object) -> bool:
    return isinstance(given, Unquoted) and not given


def _as_list(given: object) -> object:
    return [] if _is_blank(given) else given if isinstance(given, list | tuple) else [given]


def _as_data(given: object) -> object:
    if isinstance(given, dict):
        return {key: _as_data(value) for key, value in given.items()}
    if isinstance(given, list):
        return list(map(_as_data, given))
    if not isinstance(given, Unquoted):
        return given
    if given.lower() in ("true", "false") or given in _NULLS:
        return read_scalar(given, (bool, NoneType))
    number, shape = read_scalar(given, (float,)), _NUMBER.fullmatch(given)
    return number if str(number) == given or (shape and shape["exponent"]) else str(given)


Data = Annotated[Any, BeforeValidator(_as_data)]
"""Any value. A scalar is text unless it is `true`, `false`, `null`, or a number that loses no digit."""
Many = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, where one item may stand alone."""
Keyed = Annotated[dict[str, T], BeforeValidator(lambda given: {} if _is_blank(given) else given)]
"""A mapping, which may be left blank."""
Maybe = Annotated[T | None, unquoted_as(NoneType)]


class Section(BaseModel):
    """A mapping with fixed keys, which may be left blank."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                advice = f"{key[:60]!r} is not a key here. {suggestion(key, cls.model_fields)}"
                raise PydanticCustomError("unknown_key", "{advice}", {"key": key, "advice": advice})
        return {} if _is_blank(given) else given
