"""Bounds on how much the server takes on."""

import contextlib
from collections.abc import Iterator

from boltvoice.server.http.refusals import try_later


class Admission:
    """A fixed number of places. Whoever finds none is refused with a 429, and does not wait."""

    def __init__(self, places: int, what: str, variable: str) -> None:
        self.places = places
        self.taken = 0
        self._complaint = f"There are already {places} {what}. Try again shortly, or raise {variable}."

    def check(self) -> None:
        if self.taken >= self.places:
            raise try_later(429, "server_busy", self._complaint)

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        self.check()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
