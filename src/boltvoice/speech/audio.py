"""Mono audio with its sample rate, streaming resampling, and gain for quiet recordings."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import numpy.typing as npt
import soxr

from boltvoice.errors import InputError

Samples = npt.NDArray[np.float32]
Span = tuple[str, float, float]
"""A word or a phoneme, and the seconds at which it starts and ends."""

_FULL_SCALE = 32768


@dataclass(frozen=True, slots=True, eq=False)
class Audio:
    """Mono samples from -1 to 1, and their sample rate. Speech may also have the times of what is said."""

    samples: Samples
    rate: int
    _: KW_ONLY
    words: tuple[Span, ...] = ()
    phonemes: tuple[Span, ...] = ()

    def __post_init__(self) -> None:
        if self.rate <= 0:
            raise InputError(f"The sample rate is {self.rate}. It must be above zero.")
        samples = np.asarray(self.samples, dtype=np.float32)
        if samples.ndim != 1:
            raise InputError(f"The samples have the shape {samples.shape}. Mix them down to one channel.")
        object.__setattr__(self, "samples", samples)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resampled(self, rate: int) -> "Audio":
        if rate == self.rate:
            return self
        return replace(self, samples=soxr.resample(self.samples, self.rate, rate), rate=rate)

    def to_pcm16(self) -> bytes:
        """Little-endian 16-bit samples. What exceeds full scale is clipped."""
        scaled = np.clip(np.rint(self.samples * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1)
        return bytes(scaled.astype("<i2").tobytes())

    @classmethod
    def from_pcm16(cls, data: bytes, rate: int) -> Self:
        if len(data) % 2:
            raise InputError(f"{len(data)} bytes are not whole 16-bit samples. Send an even number.")
        return cls(np.frombuffer(data, dtype="<i2").astype(np.float32) / np.float32(_FULL_SCALE), rate)


def shifted(spans: Iterable[Span], seconds: float, end: float = math.inf) -> tuple[Span, ...]:
    """Return the spans that much later, and kept between zero and `end`."""
    return tuple(
        (text, min(max(start + seconds, 0.0), end), min(max(stop + seconds, 0.0), end))
        for text, start, stop in spans
    )


class Resampler:
    """Changes the rate of one stream, block by block, with a delay of about a millisecond.

    soxr's stream hands its output over in bursts, tens of milliseconds late, and a turn would end that
    much later. This is a windowed-sinc filter that waits only for the samples under its window.
    """

    _ZERO_CROSSINGS = 16
    _MAX_PHASES = 512

    def __init__(self, source_rate: int, target_rate: int) -> None:
        if min(source_rate, target_rate) <= 0:
            raise InputError(f"Cannot resample from {source_rate} Hz to {target_rate} Hz. Use rates above 0.")
        self._source, self._target = source_rate, target_rate
        cutoff = 0.94 * min(1.0, target_rate / source_rate)
        reach = int(np.ceil(self._ZERO_CROSSINGS / cutoff))
        phases = min(target_rate // int(np.gcd(source_rate, target_rate)), self._MAX_PHASES)
        distance = np.arange(1 - reach, reach + 1) - np.arange(phases)[:, None] / phases
        filters = np.sinc(cutoff * distance) * np.i0(8 * np.sqrt(1 - (distance / reach) ** 2))
        self._filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
        self._held = np.zeros(reach - 1, dtype=np.float32)
        self._position = 0  # Of the next output within `_held`, in units of 1/target of an input sample.

    def feed(self, samples: Samples) -> Samples:
        """Return the output that these samples complete.

        How the input is split does not change the stream.
        """
        samples = np.asarray(samples, dtype=np.float32)
        if self._source == self._target:
            return samples
        phases, width = self._filters.shape
        held = np.concatenate([self._held, samples])
        positions = np.arange(self._position, (len(held) - width + 1) * self._target, self._source)
        if not len(positions):
            self._held = held
            return samples[:0]
        starts, remainders = np.divmod(positions, self._target)
        windows = np.lib.stride_tricks.sliding_window_view(held, width)[starts]
        output: Samples = np.einsum("ij,ij->i", windows, self._filters[remainders * phases // self._target])
        used, self._position = divmod(int(positions[-1]) + self._source, self._target)
        self._held = held[used:]
        return output


def amplified(samples: Samples) -> Samples:
    """Return a quiet recording raised to an ordinary level, by 60 dB at most. Others are unchanged."""
    if not len(samples):
        return samples
    centred = samples - samples.mean()
    # A percentile, because one click would otherwise set the level of the whole recording.
    level = float(np.percentile(np.abs(centred), 99.5))
    return np.clip(centred * np.float32(0.1 / max(level, 1e-4)), -1, 1) if level < 0.1 else samples
