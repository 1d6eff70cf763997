"""Recognisers and voices, each loaded once however many agents and clients use it."""

import asyncio
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from boltvoice.agent.definition import Agent
from boltvoice.speech.external import ExternalRecogniser, ExternalVoice
from boltvoice.speech.loading import LoadedRecogniser, LoadedVoice, Speech, load_recogniser, load_voice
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

    async def load(self, agent: Agent) -> Speech:
        voice = await self.voice(agent.language, agent.voice)
        recogniser = await self.recogniser(agent.language, agent.recogniser)
        return Speech(recogniser, voice, primary_language(agent.language))

    async def recogniser(self, language: str, choice: str | Recogniser | None = None) -> LoadedRecogniser:
        if not isinstance(choice, str | None):
            return ExternalRecogniser(choice)
        loaded: LoadedRecogniser = await asyncio.shield(
            self._started(self._recogniser_load(language, choice))
        )
        return loaded

    async def voice(self, language: str, choice: str | Voice | None) -> LoadedVoice:
        if not isinstance(choice, str | Path | None):
            return ExternalVoice(choice)
        loaded: LoadedVoice = await asyncio.shield(self._started((load_voice, (language, choice))))
        return loaded

    def failing(self, agent: Agent) -> list[str]:
        """Name the parts whose latest load failed, and now and then try each again in the background."""
        loads: dict[str, _Load] = {}
        if isinstance(agent.recogniser, str | None):
            loads["recogniser"] = self._recogniser_load(agent.language, agent.recogniser)
        if isinstance(agent.voice, str | Path | None):
            loads["voice"] = load_voice, (agent.language, agent.voice)
        failed = {part: load for part, load in loads.items() if load in self._failed_at}
        for load in failed.values():
            if time.monotonic() >= self._failed_at[load] + _RETRY_SECONDS:
                self._started(load)
        return list(failed)

    def _recogniser_load(self, language: str, choice: str | None) -> _Load:
        return load_recogniser, (primary_language(language), self._whisper, self._gpu, choice)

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
