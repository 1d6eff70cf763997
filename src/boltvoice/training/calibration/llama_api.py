"""Running a model over token ids through llama.cpp's C API, which shows what its server cannot: every logit,
and the input of every matrix.

The API's parameter structures change from month to month. So they are taken whole from the library, and the
few fields that we set are recognised by their defaults. A library that does not look right is refused.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int8, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from boltvoice.errors import EngineError
from boltvoice.models.gguf.quantize import Type, wheel_library

Watcher = Callable[[str, np.ndarray], None]
"""Is given the name of one of a layer's matrices, and the rows that were multiplied by it, one a token."""

# Each token in a batch has a row of logits, and one of Bolt's is a megabyte.
_BATCH = 256
_GPU_LAYERS_AT, _ALL_LAYERS = 16, (-1, 999)
# The callback and its data, both null, come right before the types of the cache's keys and values.
_CALLBACK_FIELDS = bytes(16) + struct.pack("=ii", Type.F16, Type.F16)
_LIBRARIES = ("ggml-base", "ggml", "llama")


class _Parameters(ctypes.Structure):
    """Larger than the real ones. A function that takes or returns one by value touches only its own part."""

    _fields_ = (("words", ctypes.c_uint64 * 128),)


class _Batch(ctypes.Structure):
    _fields_ = (
        ("count", c_int32),
        ("tokens", POINTER(c_int32)),
        ("embeddings", c_void_p),
        ("positions", POINTER(c_int32)),
        ("sequence_counts", POINTER(c_int32)),
        ("sequences", POINTER(POINTER(c_int32))),
        ("wants_logits", POINTER(c_int8)),
        ("later_fields", c_void_p * 16),
    )


class _Tensor(ctypes.Structure):
    """The start of `ggml_tensor`."""

    _fields_ = (
        ("type", c_int32),
        ("buffer", c_void_p),
        ("shape", c_int64 * 4),
        ("strides", c_size_t * 4),
        ("operation", c_int32 * 18),
        ("sources", c_void_p * 2),
    )


_TENSOR_OVERHEAD = 368
_Callback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_bool, c_void_p)
# The result, and then the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "llama_backend_init": (None,),
    "llama_model_default_params": (_Parameters,),
    "llama_model_load_from_file": (c_void_p, c_char_p, _Parameters),
    "llama_model_free": (None, c_void_p),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_vocab_n_tokens": (c_int32, c_void_p),
    "llama_context_default_params": (_Parameters,),
    "llama_init_from_model": (c_void_p, c_void_p, _Parameters),
    "llama_set_n_threads": (None, c_void_p, c_int32, c_int32),
    "llama_get_memory": (c_void_p, c_void_p),
    "llama_memory_clear": (None, c_void_p, c_bool),
    "llama_batch_init": (_Batch, c_int32, c_int32, c_int32),
    "llama_decode": (c_int32, c_void_p, _Batch),
    "llama_get_logits_ith": (POINTER(c_float), c_void_p, c_int32),
    "ggml_backend_load_all_from_path": (None, c_char_p),
    "ggml_backend_reg_count": (c_size_t,),
    "ggml_backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_get_name": (c_char_p, c_void_p),
    "ggml_nbytes": (c_size_t, c_void_p),
    "ggml_op_desc": (c_char_p, c_void_p),
    "ggml_tensor_overhead": (c_size_t,),
}


class Library:
    """llama.cpp's functions, as attributes: the wheel's, or those of the shared libraries in `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        binaries = [wheel_library()] if folder is None else list(_shared_libraries(folder))
        self._folder, self._functions = folder, {}
        for name, (result, *arguments) in _SIGNATURES.items():
            function = next((getattr(each, name) for each in binaries if hasattr(each, name)), None)
            if function is None:
                raise EngineError(f"{folder or 'xllamacpp'} does not offer llama.cpp's {name}.")
            function.restype, function.argtypes = result, arguments
            self._functions[name] = function
        defaults = bytes(self.llama_context_default_params())
        self.callback_at = defaults.find(_CALLBACK_FIELDS)
        _, batch, physical_batch, sequences = struct.unpack_from("=4I", defaults)
        if not (
            self.callback_at % 8 == 0
            and batch >= physical_batch > sequences == 1
            and self.ggml_tensor_overhead() == _TENSOR_OVERHEAD
        ):
            raise EngineError(f"The llama.cpp in {folder or 'xllamacpp'} is a version that we cannot read.")

    def start(self) -> None:
        """Initialise the back ends, which takes some of a GPU's memory until the process ends."""
        if self._folder and not self.ggml_backend_reg_count():
            self.ggml_backend_load_all_from_path(str(self._folder).encode())
        self.llama_backend_init()

    def __getattr__(self, name: str) -> Any:
        return self._functions[name]


class LlamaModel:
    """A loaded model. It is never freed, so make it under `child.in_subprocess`."""

    def __init__(
        self, library: Library, model: Path, *, context: int, threads: int, watcher: Watcher | None = None
    ) -> None:
        self._library, self._watcher, self._name = library, watcher, model.name
        self._failure: Exception | None = None
        self._callback = _Callback(self._on_node)  # Kept, or it would be collected while llama.cpp has it.
        library.start()
        settings = library.llama_context_default_params()
        struct.pack_into("=3I", settings, 0, max(context, _BATCH), _BATCH, _BATCH)
        if watcher:
            struct.pack_into("P", settings, library.callback_at, ctypes.cast(self._callback, c_void_p).value)
        loaded, self._context = self._load(model, settings)
        library.llama_set_n_threads(self._context, threads, threads)
        self._vocabulary = library.llama_vocab_n_tokens(library.llama_model_get_vocab(loaded))
        self._batch = library.llama_batch_init(_BATCH, 0, 1)

    def read(self, tokens: Sequence[int], first: int = 0) -> Iterator[np.ndarray]:
        """Yield the logits after each token from index `first` on.

        Each row is valid until the next is taken.
        """
        library, batch = self._library, self._batch
        library.llama_memory_clear(library.llama_get_memory(self._context), False)
        for start in range(0, len(tokens), _BATCH):
            positions = range(start, min(start + _BATCH, len(tokens)))
            batch.count = len(positions)
            for index, position in enumerate(positions):
                batch.tokens[index], batch.positions[index] = tokens[position], position
                batch.sequence_counts[index], batch.sequences[index][0] = 1, 0
                batch.wants_logits[index] = position >= first
            if status := library.llama_decode(self._context, batch):
                raise EngineError(f"llama.cpp could not run {self._name} (status {status}).")
            if self._failure:
                raise self._failure
            for index in range(max(first - start, 0), len(positions)):
                row = library.llama_get_logits_ith(self._context, index)
                yield np.ctypeslib.as_array(row, (self._vocabulary,))

    def _load(self, path: Path, settings: _Parameters) -> tuple[int, int]:
        """Load wholly on a GPU if it fits. Otherwise map the file, and offload each batch."""
        library = self._library
        attempts = [library.llama_model_default_params()]
        if struct.unpack_from("=i", attempts[0], _GPU_LAYERS_AT)[0] in _ALL_LAYERS:
            attempts.append(library.llama_model_default_params())
            struct.pack_into("=i", attempts[1], _GPU_LAYERS_AT, 0)
        for parameters in attempts:
            if model := library.llama_model_load_from_file(
                str(path).encode(errors="surrogateescape"), parameters
            ):
                if context := library.llama_init_from_model(model, settings):
                    return model, context
                library.llama_model_free(model)
        raise EngineError(f"llama.cpp could not load {path}.")

    def _on_node(self, node: int, asking: bool, _: int) -> bool:
        """llama.cpp asks whether we want each node of its graph, and shows those that we do once computed."""
        library = self._library
        if library.ggml_op_desc(node) != b"MUL_MAT":
            return not asking
        try:
            matrix, rows = _Tensor.from_address(node).sources
            # A copy that was lent to a GPU is called CUDA0#blk.0.attn_q.weight#0.
            parts = library.ggml_get_name(matrix).decode(errors="replace").split("#")
            name = next((part for part in parts if part.startswith("blk.")), None)
            if asking:
                return name is not None and bool(_Tensor.from_address(rows).type == Type.F32)
            if name and self._watcher:
                self._watcher(name, self._values(rows))
        except Exception as error:  # ctypes would print it and go on.
            self._failure = error
        return True

    def _values(self, address: int) -> np.ndarray:
        tensor = _Tensor.from_address(address)
        data = np.empty(self._library.ggml_nbytes(address), np.uint8)
        self._library.ggml_backend_tensor_get(address, data.ctypes.data, 0, len(data))
        values = np.ndarray(tensor.shape[::-1], np.float32, data, strides=tensor.strides[::-1])
        return values.reshape(-1, tensor.shape[0])


def _shared_libraries(folder: Path) -> Iterator[ctypes.CDLL]:
    for name in _LIBRARIES:
        for path in (folder / f"{name}.dll", folder / f"lib{name}.dylib", folder / f"lib{name}.so"):
            with suppress(OSError):
                yield ctypes.CDLL(str(path))
