"""Answers the server's requests for a draft, which `kernels/native/drafts.cpp` makes before each pass."""

import contextlib
import logging
import socket
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence

logger = logging.getLogger(__name__)

Draft = Callable[[Sequence[int]], Sequence[int]]
"""From the tokens generated so far to a guess at the next."""

_WIDTH = array("i").itemsize


class DraftServer:
    """It has a thread of its own, since the model waits for each answer."""

    def __init__(self) -> None:
        self._offers: tuple[tuple[bytes, Draft], ...] = ()

    def connect(self) -> socket.socket:
        """Return a socket for a new server. It is answered until every copy of it is closed."""
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._serve, args=(ours,), name="boltvoice-drafts", daemon=True).start()
        return theirs

    @contextlib.contextmanager
    def offer(self, prompt: Sequence[int], draft: Draft) -> Iterator[None]:
        """Meanwhile, `draft` guesses for the sequence that begins with this prompt."""
        offer = array("i", prompt).tobytes(), draft
        self._offers += (offer,)
        try:
            yield
        finally:
            self._offers = tuple(other for other in self._offers if other is not offer)

    def _serve(self, channel: socket.socket) -> None:
        with channel, channel.makefile("rb") as requests, contextlib.suppress(OSError):
            while count := array("i", requests.read(_WIDTH)):
                tokens = self._draft(requests.read(count[0] * _WIDTH))
                channel.sendall(array("i", [len(tokens), *tokens]))

    def _draft(self, sequence: bytes) -> Sequence[int]:
        for prompt, draft in reversed(self._offers):
            if sequence.startswith(prompt):
                try:
                    return draft(array("i", sequence[len(prompt) :]))
                except Exception:
                    logger.exception("A draft failed. The model goes on without it.")
        return ()
