"""Bounds on how much the server takes on."""

import contextlib
from collections.abc import Iterator

from boltvoice.agent.core import Core
from boltvoice.server.http.refusals import try_later


class Admission:
    """A fixed number of places. Whoever finds none is refused with a 429, and does not wait."""

    def __init__(self, places: int, what: str, variable: str) -> None:
        self.places = places
        self.taken = 0
        self.closed = False
        """Set when the server is stopping. New work is then refused with a 503."""
        self._complaint = f"There are already {places} {what}. Try again shortly, or raise {variable}."

    def check(self, *, is_new: bool = True) -> None:
        if self.closed and is_new:
            raise try_later(503, "stopping", "The server is stopping.")
        if self.taken >= self.places:
            raise try_later(429, "server_busy", self._complaint)

    @contextlib.contextmanager
    def place(self, *, is_new: bool = True) -> Iterator[None]:
        self.check(is_new=is_new)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    def govern(self, core: Core) -> None:
        """Make each of a conversation's responses take a place. Announcing a result is no new work."""
        core.admit = lambda: self.place(is_new=not core.visit.has_news)
