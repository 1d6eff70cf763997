"""Resolves a value of `--model` to a GGUF on this machine."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import get_args

from boltvoice import settings
from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.models.conversion.convert import SOURCE_FILES, convert, converted
from boltvoice.models.files import DiskFullError, build_once, disk_usage, require_disk
from boltvoice.models.gguf.header import read_header
from boltvoice.models.gguf.quantize import Quantization, best_quantization
from boltvoice.models.hub import api, download, stores
from boltvoice.models.hub.api import HubFaultError, HubFile, HubUnreachableError

logger = logging.getLogger(__name__)

DEFAULT, FALLBACK = "bolt", "small"
LM_STUDIO_BOLT = "bolt-lmstudio"

_CONVERSION_VERSION = 1
# An upper bound on the size of a conversion, as a share of 16-bit weights.
_CONVERTED_SHARE = {"Q4_K_M": 0.4, "Q8_0": 0.55}


@dataclass(frozen=True, slots=True)
class ModelFile:
    name: str
    path: Path


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Safetensors weights, to convert where the hub serves no GGUF of them."""

    repo: str
    size: int

    @property
    def name(self) -> str:
        return self.repo.partition("/")[2]

    def converted(self, quantization: Quantization) -> Path:
        return settings.models_dir() / f"{self.name}-{quantization}.v{_CONVERSION_VERSION}.gguf"


@dataclass(frozen=True, slots=True)
class Entry:
    gguf: HubFile
    checkpoint: Checkpoint | None = None

    @property
    def conversions(self) -> list[Path]:
        return [self.checkpoint.converted(each) for each in get_args(Quantization)] if self.checkpoint else []


def _unsloth(quantization: str) -> Entry:
    name = "NVIDIA-Nemotron-3.5-Bolt-E4B"
    return Entry(HubFile(f"unsloth/{name}-GGUF", f"{name}-{quantization}.gguf"))


COMPARED = {
    "gemma-4-e4b": Entry(HubFile("unsloth/gemma-4-E4B-it-GGUF", "gemma-4-E4B-it-Q4_K_M.gguf")),
    "qwen3.5-4b": Entry(HubFile("unsloth/Qwen3.5-4B-GGUF", "Qwen3.5-4B-Q4_K_M.gguf")),
    "nemotron-3-nano-4b": Entry(
        HubFile("nvidia/NVIDIA-Nemotron-3-Nano-4B-GGUF", "NVIDIA-Nemotron3-Nano-4B-Q4_K_M.gguf")
    ),
}
"""The models beside Bolt in NVIDIA's table. Only their files' own headers give their shapes."""
CATALOG = {
    "bolt": Entry(
        HubFile(
            "nvidia/NVIDIA-Nemotron-3.5-Bolt-E4B-4GB",
            "Nemotron-3.5-Bolt-E4B-Q4_K_M.gguf",
            revision="1db54d5b12533ff1bcaa8e42cf4c667988a1f1be",
            size=6_180_446_208,
            sha256="c8af2b8aea10a690a1d9491db744a9446660173cb38fc489612b556615a69612",
        )
    ),
    "bolt-q4": _unsloth("UD-Q4_K_XL"),
    "bolt-q3": _unsloth("UD-Q3_K_XL"),
    "bolt-iq3": _unsloth("UD-IQ3_XXS"),
    LM_STUDIO_BOLT: Entry(
        HubFile(
            "lmstudio-community/NVIDIA-Nemotron-3.5-Bolt-E4B-GGUF", "NVIDIA-Nemotron-3.5-Bolt-E4B-Q4_K_M.gguf"
        )
    ),
    "small": Entry(
        HubFile("HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF", "smollm2-1.7b-instruct-q4_k_m.gguf"),
        Checkpoint("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3_422_777_952),
    ),
    "tiny": Entry(
        HubFile("HuggingFaceTB/SmolLM2-135M-Instruct-GGUF", "smollm2-135m-instruct-q8_0.gguf"),
        Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", 269_060_552),
    ),
    **COMPARED,
}
BOLT_BUILDS = ("bolt", "bolt-q4", "bolt-q3", "bolt-iq3")
"""From the best to the smallest."""
ALL_BOLTS = (DEFAULT, LM_STUDIO_BOLT, *BOLT_BUILDS[1:])
"""With LM Studio's own build, which is used where it is found, and downloaded only by name."""
DRAFTER = HubFile(
    "nvidia/NVIDIA-Nemotron-3.5-Bolt-E4B-4GB-DFlash",
    "Nemotron-3.5-Bolt-E4B-DFlash-BF16.gguf",
    revision="0949a2eb7152ec6fda1a91ff9302aecbcd464fbf",
    sha256="8103aa42fd31fb661c3fbe8701d04d698ea2c5d09351dc3e8c9da639958de989",
)


def resolve(
    spec: str | None, *, default: str = DEFAULT, before_fallback: Callable[[], None] = lambda: None
) -> ModelFile:
    """Return the whole GGUF that `spec` names, downloaded and converted if need be.

    `spec` is a name in the catalog, a path, or `hf:owner/repo[/file]`. Only None falls back: it means
    `default`, or `small` after one warning. `before_fallback` may raise to prevent that download.
    """
    if spec is None:
        model = _default(default, before_fallback)
    elif spec in CATALOG:
        model = ModelFile(spec, _plan(CATALOG[spec])())
    else:
        path = download.fetch_file(hub_file(spec)) if spec.startswith("hf:") else local_file(spec)
        if path.is_dir():
            return ModelFile(path.resolve().name, converted(path))
        model = ModelFile(PurePosixPath(spec).name if path.name.startswith("sha256-") else path.name, path)
    if not read_header(model.path).tensors:
        raise InputError(f"{model.path} holds no weights. Give the path of a whole GGUF model.")
    return model


def find(entry: Entry) -> Path | None:
    """Return the path of a catalog model on this machine, or None. Never uses the network."""
    return next((path for path in entry.conversions if path.is_file()), None) or download.find(entry.gguf)


def _default(name: str, before_fallback: Callable[[], None]) -> ModelFile:
    try:
        return ModelFile(name, _plan(CATALOG[name])())
    except HubFaultError:
        raise
    except (ModelUnavailableError, DiskFullError) as error:
        if isinstance(error, HubUnreachableError) and not _is_at_hand(CATALOG[FALLBACK]):
            raise
        # Planned before it is announced, so that a fallback that cannot work is one message and not two.
        try:
            before_fallback()
        except InputError as refusal:
            raise InputError(f"{error} Nor can {FALLBACK} stand in for it: {refusal}") from None
        obtain = _plan(CATALOG[FALLBACK])
        logger.warning("Using %s (SmolLM2 1.7B, a weaker model) in place of Bolt. %s", FALLBACK, error)
        return ModelFile(FALLBACK, obtain())


def _is_at_hand(entry: Entry) -> bool:
    return find(entry) is not None or (entry.checkpoint is not None and not _missing(entry.checkpoint))


def _plan(entry: Entry) -> Callable[[], Path]:
    """Check that a model can be had and has room, and return the slow work of getting it."""
    if found := find(entry):
        return lambda: found
    try:
        download.check(entry.gguf)
    except ModelUnavailableError as error:
        if entry.checkpoint is None or (isinstance(error, HubUnreachableError) and not _is_at_hand(entry)):
            raise
        return _plan_conversion(entry.checkpoint)
    return lambda: download.fetch_file(entry.gguf)


def _plan_conversion(checkpoint: Checkpoint) -> Callable[[], Path]:
    quantization = best_quantization()
    target = checkpoint.converted(quantization)
    needs_bytes = int(checkpoint.size * _CONVERTED_SHARE[quantization])
    if missing := _missing(checkpoint):
        api.describe(missing[-1])
        if missing[-1].filename.endswith(".safetensors"):
            needs_bytes += checkpoint.size - disk_usage(download.repo_folder(checkpoint.repo))
    require_disk(target, needs_bytes)

    def make(temporary: Path) -> None:
        source = {name: download.fetch(checkpoint.repo, name) for name in SOURCE_FILES}
        if quantization == "Q8_0":
            logger.info("This system's xllamacpp has no quantizer for Q4_K_M. Q8_0 is larger and slower.")
        convert(source, temporary, name=checkpoint.name, quantization=quantization)
        for path in source.values():
            download.discard(path)

    return lambda: build_once(target, make)


def _missing(checkpoint: Checkpoint) -> list[HubFile]:
    files = (HubFile(checkpoint.repo, name) for name in SOURCE_FILES)
    return [file for file in files if download.find(file) is None]


def local_file(spec: str) -> Path:
    path = Path(spec).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no model or file called {spec!r}. "
            f"Use {', '.join(CATALOG)}, a GGUF, a Hugging Face folder, or hf:owner/repo[/file]."
        )
    return path.absolute()


def hub_file(spec: str) -> HubFile:
    parts = spec.removeprefix("hf:").strip("/").split("/", 2)
    repo = "/".join(parts[:2])
    api.check_repo(repo)
    filename = parts[2] if len(parts) == 3 else _choose(repo, _candidates(repo))
    if not filename.lower().endswith(".gguf") or _is_part(filename):
        raise InputError(f"{filename} is not a GGUF model in one file. Name one that is.")
    files = (entry.gguf for entry in CATALOG.values())
    return next(
        (each for each in files if (each.repo, each.filename) == (repo, filename)), HubFile(repo, filename)
    )


def _candidates(repo: str) -> list[str]:
    """Return a repository's files.

    The hub is asked only if what is on this machine leaves the choice open.
    """
    known = [entry.gguf.filename for entry in CATALOG.values() if entry.gguf.repo == repo]
    if len(known) == 1:
        return known
    here = set(download.fetched(repo, "*.gguf"))
    for folder in stores.folders_elsewhere(repo):
        here |= {path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")}
    if _preferred(_whole_models(here)):
        return list(here)
    try:
        return api.list_files(repo)
    except ModelUnavailableError:
        if not here:
            raise
        return list(here)


def _choose(repo: str, filenames: list[str]) -> str:
    """Return a repository's only model, or its only Q4_K_M."""
    if not (models := _whole_models(filenames)):
        raise InputError(f"{repo} has no GGUF model in one file. Name a repository that has.")
    best = _preferred(models) or models
    if len(best) > 1:
        raise InputError(f"{repo} has several models. Write hf:{repo}/FILE with one of {', '.join(best)}.")
    return best[0]


def _whole_models(filenames: Iterable[str]) -> list[str]:
    ggufs = sorted(name for name in filenames if name.lower().endswith(".gguf"))
    return [name for name in ggufs if "mmproj" not in name.lower() and not _is_part(name)]


def _preferred(models: list[str]) -> list[str]:
    return [name for name in models if "q4_k_m" in name.lower()]


def _is_part(filename: str) -> bool:
    return re.search(r"-\d{5}-of-\d{5}\.gguf$", filename) is not None
