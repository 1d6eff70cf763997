"""Playback: one response's text, synthesised clause by clause, and how much of it has been played."""

import asyncio
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boltvoice.scope import TaskScope
from boltvoice.speech.audio import Samples
from boltvoice.speech.loading import Speech, synthesise
from boltvoice.speech.text.chunker import Chunk, Chunker
from boltvoice.voice.pace import Pace
from boltvoice.voice.timing import Marks, Timing

# A voice sounds best with a whole clause. These say when the wait for one costs more than that is worth.
_FIRST_WORDS = 2
_FIRST_WAIT = 0.08
_RESERVE = 0.12  # Seconds of sound that should be left when the next chunk is ready.
# Above these loads, speech that began in mid-clause, or in mid-sentence, would run dry there.
_WHOLE_CLAUSES, _WHOLE_SENTENCES = 0.85, 1.0
_SENTENCE_END = re.compile(r"[.!?…。！？؟।][\"'”’»)]*$")


@dataclass(slots=True)
class _Piece:
    chunk: Chunk
    offset: int
    """Where in the reply the chunker that made `chunk` began."""
    samples: Samples
    timing: Timing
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
        pace: Pace | None = None,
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
        self._chunker, self._offset = Chunker(speech.language, speech.pronunciations), 0
        self._pace = pace or Pace()
        self._first_text_at: float | None = None
        self._last_text_at: float | None = None
        """None if the time until the next text will not show the model's speed."""
        self._chunked = 0
        self._held: list[_Piece] = []
        """The start of a sentence that could not be finished in time if it began now."""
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
        return not (self._unspoken or self._held or self._pieces)

    def add(self, text: str) -> None:
        self.text += text
        now = self._clock()
        if self._last_text_at is not None:
            self._pace.writing.add(len(text), now - self._last_text_at)
        self._first_text_at = now if self._first_text_at is None else self._first_text_at
        self._last_text_at = None if self._unspoken else now
        self._queue(self._chunker.feed(text))
        self.keep_up()

    def flush(self) -> None:
        """Synthesise what is left of the text, since no more is coming for now."""
        self._queue(self._chunker.finish())
        self._chunker = Chunker(self._speech.language, self._speech.pronunciations)
        self._offset = len(self.text)
        self._last_text_at, self._chunked = None, len(self.text)
        if not self._unspoken:
            self._release()

    def cancel(self) -> None:
        if self._synthesis:
            self._synthesis.cancel()
        with self._lock:
            self._unspoken.clear()
            self._pieces.clear()
            self._held.clear()

    def keep_up(self) -> None:
        """Speak an unfinished clause if the speaker would otherwise have nothing to play."""
        if not self._hurries or self._unspoken or self._first_text_at is None:
            return
        if self._pace.load > _WHOLE_CLAUSES:
            return
        with self._lock:
            in_hand = sum(len(piece.samples) - piece.played for piece in self._pieces) / self.rate
        if self.started or self.has_sound:
            needed = _RESERVE + 1.5 * self._pace.synthesis.of(len(self.text) - self._chunked)
            wanted = self.started and in_hand < needed
        else:
            wanted = self._clock() - self._first_text_at >= _FIRST_WAIT
        if wanted and (chunk := self._chunker.hurry(_FIRST_WORDS)):
            self._queue([chunk])

    def play(self, count: int, marks: Marks | None = None) -> Samples:
        """Return the next samples, at most `count`. They count as heard."""
        parts = [np.zeros(0, dtype=np.float32)]
        with self._lock:
            while count and self._pieces:
                self._last_played = piece = self._pieces[0]
                parts.append(piece.samples[piece.played : piece.played + count])
                if marks:
                    marks.add(piece.timing, piece.played, len(parts[-1]))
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
        for chunk in chunks:
            self._unspoken.append((chunk, self._offset))
            self._last_text_at, self._chunked = None, self._offset + chunk.end
        if self._unspoken and (self._synthesis is None or self._synthesis.done()):
            self._synthesis = self._scope.spawn(self._synthesise())

    async def _synthesise(self) -> None:
        while self._unspoken:
            (chunk, offset), began = self._unspoken[0], self._clock()
            try:
                audio = (await synthesise(self._speech.voice, chunk.text)).resampled(self.rate)
            except Exception as error:
                self.error = error
            else:
                self._pace.synthesis.add(chunk.end - chunk.start, self._clock() - began)
                self._pace.speech.add(chunk.end - chunk.start, audio.seconds)
                timing = Timing(chunk, self.text[offset:], audio)
                self._held += [_Piece(chunk, offset, audio.samples, timing)] if audio.seconds else []
            self._unspoken.popleft()
            flushed = not self._unspoken and self._offset == len(self.text)
            if flushed or self._pace.load <= _WHOLE_SENTENCES or _SENTENCE_END.search(chunk.text):
                self._release()
            self._on_change()

    def _release(self) -> None:
        with self._lock:
            self._pieces += self._held
            self._held = []
