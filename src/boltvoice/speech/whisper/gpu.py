"""Whisper on CTranslate2, for NVIDIA's GPUs. It always encodes the full window."""

import ctypes
import logging
import sys
from pathlib import Path

import numpy as np

from boltvoice.speech.whisper.decoding import WINDOW_FRAMES, Decoded, Request
from boltvoice.speech.whisper.spectrogram import log_mel

logger = logging.getLogger(__name__)


def has_gpu() -> bool:
    """Return whether Whisper can run on an NVIDIA GPU, which takes the `cuda` extra."""
    try:  # The driver first: without one, CTranslate2 need never be loaded.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    try:
        import ctranslate2
    except ModuleNotFoundError:
        logger.info('Whisper runs on the CPU. To run it on the GPU: pip install ".[cuda]"')
        return False
    return bool(ctranslate2.get_cuda_device_count())


class GpuNetwork:
    def __init__(self, folder: Path, device: str = "cuda") -> None:
        import ctranslate2

        self._view = ctranslate2.StorageView.from_array
        # One thread, so that OpenMP has none to leave spinning.
        self._model = ctranslate2.models.Whisper(str(folder), device, compute_type="auto", intra_threads=1)
        self._filters = np.load(folder / "mel_filters.npy")

    def decode(self, request: Request) -> Decoded:
        (result,) = self._model.generate(
            self._view(log_mel(request.samples, self._filters, WINDOW_FRAMES)[None]),
            [list(request.prompt)],
            beam_size=1,
            max_length=min(2 * request.max_tokens + len(request.prompt), 448),  # It generates half at most.
            return_scores=True,
            return_no_speech_prob=True,
        )
        return Decoded(result.sequences_ids[0][: request.max_tokens], result.scores[0], result.no_speech_prob)
