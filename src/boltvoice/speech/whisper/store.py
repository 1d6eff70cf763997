"""Where converted Whisper models are kept. Each is made on first use."""

from pathlib import Path
from typing import Literal

from boltvoice import settings
from boltvoice.errors import InputError

SIZES = ("tiny", "base", "small", "medium", "large-v3-turbo")

Format = Literal["onnx", "ctranslate2"]

_VERSION = 1


def model_folder(size: str, format: Format) -> Path:
    if size not in SIZES:
        raise InputError(f"There is no Whisper size {size!r}. Choose one of {', '.join(SIZES)}.")
    folder = settings.models_dir() / f"whisper-{size}-{format}-v{_VERSION}"
    if not folder.exists():
        from boltvoice.speech.whisper.conversion import build

        build(f"openai/whisper-{size}", format, folder)
    return folder


def prepare(size: str) -> None:
    """Makes whatever this machine may need to run Whisper offline."""
    from boltvoice.speech.whisper.gpu import has_gpu

    model_folder(size, "onnx")
    if has_gpu():
        model_folder(size, "ctranslate2")
