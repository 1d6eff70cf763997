"""Ending a reply at a stop string."""

from collections.abc import Sequence


class StopFilter:
    """Passes streamed text on, holding back only what may be the start of a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._held = ""
        self.stopped = False

    def feed(self, text: str) -> str:
        if self.stopped:
            return ""
        text, self._held = self._held + text, ""
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.stopped = True
            return text[: min(found)]
        longest = max(map(len, self._stops), default=0)
        for start in range(max(0, len(text) - longest), len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stops):
                text, self._held = text[:start], text[start:]
                break
        return text

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
