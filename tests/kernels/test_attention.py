import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import quants

from tests.kernels import reference
from tests.kernels.graphs import Graph, compute_with_ggml

SCALE = 0.125


def causal_mask(streams, tokens, cells, *, end, window=10**6):
    distance = np.arange(end - tokens, end)[:, None] - np.arange(cells)
    mask = np.where((distance >= 0) & (distance < window), 0, -np.inf).astype(np.float16)
    return np.repeat(mask[None], streams, axis=0)


def operands(streams, tokens, cells, heads, kv_heads, size, kind=Type.F16):
    random = np.random.default_rng(tokens)
    cache = random.standard_normal((2, streams, cells, kv_heads, size), np.float32)
    queries = random.standard_normal((streams, tokens, heads, size), np.float32)
    return queries, *quants.quantize(cache, kind).view(np.uint8)


def attend(compute, queries, keys, values, mask, kind=Type.F16, threads=2, cap=0.0):
    graph = Graph()
    laid_out = (graph.input(queries), graph.input(keys, kind), graph.input(values, kind))
    by_head = (graph.permute(each, 0, 2, 1, 3) for each in laid_out)
    out = graph.flash_attn_ext(*by_head, graph.input(mask[:, None]), SCALE, 0.0, cap)
    compute(graph.build(out), threads)
    return graph.values(out)


def expected(queries, keys, values, mask, kind=Type.F16):
    return reference.attention(
        queries, reference.decoded(keys, kind), reference.decoded(values, kind), mask, SCALE
    )


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0], ids=lambda kind: kind.name)
@pytest.mark.parametrize(
    ("streams", "tokens", "heads", "kv_heads", "size", "window", "threads"),
    [
        (1, 1, 9, 3, 64, 999, 2),
        (1, 1, 8, 2, 512, 999, 7),
        (1, 3, 7, 7, 64, 999, 2),
        (2, 5, 4, 1, 128, 70, 3),
        (1, 37, 8, 2, 256, 33, 1),
    ],
)
def test_attention_is_the_references_and_ggmls(
    compute, kind, streams, tokens, heads, kv_heads, size, window, threads
):
    case = (
        *operands(streams, tokens, 256, heads, kv_heads, size, kind),
        causal_mask(streams, tokens, 256, end=170, window=window),
    )
    ours = attend(compute, *case, kind, threads)
    np.testing.assert_allclose(ours, expected(*case, kind), atol=2e-5)
    # ggml rounds the queries to the cache's type, and may sum the values in 16 bits.
    np.testing.assert_allclose(ours, attend(compute_with_ggml, *case, kind), atol=0.06)


def test_huge_scores_a_bias_and_a_query_that_sees_nothing(compute):
    queries, keys, values = operands(1, 4, 128, 2, 1, 64)
    mask = causal_mask(1, 4, 128, end=128)
    queries[0, 0] *= 1e6
    mask[0, 1] = -np.inf
    mask[0, 2] = np.linspace(-60, 5, 128)
    case = queries, keys, values, mask
    np.testing.assert_allclose(attend(compute, *case), expected(*case), atol=2e-5)


def test_hidden_cells_and_other_tokens_change_no_bit(compute):
    queries, keys, values = operands(1, 6, 256, 4, 2, 64)
    mask = causal_mask(1, 6, 256, end=131, window=66)
    together = attend(compute, queries, keys, values, mask)
    keys[:, :60] = keys[:, 131:] = values[:, 192:] = 0xFF  # NaN
    for token in (0, 5):
        alone = attend(compute, queries[:, token : token + 1], keys, values, mask[:, token : token + 1])
        np.testing.assert_array_equal(alone[:, 0], together[:, token])


@pytest.mark.parametrize(("cells", "size", "cap"), [(100, 64, 0.0), (128, 40, 0.0), (128, 64, 2.0)])
def test_attention_that_we_do_not_take_is_left_to_ggml(in_wheel, cells, size, cap):
    case = *operands(1, 2, cells, 2, 1, size), causal_mask(1, 2, cells, end=90)
    np.testing.assert_array_equal(attend(in_wheel, *case, cap=cap), attend(compute_with_ggml, *case, cap=cap))
