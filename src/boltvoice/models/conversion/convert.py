"""Converting a Hugging Face checkpoint to GGUF, without torch and a few megabytes at a time."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from boltvoice import settings
from boltvoice.errors import InputError
from boltvoice.models.conversion.architectures import Architecture, read_architecture
from boltvoice.models.conversion.checkpoint import (
    CONFIG,
    WEIGHTS,
    Weight,
    read_weights,
    require_checkpoint,
    weight_files,
)
from boltvoice.models.conversion.sources import Source, is_used, labelled, write_model
from boltvoice.models.conversion.vocabulary import (
    TEMPLATE,
    TOKENIZER,
    TOKENIZER_CONFIG,
    read_vocabulary,
    vocabulary_keys,
)
from boltvoice.models.files import build_once
from boltvoice.models.gguf.header import Tensor
from boltvoice.models.gguf.quantize import Quantization, Type, tensor_type
from boltvoice.models.gguf.writer import file_size
from boltvoice.models.memory.footprint import EMBEDDINGS, HEAD

SOURCE_FILES = (CONFIG, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS)

_FOLDER_VERSION = 1
_SAMPLE_ROWS = 64
_NOT_TEXT = re.compile(r"(model\.)?(vision_tower|audio_tower|embed_vision|embed_audio)\.|.*\.inv_freq$")


def convert(source: Mapping[str, Path], out: Path, *, name: str, quantization: Quantization) -> None:
    """Write a SmolLM2 to `out` from `source`, which gives the path of each of `SOURCE_FILES`."""
    architecture, vocabulary = read_architecture(source[CONFIG]), vocabulary_keys(source, words="smollm")
    model = _source(source[WEIGHTS].parent, name, architecture, [source[WEIGHTS]], vocabulary)
    tensors = [
        replace(tensor, type=tensor_type(tensor.name, tensor.shape, model.layers, quantization))
        for tensor in model.tensors
    ]
    metadata = labelled(model.metadata, quantization)
    write_model(model, out, metadata, tensors, action=f"Converting {name} to {quantization}")


def folder_source(folder: Path) -> Source:
    """Return a folder's text model, reading no weight. Raises `InputError` if unsupported or incomplete."""
    if (folder / CONFIG).is_file():
        read_architecture(folder / CONFIG)  # Before anyone is sent to find an unsupported model's weights.
    require_checkpoint(folder)
    architecture = read_architecture(folder / CONFIG)
    name = folder.resolve().name.encode(errors="replace").decode()
    model = _source(folder, name, architecture, weight_files(folder), read_vocabulary(folder))
    needed = {key for key in architecture.shapes if is_used(key, model.metadata)}
    if missing := needed - {tensor.name for tensor in model.tensors}:
        raise InputError(f"{folder} has no weights for {min(missing)}. Save the whole model again.")
    return model


def write_unquantized(source: Source, out: Path, kind: Type | None = None) -> None:
    """Write a source's own types, or else `kind` for every matrix, as `write_gguf` does."""
    tensors = [
        replace(each, type=kind) if kind is not None and len(each.shape) > 1 else each
        for each in source.tensors
    ]
    metadata = source.metadata if kind is None else labelled(source.metadata, kind.name)
    write_model(source, out, metadata, tensors, action=f"Converting {source.path}")


def conversion_path(folder: Path) -> Path:
    """Return where the cache keeps a folder's GGUF. Any change to the folder's model changes the name."""
    files = [folder / name for name in (CONFIG, TOKENIZER, TOKENIZER_CONFIG, TEMPLATE)] + weight_files(folder)
    found = ((path.name, path.stat()) for path in files if path.exists())
    state = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ino) for name, stat in found]
    return settings.models_dir() / f"{_stem(folder)}.{_digest(state)}.v{_FOLDER_VERSION}.gguf"


def converted(folder: Path) -> Path:
    """Return a folder's model as a 16-bit GGUF in the cache.

    It replaces that of the folder's earlier contents.
    """
    target = conversion_path(folder)
    if target.exists():
        return target
    source = folder_source(folder)
    for outdated in set(target.parent.glob(f"{_stem(folder)}.*.gguf")) - {target}:
        with suppress(OSError):  # On Windows it cannot go while it is being served.
            outdated.unlink()
    size = file_size(source.metadata, source.tensors)
    return build_once(target, lambda temporary: write_unquantized(source, temporary), needs_bytes=size)


def _stem(folder: Path) -> str:
    whole = folder.resolve()
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', whole.name)[:60]}-{_digest(str(whole))}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def _source(
    path: Path, name: str, architecture: Architecture, files: Iterable[Path], vocabulary: Mapping[str, Any]
) -> Source:
    general = {"general.architecture": architecture.name, "general.name": name}
    metadata = {**labelled(general, architecture.half.name), **architecture.keys, **vocabulary}
    weights = {key: each for key, each in _weights(files, architecture).items() if is_used(key, metadata)}
    tensors = [Tensor(key, values.shape, Type.F32) for key, values in architecture.computed.items()]
    for key, weight in weights.items():
        tensors.append(Tensor(key, weight.shape[::-1], architecture.half if weight.shape[1:] else Type.F32))

    def floats(tensor: Tensor, start: int, stop: int) -> np.ndarray:
        if tensor.name in architecture.computed:
            return architecture.computed[tensor.name].astype(np.float32)[None]
        if architecture.interleaved_head and tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
            return _interleaved(weights[tensor.name], start, stop, architecture.interleaved_head)
        return weights[tensor.name].rows(start, stop)

    return Source(path, metadata, tensors, floats)


def _interleaved(weight: Weight, start: int, stop: int, head: int) -> np.ndarray:
    """Permute rows for RoPE: transformers pairs dimension i with i + half, and llama.cpp with i + 1."""
    first = start - start % head
    heads = weight.rows(first, stop + -stop % head)
    paired = heads.reshape(-1, 2, head // 2, heads.shape[1]).swapaxes(1, 2).reshape(heads.shape)
    return paired[start - first : stop - first]


def _weights(files: Iterable[Path], architecture: Architecture) -> dict[str, Weight]:
    """Return the text model's weights, by their GGUF names."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.name.upper()], architecture.layers)
    found, shapes = {}, {HEAD: architecture.shapes[EMBEDDINGS], **architecture.shapes}
    for file in files:
        for name, weight in read_weights(file, lambda name: not _NOT_TEXT.match(name)).items():
            stem = name.replace("language_model.", "", 1).removesuffix(".weight")
            key = f"{names.get_name(stem) or names.get_name(f'model.{stem}')}.weight"
            if weight.shape[::-1] != shapes.get(key):
                raise InputError(
                    f"{file} has the tensor {name} of shape {list(weight.shape)}, which its {CONFIG} "
                    "does not. Save the model again, with any adapter merged into it."
                )
            found[key] = weight
    # Trainers save a tied head under either name or both. transformers unties two that differ.
    if (
        HEAD in found
        and HEAD not in architecture.shapes
        and _alike(found.setdefault(EMBEDDINGS, found[HEAD]), found[HEAD])
    ):
        del found[HEAD]
    return found


def _alike(one: Weight, other: Weight) -> bool:
    """Return whether two matrices are equal, by a sample of rows. Training a head changes all of them."""
    sample = range(0, one.row_count, one.row_count // _SAMPLE_ROWS + 1)
    return all(np.array_equal(one.rows(row, row + 1), other.rows(row, row + 1)) for row in sample)
