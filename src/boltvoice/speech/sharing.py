"""One copy of each speech model in a process, for as long as anything uses it."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Shared(Generic[_T]):
    def __init__(self) -> None:
        self._loaded: weakref.WeakValueDictionary[Hashable, _T] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, load: Callable[[], _T]) -> _T:
        with self._lock:
            if (model := self._loaded.get(key)) is None:
                model = self._loaded[key] = load()
            return model
