"""Sound as it travels: base64 of 16-bit samples at 24 kHz, or of a telephone's G.711."""

import base64
from typing import Literal

import numpy as np
import pydantic

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Samples

PCM_RATE = 24_000
_TELEPHONE_RATE = 8_000


def _mu_law() -> Samples:
    code = np.arange(256) ^ 0xFF
    size = ((((code & 15) << 3) + 132) << ((code >> 4) & 7)) - 132
    return np.asarray(np.where(code & 128, -size, size) / 32768, dtype=np.float32)


def _a_law() -> Samples:
    code = np.arange(256) ^ 0x55
    segment, step = (code >> 4) & 7, (code & 15) << 4
    size = np.where(segment, (step + 264) << np.maximum(segment - 1, 0), step + 8)
    return np.asarray(np.where(code & 128, size, -size) / 32768, dtype=np.float32)


_LEVELS = {"audio/pcmu": _mu_law(), "audio/pcma": _a_law()}
"""The sample that each byte stands for."""


_OLDER_NAMES = {"pcm16": "audio/pcm", "g711_ulaw": "audio/pcmu", "g711_alaw": "audio/pcma"}


class Format(pydantic.BaseModel, extra="forbid"):
    """A field that is not known here, such as `channels`, might change what the bytes mean."""

    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, given: object) -> object:
        return {"type": _OLDER_NAMES.get(given, given)} if isinstance(given, str) else given

    @pydantic.model_validator(mode="after")
    def _has_its_rate(self) -> "Format":
        if self.rate not in (None, self.hertz):
            raise ValueError(f"{self.type} is always at {self.hertz} Hz")
        self.rate = None if self.type in _LEVELS else PCM_RATE
        return self

    @property
    def hertz(self) -> int:
        return _TELEPHONE_RATE if self.type in _LEVELS else PCM_RATE

    def decode(self, text: str) -> Audio:
        try:
            data = base64.b64decode(text, validate=True)
        except ValueError:
            raise InputError(
                "The audio is not valid base64. Encode the raw samples, with no header."
            ) from None
        if self.type in _LEVELS:
            return Audio(_LEVELS[self.type][np.frombuffer(data, dtype=np.uint8)], self.hertz)
        return Audio.from_pcm16(data, self.hertz)

    def encode(self, audio: Audio) -> str:
        audio = audio.resampled(self.hertz)
        if self.type not in _LEVELS:
            return base64.b64encode(audio.to_pcm16()).decode()
        codes = np.argsort(_LEVELS[self.type]).astype(np.uint8)
        levels = _LEVELS[self.type][codes]
        nearest = np.searchsorted((levels[:-1] + levels[1:]) / 2, audio.samples)
        return base64.b64encode(codes[nearest].tobytes()).decode()
