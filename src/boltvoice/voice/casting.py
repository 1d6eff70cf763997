"""Each agent's own speech, when a conversation is handed from one to another."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from boltvoice.agent.definition import Agent
from boltvoice.scope import TaskScope
from boltvoice.speech.audio import Audio
from boltvoice.speech.loading import Speech, load_speech, synthesise, transcribe
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.threads import in_thread

SpeechLoader = Callable[[Agent], Awaitable[Speech]]


async def load_for(agent: Agent, *, whisper: str = "base", gpu: bool = True, timed: bool = False) -> Speech:
    """Load an agent's recogniser and voice. What is already loaded in this process is shared."""
    return await in_thread(
        load_speech,
        language=agent.language,
        whisper=whisper,
        voice=agent.voice,
        recogniser=agent.recogniser,
        gpu=gpu,
        timed=timed,
    )


class Casting:
    def __init__(
        self,
        first: Agent,
        speech: Speech,
        load: SpeechLoader,
        scope: TaskScope,
        on_failure: Callable[[Exception], None],
    ) -> None:
        """`speech` is that of the `first` agent."""
        self.first_speech = speech
        """Other agents use it where they have none of their own, or theirs cannot be loaded."""
        self._first = first
        self._load = load
        self._scope = scope
        self._on_failure = on_failure
        self._loading: dict[Agent, _Loading] = {}

    def speech_of(self, agent: Agent) -> Speech:
        """Return at once. While models are loading, whatever uses them waits."""
        first, language = self._first, primary_language(agent.language)
        same = language == primary_language(first.language)
        speech = replace(
            self.first_speech,
            language=language,
            pronunciations={**first.pronunciations, **agent.pronunciations},
        )
        if not (same and agent.voice in (None, first.voice)):
            speech = replace(speech, voice=self._loading_for(agent))
        if not (same and agent.recogniser in (None, first.recogniser)):
            speech = replace(speech, recogniser=self._loading_for(agent))
        return speech

    def _loading_for(self, agent: Agent) -> Any:
        if agent not in self._loading:
            wanted = replace(agent, recogniser=agent.recogniser or self._first.recogniser)
            self._loading[agent] = _Loading(self._scope.spawn(self._load_or_report(wanted)))
        return self._loading[agent]

    async def _load_or_report(self, agent: Agent) -> Speech:
        try:
            return await self._load(agent)
        except Exception as error:
            self._on_failure(error)
            return self.first_speech


class _Loading:
    """Stands in for a recogniser and a voice."""

    def __init__(self, task: asyncio.Task[Speech]) -> None:
        self._task = task

    async def synthesise(self, text: str) -> Audio:
        return await synthesise((await asyncio.shield(self._task)).voice, text)

    async def transcribe(self, audio: Audio, **hints: Any) -> str:
        return await transcribe((await asyncio.shield(self._task)).recogniser, audio, **hints)
