"""The sizes of Whisper that can be chosen. The memory plan needs them before any speech code is imported."""

from boltvoice.errors import InputError

WHISPER_WEIGHTS = {"tiny": 39e6, "base": 74e6, "small": 244e6, "medium": 769e6, "large-v3-turbo": 809e6}


def checked_whisper(size: str) -> str:
    if size not in WHISPER_WEIGHTS:
        raise InputError(f"There is no Whisper size {size!r}. Choose one of {', '.join(WHISPER_WEIGHTS)}.")
    return size
