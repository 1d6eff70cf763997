"""Recognisers and voices, each loaded once however many agents and clients use it."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from boltvoice.speech.loading import Speech, load_recogniser, load_voice
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.threads import in_thread

_T = TypeVar("_T")


class SpeechModels:
    def __init__(self, whisper: str = "base", *, gpu: bool = True) -> None:
        self._gpu = gpu
        self._whisper = whisper
        self._loads: dict[Hashable, asyncio.Task[Any]] = {}

    async def load(self, language: str, voice: str | None) -> Speech:
        speaker = await self.voice(language, voice)
        return Speech(await self.recogniser(language), speaker, primary_language(language))

    async def recogniser(self, language: str) -> Recogniser:
        return await self._once(load_recogniser, primary_language(language), self._whisper, self._gpu)

    async def voice(self, language: str, voice: str | None) -> Voice:
        return await self._once(load_voice, language, voice)

    async def _once(self, load: Callable[..., _T], *arguments: Hashable) -> _T:
        """A load goes on if the client that asked for it leaves, and one that failed is tried again."""
        key = (load, arguments)
        task = self._loads.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._loads[key] = asyncio.create_task(in_thread(load, *arguments))
        loaded: _T = await asyncio.shield(task)
        return loaded
