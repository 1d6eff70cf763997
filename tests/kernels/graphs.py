"""Graphs built by the wheel's own ggml, over NumPy arrays, and the ways in which a test can compute them."""

import ctypes
import subprocess
from ctypes import c_float, c_int32, c_int64, c_size_t, c_void_p

import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

from boltvoice.kernels.build import LIBRARY
from boltvoice.models.gguf.quantize import wheel_library

UNTOUCHED = np.float32(12345.678)
"""What every result holds before it is computed."""

_TYPES = {np.dtype(np.float32): Type.F32, np.dtype(np.float16): Type.F16, np.dtype(np.int32): Type.I32}
_ggml = wheel_library()


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("buffer", c_void_p),
        ("shape", c_int64 * 4),
        ("strides", c_size_t * 4),
        ("operation", c_int32 * 18),
        ("sources", c_int64 * 10),
        ("view_of", c_int64),
        ("view_offset", c_size_t),
        ("data", c_int64),
        ("rest", ctypes.c_char * 80),
    )


class _Memory(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_data", ctypes.c_bool))


def ggml(name, *arguments, result=c_int64):
    function = _ggml[f"ggml_{name}"]
    function.restype = result
    native = {int: c_int64, float: c_float}
    return function(*(native[type(each)](each) if type(each) in native else each for each in arguments))


class Graph:
    """`graph.mul_mat(a, b)` is `ggml_mul_mat`, and so on. A tensor is its address."""

    def __init__(self):
        self._memory = ctypes.create_string_buffer(1 << 20)
        self._context = ggml("init", _Memory(len(self._memory), ctypes.addressof(self._memory), True))
        self.tensors, self.storage = [], {}

    def __getattr__(self, name):
        return lambda *arguments: self._keep(ggml(name, self._context, *arguments))

    def input(self, values, kind=None):
        """For a `kind`, the last axis of `values` holds a row's bytes."""
        shape = list(values.shape[::-1])
        if kind is not None:
            weights, size = GGML_QUANT_SIZES[kind]
            shape[0] = shape[0] // size * weights
        kind = _TYPES[values.dtype] if kind is None else kind
        tensor = self.new_tensor_4d(int(kind), *[*shape, 1, 1, 1][:4])
        self.storage[tensor][:] = np.ascontiguousarray(values).view(np.uint8).ravel()
        return tensor

    def values(self, tensor):
        shape = Tensor.from_address(tensor).shape[::-1]
        return self.storage[tensor].view(np.float32).reshape(shape).copy()

    def build(self, *results):
        self.address = ggml("new_graph", self._context)
        for result in results:
            ggml("build_forward_expand", self.address, result)
        count = ggml("graph_n_nodes", self.address, result=c_int32)
        self.nodes = [ggml("graph_node", self.address, index) for index in range(count)]
        return self

    def _keep(self, address):
        tensor = Tensor.from_address(address)
        if tensor.view_of:
            tensor.data = Tensor.from_address(tensor.view_of).data + tensor.view_offset
        else:
            size = ggml("nbytes", address)
            self.storage[address] = np.full(size // 4 + 1, UNTOUCHED).view(np.uint8)[:size]
            tensor.data = self.storage[address].ctypes.data
        self.tensors.append(address)
        return address


def compute_with_ggml(graph, threads=2):
    _compute(ggml("backend_cpu_init"), graph, threads)


def compute_in_wheel(variant, graph, threads=2):
    """As the engine does. The device is then put back, so that no other test meets the kernels."""
    device = ggml("backend_dev_by_type", 0)
    before = ctypes.string_at(device, 64)
    install = ctypes.CDLL(str(LIBRARY)).boltvoice_install
    install.restype = ctypes.c_bool
    assert install(c_void_p(_ggml._handle), variant.encode())
    backend = ggml("backend_dev_init", device, None)
    ctypes.memmove(device, before, len(before))
    _compute(backend, graph, threads)


def compute_in_runner(command, graph, threads=2):
    """With a build of runner.cpp, which describes what is sent."""
    number = {0: 0} | {address: index + 1 for index, address in enumerate(graph.tensors)}
    nodes = [number[node] for node in graph.nodes]
    parts = [np.array([threads, len(graph.tensors), len(nodes), *nodes], np.int64).tobytes()]
    for address in graph.tensors:
        copy = Tensor.from_buffer_copy(Tensor.from_address(address))
        copy.sources[:] = [number[source] for source in copy.sources]
        data = graph.storage[address].tobytes() if address in graph.storage else b""
        copy.view_of, copy.data = number[copy.view_of], len(data)
        parts += [bytes(copy), data]
    done = subprocess.run(command, input=b"".join(parts), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    rest = np.frombuffer(done.stdout, np.uint8)
    for data in graph.storage.values():
        data[:], rest = np.split(rest, [len(data)])


def _compute(backend, graph, threads):
    ggml("backend_cpu_set_n_threads", backend, threads)
    assert ggml("backend_graph_compute", backend, graph.address, result=c_int32) == 0
    ggml("backend_free", backend)
