"""Facts that change: values, and functions that are asked for theirs at each turn."""

import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any

from boltvoice.agent.values import plain_data
from boltvoice.errors import InputError

logger = logging.getLogger(__name__)


class Facts:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        """JSON data. A computed fact has the value that it was last asked for."""
        self._functions: dict[str, Callable[[], object]] = {}

    def update(self, facts: Mapping[str, object]) -> None:
        """Set all of these, or none if one is wrong."""
        functions = {str(key): value for key, value in facts.items() if callable(value)}
        for key, function in functions.items():
            if inspect.iscoroutinefunction(function):
                raise InputError(f"The state {key!r} is an async function. Give a plain one, or a value.")
        values = plain_data({key: None if callable(value) else value for key, value in facts.items()})
        for key, value in values.items():
            self._functions.pop(key, None)
            self.values[key] = _ask(key, functions[key]) if key in functions else value
        self._functions |= functions

    def discard(self, key: str) -> None:
        self.values.pop(key, None)
        self._functions.pop(key, None)

    def refresh(self) -> None:
        self.values |= {key: _ask(key, function) for key, function in self._functions.items()}


def described(facts: Mapping[str, object]) -> dict[str, object]:
    """Return the facts with each function as a fixed word, the same in every process."""
    return {key: "(computed)" if callable(value) else value for key, value in facts.items()}


def _ask(key: str, function: Callable[[], object]) -> Any:
    try:
        return plain_data(function())
    except Exception:
        logger.exception("The state %r could not be computed, so the model is not told it.", key)
        return None
