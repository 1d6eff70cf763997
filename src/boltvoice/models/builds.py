"""Finds a model's memory footprint before it is downloaded."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.models import catalog, shapes
from boltvoice.models.conversion.convert import conversion_path, folder_source
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.quantize import best_quantization, tensor_type
from boltvoice.models.hub import api, download
from boltvoice.models.hub.api import HubFile
from boltvoice.models.memory.footprint import PER_LAYER_TABLE, Footprint, footprint

logger = logging.getLogger(__name__)

_GEMMA_MERGES = 514_906
_SMOLLM_VOCABULARY, _SMOLLM_MERGES, _SMOLLM_CONTEXT = 49_152, 48_900, 8192
_SMOLLM = {
    "small": shapes.DenseShapes(24, 2048, 8192, 32, 32, 64),
    "tiny": shapes.DenseShapes(30, 576, 1536, 9, 3, 64),
}
# The builds whose files are known only by their size.
_GUESSED_BYTES = {"bolt-q4": 4_760_000_000, "bolt-q3": 4_220_000_000, "bolt-iq3": 3_700_000_000}


@dataclass(frozen=True, slots=True)
class Build:
    """A model's file, which need not be on this machine."""

    name: str
    footprint: Footprint
    path: Path | None = None
    is_guess: bool = False
    table: range = range(0)
    """Where the per-layer table is in the file."""

    @property
    def is_bolt(self) -> bool:
        files = (catalog.CATALOG[name].gguf.filename for name in catalog.ALL_BOLTS)
        return self.name in catalog.ALL_BOLTS or self.name.endswith(tuple(files))


def local_build(name: str, path: Path) -> Build:
    header = read_header(path)
    found = footprint(str(path), header.metadata, header.tensors)
    table = header.offsets.get(PER_LAYER_TABLE, 0)
    return Build(name, found, path, table=range(table, table + found.per_layer_table))


def catalog_build(name: str) -> Build:
    """Return the build from its file if that is here, else from published figures. Never uses the network."""
    if path := catalog.find(catalog.CATALOG[name]):
        return local_build(name, path)
    if name in _SMOLLM:
        return Build(name, _smollm(_SMOLLM[name]))
    bolt = _published("bolt", shapes.model_metadata(shapes.BOLT), shapes.model_tensors(shapes.BOLT))
    if name in _GUESSED_BYTES:
        return Build(name, bolt.scaled_to(_GUESSED_BYTES[name]), is_guess=True)
    return Build(name, bolt)


def find_build(spec: str) -> Build:
    """Return the build for any value of `--model`. Of a file on the hub, only the header is read."""
    if spec in (*catalog.COMPARED, catalog.LM_STUDIO_BOLT) and not catalog.find(catalog.CATALOG[spec]):
        return Build(spec, _on_hub(catalog.CATALOG[spec].gguf))
    if spec in catalog.CATALOG:
        return catalog_build(spec)
    if not spec.startswith("hf:"):
        path = catalog.local_file(spec)
        return _folder_build(path) if path.is_dir() else local_build(path.name, path)
    file = catalog.hub_file(spec)
    if found := download.find(file):
        return local_build(file.filename, found)
    return Build(file.filename, _on_hub(file))


def confirmed(build: Build) -> Build:
    """Return a guessed build with its real header, if the hub serves it."""
    if build.is_guess:
        try:
            return Build(build.name, _on_hub(catalog.CATALOG[build.name].gguf))
        except ModelUnavailableError as error:
            logger.info("The figures for %s are guessed from its size. %s", build.name, error)
    return build


def drafter_beside(model: Path) -> Path:
    """Return where `--drafter auto` looks for the drafter of a local file."""
    return model.with_name(f"{model.stem}-drafter.gguf")


def find_drafter(model: Build, choice: str) -> Build | None:
    """Return the drafter that `--drafter` means, if there is one. Bolt's own is not yet downloaded."""
    if choice == "off":
        return None
    if choice != "auto":
        return _local_drafter(Path(choice).expanduser().absolute(), model)
    if model.path and drafter_beside(model.path).is_file():
        try:
            return _local_drafter(drafter_beside(model.path), model)
        except InputError as error:
            logger.warning("Going on without a drafter. %s", error)
    if not model.is_bolt:
        return None
    known = shapes.drafter_metadata(shapes.BOLT_DRAFTER), shapes.drafter_tensors(shapes.BOLT_DRAFTER)
    return Build(catalog.DRAFTER.filename, _published("the drafter", *known), download.find(catalog.DRAFTER))


def _local_drafter(path: Path, model: Build) -> Build:
    if not path.exists():
        raise InputError(f"There is no file at {path}. Give --drafter auto, off or the path of a GGUF.")
    drafter = local_build(path.name, path)
    own, wanted = drafter.footprint, model.footprint
    if (own.architecture, own.width, own.vocabulary) != ("dflash", wanted.width, wanted.vocabulary):
        raise InputError(f"{path} is not a DFlash drafter for {model.name}. Name another, or --drafter off.")
    return drafter


def _folder_build(folder: Path) -> Build:
    name = folder.resolve().name
    if (path := conversion_path(folder)).is_file():
        return local_build(name, path)
    source = folder_source(folder)
    return Build(name, footprint(str(folder), source.metadata, source.tensors))


def _on_hub(file: HubFile) -> Footprint:
    header = read_header(api.open_file(file))
    return footprint(file.filename, header.metadata, header.tensors)


def _published(name: str, metadata: dict[str, object], tensors: list[Tensor]) -> Footprint:
    return replace(
        footprint(name, metadata, tensors), vocabulary=shapes.BOLT.vocabulary, merges=_GEMMA_MERGES
    )


def _smollm(dense: shapes.DenseShapes) -> Footprint:
    named = {"token_embd.weight": (dense.width, _SMOLLM_VOCABULARY), "output_norm.weight": (dense.width,)}
    tensors = [
        Tensor(name, shape, tensor_type(name, shape, dense.layers, best_quantization()))
        for name, shape in (named | dense.blocks()).items()
    ]
    found = footprint("SmolLM2", dense.keys("llama", {"context_length": _SMOLLM_CONTEXT}), tensors)
    return replace(found, vocabulary=_SMOLLM_VOCABULARY, merges=_SMOLLM_MERGES)
