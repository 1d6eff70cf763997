"""Whatever a tool returns or an application sets, as JSON data whose text is valid Unicode."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pydantic_core

from boltvoice.chat.unicode import valid_text
from boltvoice.errors import InputError
from boltvoice.settings import limits

logger = logging.getLogger(__name__)

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def plain_data(value: object, most_values: int | None = None) -> Any:
    """Return JSON data. Lists and mappings end early once `most_values` values have been read in all."""
    budget = itertools.repeat(None) if most_values is None else itertools.repeat(None, most_values)
    return _plain(value, budget, limits().json_depth)


def _plain(value: Any, budget: Iterator[None], depth: int) -> Any:
    def some(entries: Iterable[Any]) -> Iterator[Any]:
        return (entry for _, entry in zip(budget, entries, strict=False))

    if depth < 0:
        raise InputError("A value contains itself, or is nested too deeply to be JSON.")
    if type(value) is str:
        return valid_text(value)
    if _is_mapping(value):
        keys = some(value.keys())
        return {_key(key): _plain(value[key], budget, depth - 1) for key in keys}
    if _is_mapping(row := getattr(value, "_mapping", None)) and isinstance(value, Sequence):  # SQLAlchemy's.
        return _plain(row, budget, depth)
    if isinstance(value, list | tuple | set | frozenset | Iterator):
        return [_plain(entry, budget, depth - 1) for entry in some(value)]
    data = pydantic_core.to_jsonable_python(
        value, fallback=lambda other: _unknown(other, budget, depth), inf_nan_mode="null", bytes_mode="base64"
    )
    return _plain(data, budget, depth) if isinstance(data, str | list | dict) else data


def _is_mapping(value: object) -> bool:
    """Whether `dict` would take it for one, as it does a database's row."""
    return hasattr(type(value), "keys") and hasattr(type(value), "__getitem__")


def _unknown(value: Any, budget: Iterator[None], depth: int) -> Any:
    if hasattr(value, "tolist"):  # The arrays and scalars of NumPy and its kin.
        return _plain(value.tolist(), budget, depth - 1)
    if hasattr(value, "__len__") and isinstance(value, Iterable):
        return _plain(value if _is_mapping(value) else iter(value), budget, depth - 1)
    text, addresses = _ADDRESS.subn("", str(value))
    if addresses:
        logger.warning(
            "A %s is not JSON data, so the model is shown only %s. Give a dict, a dataclass or text.",
            type(value).__name__,
            text,
        )
    return text


def _key(key: object) -> str:
    if type(key) is str:
        return valid_text(key)
    return str(next(iter(pydantic_core.to_jsonable_python({key: None}, fallback=str))))
