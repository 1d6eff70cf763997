"""The timeline of the turn that is being waited for."""

from collections.abc import Callable

from boltvoice.voice.events import Timeline


class Stopwatch:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._started: float | None = None
        self._marks: dict[str, float] = {}

    def start(self, seconds_ago: float) -> None:
        """The user's speech ended then."""
        self._started, self._marks = self._clock() - seconds_ago, {}

    def cancel(self) -> None:
        self._started = None

    def mark(self, stage: str) -> None:
        """Only the first mark of a stage counts."""
        if self._started is not None:
            self._marks.setdefault(stage, round((self._clock() - self._started) * 1000, 1))

    def first_sound(self) -> Timeline | None:
        """The timeline that this sound completes, if it answers a user's turn."""
        if self._started is None or "turn_final_ms" not in self._marks:
            return None
        for stage in ("transcript_ms", "first_token_ms", "first_sound_ms"):
            self.mark(stage)
        self.cancel()
        return Timeline(**self._marks)
