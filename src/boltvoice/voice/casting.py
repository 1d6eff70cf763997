"""Each agent's own voice and language, when a conversation is handed from one to another."""

import concurrent.futures
from collections.abc import Awaitable, Callable
from typing import Any

from boltvoice.agent.definition import Agent
from boltvoice.scope import TaskScope
from boltvoice.speech.audio import Audio
from boltvoice.speech.loading import Speech, load_recogniser, load_voice
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.threads import in_thread

SpeechLoader = Callable[[Agent], Awaitable[Speech]]


class Casting:
    def __init__(
        self,
        first: Agent,
        speech: Speech,
        load: SpeechLoader | None,
        scope: TaskScope,
        on_failure: Callable[[Exception], None],
    ) -> None:
        """`speech` is that of the `first` agent, and stands in for any that cannot be loaded."""
        self._first = speech
        self._load = load or self._load_locally
        self._scope = scope
        self._on_failure = on_failure
        self._cast = {(primary_language(first.language), voice): speech for voice in (first.voice, None)}

    def speech_of(self, agent: Agent) -> Speech:
        """Return at once. While the models are loading, the threads that use them wait."""
        key = language, _ = primary_language(agent.language), agent.voice
        if key not in self._cast:
            loading = _Loading()
            self._cast[key] = Speech(loading, loading, language)
            task = self._scope.spawn(self._load_or_report(agent))
            task.add_done_callback(
                lambda _: loading.set_result(self._first if task.cancelled() else task.result())
            )
        return self._cast[key]

    async def _load_or_report(self, agent: Agent) -> Speech:
        try:
            return await self._load(agent)
        except Exception as error:
            self._on_failure(error)
            return self._first

    async def _load_locally(self, agent: Agent) -> Speech:
        language, recogniser = primary_language(agent.language), self._first.recogniser
        if language != self._first.language:
            recogniser = await in_thread(load_recogniser, language, gpu=False)
        return Speech(recogniser, await in_thread(load_voice, agent.language, agent.voice), language)


class _Loading(concurrent.futures.Future[Speech]):
    """A recogniser and a voice."""

    @property
    def rate(self) -> int:
        return self.result().voice.rate

    def synthesise(self, text: str) -> Audio:
        return self.result().voice.synthesise(text)

    def transcribe(self, audio: Audio, **hints: Any) -> str:
        return self.result().recogniser.transcribe(audio, **hints)
