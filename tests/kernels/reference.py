"""What each kernel computes, in plain NumPy and 64-bit floats."""

import numpy as np
from gguf import GGML_QUANT_SIZES, quants


def decoded(data, kind):
    return quants.dequantize(data, kind).astype(np.float64)


def in_8_bits(activations, block):
    blocks = activations.reshape(len(activations), -1, block)
    peaks = np.abs(blocks).max(axis=-1, keepdims=True)
    codes = np.rint(blocks * (np.float32(127) / np.where(peaks > 1e-36, peaks, np.float32(np.inf))))
    return (codes * (peaks.astype(np.float64) / 127)).reshape(activations.shape)


def product(weights, kind, activations):
    """The product, and for each of its values the size against which an error is measured."""
    block, weights = GGML_QUANT_SIZES[kind][0], decoded(weights, kind)
    activations = in_8_bits(activations, block) if block > 1 else activations.astype(np.float64)
    return activations @ weights.T, np.outer(np.abs(activations).sum(axis=1), np.abs(weights).max(axis=1))


def attention(queries, keys, values, mask, scale):
    """Axes are stream, token or cell, head, and value. A query that sees no cell gets zeros."""
    sharing = queries.shape[2] // keys.shape[2]
    keys, values = (np.repeat(each, sharing, axis=2) for each in (keys, values))
    scores = np.einsum("sthd,schd->sthc", queries.astype(np.float64), keys) * scale + mask[:, :, None, :]
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e300))
    weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
    return np.einsum("sthc,schd->sthd", weights, values)


def rms_norm(x, epsilon):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon)


def gelu(x):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def silu(x):
    return x * (1 + np.tanh(x / 2)) / 2
