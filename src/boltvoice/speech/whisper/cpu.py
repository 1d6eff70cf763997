"""Whisper on ONNX Runtime, doing only the work that a short utterance needs.

Whisper was trained on 30 s windows, and repeats itself when the silence after the speech is cut away.
But silent frames are much alike. So a few are kept, spread over the window, and each is given the attention
that all those around it would have had.

Decoding is bound by reading the weights, once a pass. So a draft's tokens are checked in one pass, together.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from boltvoice.speech.audio import Samples
from boltvoice.speech.runtime import onnx_session
from boltvoice.speech.whisper.decoding import WINDOW_FRAMES, Decoded, Request, continuation, loop_start
from boltvoice.speech.whisper.spectrogram import HOP, log_mel

_POSITIONS = WINDOW_FRAMES // 2  # The encoder halves the spectrogram: a position is 20 ms.
_MARGIN = 15  # Positions of silence that are kept whole, after the sound.
_STAND_INS = 80  # Positions that stand for the rest. With 32, sentences begin to end early.
_GUESSES = 8  # Tokens of the draft that are tried at once after it has been wrong.

_Integers = npt.NDArray[np.int64]


class CpuNetwork:
    def __init__(self, folder: Path, threads: int) -> None:
        self._encoder = onnx_session(folder / "encoder.onnx", threads)
        self._decoder = onnx_session(folder / "decoder.onnx", threads)
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")  # Few rows are ever read.
        self._filters = np.load(folder / "mel_filters.npy")
        self._sound_names = [output.name for output in self._encoder.get_outputs()]
        self._cache_names = [output.name.removeprefix("new_") for output in self._decoder.get_outputs()[1:]]
        generation = json.loads((folder / "generation_config.json").read_bytes())
        self._start, self._end = generation["decoder_start_token_id"], generation["eos_token_id"]
        self._no_speech = generation["no_timestamps_token_id"] - 1
        self._never = np.array([token for token in generation["suppress_tokens"] if token < self._end])
        self._never_first = generation["begin_suppress_tokens"]

    def decode(self, request: Request) -> Decoded:
        state = self._encode(request)
        prompt, guesses = list(request.prompt), list(request.draft[: request.max_tokens - 1])
        wanted = [prompt.index(self._start), *range(len(prompt) - 1, len(prompt) + len(guesses))]
        logits = self._read(state, prompt + guesses, 0, wanted)
        no_speech = float(np.exp(_log_probability(logits[0], self._no_speech)))
        logits = logits[1:]
        logits[0, self._never_first] = -np.inf

        tokens: list[int] = []
        total = 0.0
        while True:
            for row, guess in zip(logits[:, : self._end + 1], [*guesses, None], strict=True):
                row[self._never] = -np.inf
                token = int(row.argmax())
                total += _log_probability(row, token)
                if token == self._end or len(tokens) == request.max_tokens or loop_start(tokens):
                    is_short = len(state["bias"]) < _POSITIONS
                    return Decoded(tokens, total / (len(tokens) + 1), no_speech, is_short)
                tokens.append(token)
                if token != guess:
                    break
            guesses = continuation(tokens, request.draft, _GUESSES)
            kept = len(prompt) + len(tokens) - 1
            logits = self._read(state, [tokens[-1], *guesses], kept, range(1 + len(guesses)))

    def _encode(self, request: Request) -> dict[str, Samples]:
        """Run the encoder, and return the decoder's initial state."""
        whole = len(request.samples) // (2 * HOP) + _MARGIN if request.short_window else _POSITIONS
        positions, rows, bias = _window(whole)
        mel = log_mel(request.samples, self._filters, 2 * (int(rows[-1]) + 1))
        sound = self._encoder.run(
            None, {"mel": mel[None], "bias": bias, "rows": rows, "positions": positions}
        )
        empty = dict.fromkeys(self._cache_names, sound[0][:, :0])
        return {"bias": bias, **dict(zip(self._sound_names, sound, strict=True)), **empty}

    def _read(
        self, state: dict[str, Samples], tokens: list[int], kept: int, wanted: Sequence[int]
    ) -> Samples:
        """Append `tokens` after the first `kept` in the KV cache. Return the logits after the `wanted`."""
        inputs = {
            **state,
            **{name: np.ascontiguousarray(state[name][:, :kept]) for name in self._cache_names},
            "embeddings": self._embeddings[tokens].astype(np.float32),
            "positions": np.arange(kept, kept + len(tokens), dtype=np.int64),
            "mask": np.triu(np.full((len(tokens), kept + len(tokens)), -1e9, dtype=np.float32), kept + 1),
            "wanted": np.array(wanted, dtype=np.int64),
        }
        logits, *cache = self._decoder.run(None, inputs)
        state.update(zip(self._cache_names, cache, strict=True))
        return np.asarray(logits, dtype=np.float32)


def _window(whole: int) -> tuple[_Integers, _Integers, Samples]:
    """The positions to encode when the first `whole` are all kept; the row of input and the bias of each."""
    if whole + 2 * _STAND_INS >= _POSITIONS:
        every = np.arange(_POSITIONS, dtype=np.int64)
        return every, every, np.zeros(_POSITIONS, dtype=np.float32)
    edges = np.linspace(whole, _POSITIONS - 1, _STAND_INS + 1)
    # The very last position is like no other, because the convolution runs over the edge there.
    positions = np.r_[np.arange(whole), (edges[:-1] + edges[1:]) / 2, _POSITIONS - 1].astype(np.int64)
    rows = np.r_[np.minimum(positions[:-1], whole), whole + 1].astype(np.int64)
    return positions, rows, np.r_[np.zeros(whole), np.log(np.diff(edges)), 0].astype(np.float32)


def _log_probability(logits: Samples, token: int) -> float:
    top = logits.max()
    return float(logits[token] - top - np.log(np.exp(logits - top).sum()))
