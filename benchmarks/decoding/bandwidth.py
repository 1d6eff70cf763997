"""The limit on a pass over the weights: how fast memory can be read, and how much of it a pass must read."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from boltvoice.models.memory.machine import physical_cores


def bytes_a_second():
    """The best of a few reads of 2 GB, by all cores."""
    parts = np.array_split(np.ones(250_000_000, np.uint64), physical_cores())
    times = []
    with ThreadPoolExecutor(len(parts)) as pool:
        for _ in range(8):
            started = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - started)
    return sum(part.nbytes for part in parts) / min(times)


def bytes_a_pass(model, tensors, depth):
    """The weights that take part, the output head, and the 16-bit KV cache that attention can see."""
    weights, cache, widths = model.working + (0 if model.own_head else model.embeddings), 0, {}
    for tensor in tensors:
        match = re.match(r"blk\.(\d+)\.attn_[kv]\.", tensor.name)
        if match and not model.layers[int(match[1])].cached_values:
            weights -= tensor.size
    for layer in model.layers:
        # A layer with no cache of its own reads that of the last layer of its kind.
        widths[layer.sliding] = layer.cached_values or widths[layer.sliding]
        cache += 2 * widths[layer.sliding] * (min(depth, model.window) if layer.sliding else depth)
    return weights + cache
