"""Finding a file that Hugging Face's tools, Ollama or LM Studio has downloaded. Nothing is written."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from boltvoice.models.hub.api import HubFile

_OLLAMA_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")


def find_elsewhere(file: HubFile) -> Path | None:
    """Return a readable copy of `file` in another program's store, of the right size if that is known."""
    for path in _candidates(file):
        with suppress(OSError):
            if path.is_file() and os.access(path, os.R_OK) and file.size in (None, path.stat().st_size):
                return path
    return None


def folders_elsewhere(repo: str, revision: str | None = None) -> Iterator[Path]:
    """Yield the folders in which other programs keep a repository's files under their own names."""
    cached = _hugging_face_folder(repo)
    commit = revision or "main"
    with suppress(OSError, ValueError):
        commit = (cached / "refs" / commit).read_text(encoding="utf-8").strip()
    yield cached / "snapshots" / commit
    yield from (store / repo for store in _lm_studio_stores())


def _candidates(file: HubFile) -> Iterator[Path]:
    snapshot, *lm_studio = (folder / file.filename for folder in folders_elsewhere(file.repo, file.revision))
    yield snapshot
    if file.sha256:
        yield _hugging_face_folder(file.repo) / "blobs" / file.sha256
        ollama = _from_environment("OLLAMA_MODELS") or Path.home() / ".ollama" / "models"
        yield from (store / "blobs" / f"sha256-{file.sha256}" for store in (ollama, _OLLAMA_SERVICE_STORE))
    # LM Studio records no revision, so only the size can tell that its file is the one asked for.
    if file.revision is None or file.size is not None:
        yield from lm_studio


def _hugging_face_folder(repo: str) -> Path:
    caches = _from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    home = _from_environment("HF_HOME") or caches / "huggingface"
    return (_from_environment("HF_HUB_CACHE") or home / "hub") / f"models--{repo.replace('/', '--')}"


def _lm_studio_stores() -> list[Path]:
    return [Path.home() / ".lmstudio" / "models", Path.home() / ".cache" / "lm-studio" / "models"]


def _from_environment(variable: str) -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else None
