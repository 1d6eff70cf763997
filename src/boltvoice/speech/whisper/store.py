"""Where converted Whisper models are kept. Each is made on first use."""

from pathlib import Path
from typing import get_args

from boltvoice import settings
from boltvoice.models.whisper_sizes import checked_whisper
from boltvoice.speech.whisper.conversion import Format, build
from boltvoice.speech.whisper.gpu import has_gpu

_VERSION = 1


def model_folder(size: str, format: Format) -> Path:
    folder = _folder(size, format)
    if not folder.exists():
        # Even with no GPU in view: an image is built without one, and may then run offline with one.
        still_to_make = any(each != format and not _folder(size, each).exists() for each in get_args(Format))
        build(f"openai/whisper-{size}", format, folder, keep_sources=still_to_make)
    return folder


def prepare(size: str) -> None:
    """Makes whatever this machine may need to run Whisper offline."""
    model_folder(size, "onnx")
    if has_gpu():
        model_folder(size, "ctranslate2")


def _folder(size: str, format: Format) -> Path:
    return settings.models_dir() / f"whisper-{checked_whisper(size)}-{format}-v{_VERSION}"
