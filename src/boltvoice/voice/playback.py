"""Playback: one response's text, synthesised clause by clause, and how much of it has been played."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boltvoice.scope import TaskScope
from boltvoice.speech.audio import Samples
from boltvoice.speech.loading import Speech
from boltvoice.speech.text.chunker import Chunk, Chunker

# A voice sounds best with a whole clause. These say when the wait for one costs more than that is worth.
_FIRST_WORDS = 2
_FIRST_WAIT = 0.12
_RUNNING_LOW = 0.35
# A model slower than this, in characters a second, could not keep ahead of speech begun in mid-clause.
_KEEPS_AHEAD = 22.0


@dataclass(slots=True)
class _Piece:
    chunk: Chunk
    offset: int
    """Where in the reply the chunker that made `chunk` began."""
    samples: Samples
    played: int = 0


class Playback:
    """`play` may be called from a sound card's thread; everything else belongs to the event loop."""

    def __init__(
        self,
        speech: Speech,
        rate: int,
        scope: TaskScope,
        on_change: Callable[[], None],
        *,
        clock: Callable[[], float] = time.perf_counter,
        hurry: bool = True,
    ) -> None:
        self.text = ""
        self.error: Exception | None = None
        self.rate = rate
        self._speech = speech
        self._scope = scope
        self._on_change = on_change
        self._clock = clock
        self._hurries = hurry
        self._chunker, self._offset = Chunker(speech.language), 0
        self._first_text: tuple[float, int] | None = None
        self._unspoken: deque[tuple[Chunk, int]] = deque()
        self._pieces: deque[_Piece] = deque()
        self._last_played: _Piece | None = None
        self._lock = threading.Lock()
        self._synthesis: asyncio.Task[None] | None = None

    @property
    def has_sound(self) -> bool:
        return bool(self._pieces)

    @property
    def started(self) -> bool:
        return self._last_played is not None

    @property
    def synthesising(self) -> bool:
        return bool(self._unspoken)

    @property
    def drained(self) -> bool:
        return not (self._unspoken or self._pieces)

    def add(self, text: str) -> None:
        self.text += text
        self._first_text = self._first_text or (self._clock(), len(self.text))
        self._queue(self._chunker.feed(text))
        self.keep_up()

    def flush(self) -> None:
        """Synthesise what is left of the text, since no more is coming for now."""
        self._queue(self._chunker.finish())
        self._chunker, self._offset = Chunker(self._speech.language), len(self.text)

    def cancel(self) -> None:
        if self._synthesis:
            self._synthesis.cancel()
        with self._lock:
            self._unspoken.clear()
            self._pieces.clear()

    def keep_up(self) -> None:
        """Speak an unfinished clause if the speaker would otherwise have nothing to play."""
        if not self._hurries or self._unspoken or self._first_text is None:
            return
        with self._lock:
            in_hand = sum(len(piece.samples) - piece.played for piece in self._pieces) / self.rate
        since, length = self._first_text
        elapsed = self._clock() - since
        if self.started or self.has_sound:
            wanted = self.started and in_hand < _RUNNING_LOW
        else:
            wanted = elapsed >= _FIRST_WAIT and (len(self.text) - length) / elapsed >= _KEEPS_AHEAD
        if wanted and (chunk := self._chunker.hurry(_FIRST_WORDS)):
            self._queue([chunk])

    def play(self, count: int) -> Samples:
        """Return the next samples, at most `count`. They count as heard."""
        parts = [np.zeros(0, dtype=np.float32)]
        with self._lock:
            while count and self._pieces:
                self._last_played = piece = self._pieces[0]
                parts.append(piece.samples[piece.played : piece.played + count])
                piece.played += len(parts[-1])
                count -= len(parts[-1])
                if piece.played == len(piece.samples):
                    self._pieces.popleft()
        return np.concatenate(parts)

    def heard(self) -> str:
        """Return the text up to the last whole word that was played."""
        with self._lock:
            piece = self._last_played
            if piece is None:
                return ""
            return self.text[: piece.offset + piece.chunk.heard(piece.played / len(piece.samples))]

    def begun(self) -> str:
        """Return the text up to the end of the chunk that is playing."""
        piece = self._last_played
        return self.text[: piece.offset + piece.chunk.end] if piece else ""

    def _queue(self, chunks: list[Chunk]) -> None:
        self._unspoken += [(chunk, self._offset) for chunk in chunks]
        if self._unspoken and (self._synthesis is None or self._synthesis.done()):
            self._synthesis = self._scope.spawn(self._synthesise())

    async def _synthesise(self) -> None:
        while self._unspoken:
            chunk, offset = self._unspoken[0]
            try:
                samples = await asyncio.to_thread(self._sound_of, chunk.text)
            except Exception as error:
                self.error = error
            else:
                if len(samples):
                    with self._lock:
                        self._pieces.append(_Piece(chunk, offset, samples))
            self._unspoken.popleft()
            self._on_change()

    def _sound_of(self, text: str) -> Samples:
        return self._speech.voice.synthesise(text).resampled(self.rate).samples
