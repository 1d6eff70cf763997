"""Resolves a model's name to its Hugging Face folder, which training and quantizing start from."""

import shutil
from pathlib import Path
from typing import Any

from boltvoice.chat.dialect import Dialect
from boltvoice.errors import InputError
from boltvoice.models import catalog
from boltvoice.models.conversion.architectures import read_architecture
from boltvoice.models.conversion.checkpoint import (
    CONFIG,
    WEIGHTS,
    WEIGHTS_INDEX,
    read_json,
    require_checkpoint,
    weight_files,
)
from boltvoice.models.conversion.vocabulary import TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, read_vocabulary
from boltvoice.models.files import build_once
from boltvoice.models.hub import api, download, stores
from boltvoice.models.tokenizer import Tokenizer, prompt_format

REPOSITORIES = {"bolt": "nvidia/NVIDIA-Nemotron-3.5-Bolt-E4B-BF16"} | {
    name: entry.checkpoint.repo for name, entry in catalog.CATALOG.items() if entry.checkpoint
}

_NEEDED = (CONFIG, TOKENIZER, TOKENIZER_CONFIG)
_OPTIONAL = (TEMPLATE, "generation_config.json", "special_tokens_map.json")
TEXT_FILES = (TOKENIZER, TOKENIZER_CONFIG, *_OPTIONAL)
"""What a folder has beside its weights and their config."""


def checkpoint_folder(spec: str | Path) -> Path:
    """Return the folder for `bolt`, `small`, `tiny`, `hf:owner/repo` or a path, downloaded if need be.

    Only read it: it may be another program's.
    """
    if isinstance(spec, str) and (spec in REPOSITORIES or spec.startswith("hf:")):
        return _downloaded(_repository(spec))
    folder = Path(spec).expanduser()
    if not folder.is_dir():
        problem = f"{folder} is a file" if folder.exists() else f"There is no checkpoint called {str(spec)!r}"
        raise InputError(f"{problem}. Use {', '.join(REPOSITORIES)}, a Hugging Face folder or hf:owner/repo.")
    require_checkpoint(folder)
    return folder.absolute()


def checkpoint_config(spec: str) -> dict[str, Any]:
    """Return the config of what `checkpoint_folder` would give, without downloading the weights."""
    if not (spec in REPOSITORIES or spec.startswith("hf:")):
        return read_json(checkpoint_folder(spec) / CONFIG)
    return read_json(download.fetch(_repository(spec), CONFIG))


def _repository(spec: str) -> str:
    repo = REPOSITORIES.get(spec) or spec.removeprefix("hf:").strip("/")
    api.check_repo(repo)
    return repo


def folder_format(folder: Path) -> tuple[Dialect, Tokenizer]:
    """Return the dialect and the tokenizer of a folder's model, exactly as they are when it is served."""
    architecture = str(read_json(folder / CONFIG).get("model_type")).removesuffix("_text")
    if (known := prompt_format(architecture, read_vocabulary(folder))) is None:
        raise InputError(
            f"{folder} has a prompt format that boltvoice does not know. Use Gemma 4 or SmolLM2."
        )
    return known


def _downloaded(repo: str) -> Path:
    ours = download.repo_folder(repo)
    if theirs := next(filter(_is_whole, stores.folders_elsewhere(repo)), None):
        return theirs
    if _is_whole(ours):
        download.keep(repo)
        return ours
    listed = api.list_files(repo)
    if not {*_NEEDED} <= {*listed} or not {WEIGHTS, WEIGHTS_INDEX} & {*listed}:
        raise InputError(f"{repo} has no safetensors weights with a tokenizer. Name a repository that has.")
    read_architecture(download.fetch(repo, CONFIG))  # It refuses what would be fetched in vain.
    # The weights come last, so that a folder that has them has everything.
    for name in (*_NEEDED, *_OPTIONAL, WEIGHTS_INDEX):
        if name in listed:
            _bring(repo, name)
    download.keep(repo)
    for path in weight_files(ours):
        _bring(repo, path.name)
    return ours


def _is_whole(folder: Path) -> bool:
    return all(path.is_file() for path in (*(folder / name for name in _NEEDED), *weight_files(folder)))


def _bring(repo: str, name: str) -> None:
    """Put a file in our own folder, even if it was found in another program's."""
    found = download.fetch(repo, name).resolve()

    def link(temporary: Path) -> None:
        try:
            temporary.hardlink_to(found)
        except OSError:
            shutil.copyfile(found, temporary)

    build_once(download.repo_folder(repo) / name, link)
