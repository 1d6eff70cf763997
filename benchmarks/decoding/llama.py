"""One build of llama.cpp, driven through its C API, so that every side is timed on the same bare work.

The structures are those of the pinned xllamacpp's llama.cpp, which is also what the rival is built from.
"""

import ctypes
import time
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int8, c_int32, c_size_t, c_void_p
from dataclasses import dataclass

import numpy as np

from boltvoice.kernels.build import LIBRARY
from boltvoice.models.gguf.quantize import wheel_library

MMAP, LAZY = 1, 2


def _fields(kind, names):
    return [(name, kind) for name in names.split()]


class ModelParameters(Structure):
    _fields_ = (
        *_fields(c_void_p, "devices overrides"),
        *_fields(c_int32, "gpu_layers split_mode load_mode lazy_mode main_gpu"),
        *_fields(c_void_p, "split progress progress_data metadata"),
        *_fields(c_bool, "vocabulary_only check repack no_host no_alloc mtp"),
    )


class ContextParameters(Structure):
    _fields_ = (
        *_fields(c_int32, "context batch physical_batch sequences snapshots outputs outputs_a_sequence"),
        *_fields(c_int32, "threads batch_threads kind rope_scaling pooling attention flash"),
        ("rope_and_defragmentation", c_float * 8),
        *_fields(c_void_p, "callback callback_data"),
        *_fields(c_int32, "key_type value_type"),
        *_fields(c_void_p, "expert_cache abort abort_data"),
        *_fields(c_bool, "embeddings offload_cache no_perf offload whole_cache unified"),
        *_fields(c_void_p, "samplers sampler_count other"),
    )


class Batch(Structure):
    _fields_ = (
        ("count", c_int32),
        ("tokens", POINTER(c_int32)),
        *_fields(c_void_p, "embeddings positions sequence_counts sequences"),
        ("wants_logits", POINTER(c_int8)),
    )


SIGNATURES = {
    "model_default_params": (ModelParameters,),
    "model_load_from_file": (c_void_p, c_char_p, ModelParameters),
    "model_get_vocab": (c_void_p, c_void_p),
    "vocab_n_tokens": (c_int32, c_void_p),
    "context_default_params": (ContextParameters,),
    "init_from_model": (c_void_p, c_void_p, ContextParameters),
    "tokenize": (c_int32, c_void_p, c_char_p, c_int32, c_void_p, c_int32, c_bool, c_bool),
    "get_memory": (c_void_p, c_void_p),
    "memory_seq_rm": (c_bool, c_void_p, c_int32, c_int32, c_int32),
    "memory_seq_pos_max": (c_int32, c_void_p, c_int32),
    "decode": (c_int32, c_void_p, Batch),
    "get_logits_ith": (POINTER(c_float), c_void_p, c_int32),
    "state_seq_save_file": (c_size_t, c_void_p, c_char_p, c_int32, c_void_p, c_size_t),
    "state_seq_load_file": (c_size_t, c_void_p, c_char_p, c_int32, c_void_p, c_size_t, c_void_p),
}


@dataclass(frozen=True)
class Build:
    library: str | None = None
    """A libllama.so, in place of the wheel."""
    repack: bool = False
    kernels: str | None = None


@dataclass(frozen=True)
class Settings:
    flash: bool = True
    batch: int = 512
    whole_cache: bool = False


class Llama:
    """A loaded model."""

    def __init__(self, build, model, cells, threads):
        self.api = api = ctypes.CDLL(build.library) if build.library else wheel_library()
        for name, (result, *arguments) in SIGNATURES.items():
            function = getattr(api, f"llama_{name}")
            function.restype, function.argtypes = result, arguments
        self.silence = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)(lambda *_: None)
        api.llama_log_set(self.silence, None)
        api.llama_backend_init()
        if build.kernels:
            install = ctypes.CDLL(str(LIBRARY)).boltvoice_install
            install.restype = c_bool
            assert install(c_void_p(api._handle), build.kernels.encode())
        parameters = api.llama_model_default_params()
        parameters.gpu_layers, parameters.repack = 0, build.repack
        parameters.load_mode, parameters.lazy_mode = MMAP, LAZY
        self.model = api.llama_model_load_from_file(str(model).encode(), parameters)
        assert self.model, f"llama.cpp could not load {model}"
        self.cells, self.threads, self.contexts = cells, threads, {}

    def context(self, settings):
        if settings not in self.contexts:
            self.contexts[settings] = Context(self, settings)
        return self.contexts[settings]


class Context:
    """A KV cache and the settings with which it is filled."""

    def __init__(self, llama, settings):
        self.api = llama.api
        parameters = self.api.llama_context_default_params()
        parameters.context = parameters.batch = llama.cells
        parameters.threads = parameters.batch_threads = llama.threads
        parameters.physical_batch, parameters.flash = settings.batch, settings.flash
        parameters.whole_cache = settings.whole_cache
        self.context = self.api.llama_init_from_model(llama.model, parameters)
        self.vocabulary = self.api.llama_model_get_vocab(llama.model)

    def tokenize(self, text):
        encoded = text.encode()
        tokens = (c_int32 * len(encoded))()
        return tokens[
            : self.api.llama_tokenize(self.vocabulary, encoded, len(encoded), tokens, len(tokens), 0, 0)
        ]

    def rewind(self, depth):
        assert self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, depth, -1)

    def decode(self, tokens, outputs=1):
        """Add tokens to the cache, with logits for the last `outputs`. Returns the seconds that it took."""
        count = len(tokens)
        wanted = (c_int8 * count)(*[0] * (count - outputs), *[1] * outputs)
        batch = Batch(count, (c_int32 * count)(*tokens), wants_logits=wanted)
        started = time.perf_counter()
        assert self.api.llama_decode(self.context, batch) == 0
        self.api.llama_get_logits_ith(self.context, count - 1)
        return time.perf_counter() - started

    def time(self, depth, batches, outputs=1):
        """The seconds for these batches in a row, on top of the first `depth` tokens in the cache."""
        self.rewind(depth)
        assert self.api.llama_memory_seq_pos_max(self.api.llama_get_memory(self.context), 0) == depth - 1
        return sum(self.decode(tokens, outputs) for tokens in batches)

    def logits(self, tokens):
        """The logits after each token, read into an empty cache."""
        self.rewind(0)
        self.decode(tokens, len(tokens))
        shape = (self.api.llama_vocab_n_tokens(self.vocabulary),)
        rows = (self.api.llama_get_logits_ith(self.context, index) for index in range(len(tokens)))
        return np.stack([np.ctypeslib.as_array(row, shape) for row in rows])

    def save(self, path):
        assert self.api.llama_state_seq_save_file(self.context, str(path).encode(), 0, None, 0)

    def restore(self, path):
        self.rewind(0)
        unused = ctypes.byref(c_size_t())
        assert self.api.llama_state_seq_load_file(self.context, str(path).encode(), 0, unused, 0, unused)
