"""Clients of OpenAI's audio API, which speaches, Kokoro-FastAPI and `boltvoice serve` also have."""

import os
import re
import weakref
from collections.abc import Sequence
from typing import Any

import httpx2

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio, wav_bytes
from boltvoice.speech.choice import Choice
from boltvoice.speech.pauses import with_pause


class _Server:
    def __init__(self, choice: Choice, role: str) -> None:
        _, host, _ = choice.address()
        self.name = f"The {role} at {choice.place}"
        self._key_variable = f"BOLTVOICE_{role.upper()}_API_KEY"
        if not re.fullmatch("[!-~]*", key := os.environ.get(self._key_variable, "").strip()):
            raise InputError(f"{self._key_variable} has characters that no key has. Set it again.")
        self._client = httpx2.Client(
            base_url=choice.place,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=limits().speech_seconds,
            trust_env=host not in ("localhost", "127.0.0.1", "::1"),  # A proxy cannot reach this machine.
        )
        weakref.finalize(self, self._client.close)

    def post(self, route: str, **request: Any) -> httpx2.Response:
        try:
            response = self._client.post(route, **request)
        except httpx2.HTTPError as error:
            raise BoltvoiceError(f"{self.name} does not answer ({error}). Check that it runs.") from error
        if response.status_code in (401, 403):
            raise BoltvoiceError(f"{self.name} refuses the key. Put its key in {self._key_variable}.")
        if not response.is_success:
            raise BoltvoiceError(
                f"{self.name} answered {response.status_code}: {response.text!r:.200}. "
                "Check the options, and that the URL ends in /v1."
            )
        return response


class OpenAIRecogniser:
    def __init__(self, choice: Choice, language: str) -> None:
        self._fields = {"model": "whisper-1", "language": language} | choice.allow("model")
        self._server = _Server(choice, "recogniser")

    def transcribe(self, audio: Audio, *, vocabulary: Sequence[str] = ()) -> str:
        fields = self._fields | ({"prompt": ", ".join(vocabulary)} if vocabulary else {})
        file = ("speech.wav", wav_bytes(audio), "audio/wav")
        response = self._server.post("audio/transcriptions", data=fields, files={"file": file})
        try:
            text: str = response.json()["text"]
        except (ValueError, LookupError, TypeError):
            raise BoltvoiceError(f"{self._server.name} sent no transcript. Check the URL.") from None
        return text


class OpenAIVoice:
    def __init__(self, choice: Choice) -> None:
        options = {"model": "tts-1", "voice": "alloy"} | choice.allow("model", "voice", "speed")
        # WAV says its own rate. `pcm` does not, and servers differ.
        self._fields = {**options, "speed": choice.speed(), "response_format": "wav"}
        self._server = _Server(choice, "voice")

    def synthesise(self, text: str) -> Audio:
        response = self._server.post("audio/speech", json={**self._fields, "input": text})
        try:
            return with_pause(read_audio(response.content), text)
        except InputError as error:
            raise BoltvoiceError(f"{self._server.name} sent no sound. Check the URL.") from error
