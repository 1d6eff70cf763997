import numpy as np
import pytest

from tests.kernels import reference
from tests.kernels.graphs import Graph, compute_with_ggml

OPERATIONS = {
    "rms_norm": (lambda graph, x, _: graph.rms_norm(x, 1e-6), lambda x, _: reference.rms_norm(x, 1e-6)),
    "tanh": (lambda graph, x, _: graph.tanh(x), lambda x, _: np.tanh(x)),
    "geglu": (lambda graph, x, y: graph.geglu_split(x, y), lambda x, y: reference.gelu(x) * y),
    "swiglu": (lambda graph, x, y: graph.swiglu_split(x, y), lambda x, y: reference.silu(x) * y),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("shape", [(1, 1, 1, 16), (2, 3, 2, 48), (1, 1, 3, 1040)])
def test_activation_is_the_references_and_ggmls(compute, name, shape):
    build, expected = OPERATIONS[name]
    x, y = np.random.default_rng(0).normal(0, 3, (2, *shape)).astype(np.float32)
    x[0, 0, 0, :10] = 0, 1e-30, 1e-3, -1e-3, 59, -61, 90, -90, 1e15, -1e15

    def by(compute):
        graph = Graph()
        out = build(graph, graph.input(x), graph.input(y))
        compute(graph.build(out), 3)
        return graph.values(out)

    np.testing.assert_allclose(by(compute), expected(x.astype(np.float64), y), rtol=1e-5, atol=1e-6)
    # ggml looks GELU up in a table of half floats.
    np.testing.assert_allclose(by(compute), by(compute_with_ggml), rtol=2e-3, atol=1e-3)
