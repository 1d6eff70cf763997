import ctypes

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import quants

from tests.kernels.graphs import UNTOUCHED, Graph, ggml

TOKENS, WIDTH, HEADS, CELLS = 7, 128, 2, 64


def layers(picks):
    """One layer that writes a KV cache and one that only reads it, from which llama.cpp would pick rows."""
    random, graph = np.random.default_rng(0), Graph()

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def project(x):
        weights = quants.quantize(normal(WIDTH, WIDTH) * WIDTH**-0.5, Type.Q8_0)
        return graph.mul_mat(graph.input(weights, Type.Q8_0), x)

    def by_head(x, count):
        return graph.reshape_3d(x, WIDTH // HEADS, HEADS, count)

    positions = graph.input(np.arange(TOKENS, dtype=np.int32))
    mask = graph.input(np.triu(np.full((TOKENS, CELLS), -np.inf, np.float16), 1))
    cache = graph.input(np.zeros((CELLS, WIDTH), np.float16))
    x = project(graph.input(normal(TOKENS, WIDTH)))
    write = graph.set_rows(cache, project(x), positions)

    normed = graph.mul(graph.rms_norm(x, 1e-6), graph.input(normal(WIDTH)))
    queries = graph.rope(by_head(project(normed), TOKENS), positions, WIDTH // HEADS, 2)
    cached = graph.permute(by_head(cache, CELLS), 0, 2, 1, 3)
    heard = graph.flash_attn_ext(graph.permute(queries, 0, 2, 1, 3), cached, cached, mask, 0.1, 0.0, 0.0)
    hidden = graph.add(project(graph.reshape_2d(heard, WIDTH, TOKENS)), x)
    last = graph.gelu(graph.scale(graph.geglu_split(project(hidden), project(hidden)), 0.5))
    out = graph.get_rows(last, graph.input(np.array(picks, np.int32)))
    return graph.build(write, out), cache, hidden, out


def computed_rows(graph, tensor):
    return [row for row, values in enumerate(graph.values(tensor)[0, 0]) if (values != UNTOUCHED).any()]


@pytest.mark.parametrize("picks", [[6], [5, 3], [0], []])
def test_only_tokens_from_the_first_picked_pass_a_layer_with_no_cache(in_wheel, picks):
    whole, whole_cache, _, whole_out = layers(range(TOKENS))
    graph, cache, hidden, out = layers(picks)
    in_wheel(whole)
    in_wheel(graph)
    assert computed_rows(graph, hidden) == list(range(min(picks, default=TOKENS), TOKENS))
    np.testing.assert_array_equal(graph.values(out), whole.values(whole_out)[:, :, picks])
    np.testing.assert_array_equal(graph.storage[cache], whole.storage[whole_cache])


def test_layer_that_a_drafter_taps_is_computed_whole(in_wheel):
    graph, _, hidden, _ = layers([6])
    ggml("set_output", hidden)
    in_wheel(graph)
    assert computed_rows(graph, hidden) == list(range(TOKENS))


def test_what_another_part_of_the_graph_reads_is_computed_whole(in_wheel):
    graph, _, hidden, out = layers([6])
    graph.build(out, graph.sqr(hidden))
    ctypes.c_int32.from_address(graph.address + 4).value -= 1  # As the scheduler cuts a graph in two.
    in_wheel(graph)
    assert computed_rows(graph, hidden) == list(range(TOKENS))


def test_node_that_mixes_tokens_needs_them_all(in_wheel):
    graph = Graph()
    x = graph.rms_norm(graph.input(np.ones((16, 16), np.float32)), 0.0)
    in_wheel(
        graph.build(graph.get_rows(graph.cont(graph.transpose(x)), graph.input(np.array([15], np.int32))))
    )
    assert computed_rows(graph, x) == list(range(16))


def test_every_build_cuts_the_same_rows(compute):
    graph = Graph()
    weights = graph.input(quants.quantize(np.eye(32, dtype=np.float32) * 127, Type.Q8_0), Type.Q8_0)
    normed = graph.rms_norm(graph.input(np.full((5, 32), 3, np.float32)), 0.0)
    product = graph.mul_mat(weights, normed)
    compute(graph.build(graph.get_rows(product, graph.input(np.array([3], np.int32)))))
    assert computed_rows(graph, normed) == computed_rows(graph, product) == [3, 4]
    np.testing.assert_allclose(graph.values(product)[0, 0, 3:], 127, rtol=1e-6)
