"""Recognisers and voices, each loaded once however many agents and clients use it."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Any

from boltvoice.speech.loading import Speech, load_recogniser, load_voice
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.threads import in_thread

_Load = tuple[Callable[..., Any], tuple[Hashable, ...]]

_RETRY_SECONDS = 15


class SpeechModels:
    def __init__(self, whisper: str = "base", *, gpu: bool = True) -> None:
        self._gpu = gpu
        self._whisper = whisper
        self._loads: dict[_Load, asyncio.Task[Any]] = {}
        self._failed_at: dict[_Load, float] = {}

    async def load(self, language: str, voice: str | None) -> Speech:
        speaker = await self.voice(language, voice)
        return Speech(await self.recogniser(language), speaker, primary_language(language))

    async def recogniser(self, language: str) -> Recogniser:
        recogniser: Recogniser = await asyncio.shield(self._started(self._recogniser_load(language)))
        return recogniser

    async def voice(self, language: str, voice: str | None) -> Voice:
        speaker: Voice = await asyncio.shield(self._started((load_voice, (language, voice))))
        return speaker

    def failing(self, language: str, voice: str | None) -> list[str]:
        """Name the parts whose latest load failed, and now and then try each again in the background."""
        loads = {"recogniser": self._recogniser_load(language), "voice": (load_voice, (language, voice))}
        failed = {part: load for part, load in loads.items() if load in self._failed_at}
        for load in failed.values():
            if time.monotonic() >= self._failed_at[load] + _RETRY_SECONDS:
                self._started(load)
        return list(failed)

    def _recogniser_load(self, language: str) -> _Load:
        return load_recogniser, (primary_language(language), self._whisper, self._gpu)

    def _started(self, load: _Load) -> asyncio.Task[Any]:
        """A load goes on if the client that asked for it leaves, and one that failed is tried again."""

        def note(task: asyncio.Task[Any]) -> None:
            self._failed_at.pop(load, None)
            if not task.cancelled() and task.exception():
                self._failed_at[load] = time.monotonic()

        task = self._loads.get(load)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            function, arguments = load
            task = self._loads[load] = asyncio.create_task(in_thread(function, *arguments))
            task.add_done_callback(note)
        return task
