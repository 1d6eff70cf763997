import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES, quants
from gguf import GGMLQuantizationType as Type

from tests.kernels import reference
from tests.kernels.graphs import Graph, compute_with_ggml

# Where each format's half floats are. They must be finite, and every other byte may be anything.
SCALES = {
    Type.Q2_K: (80, 82),
    Type.Q3_K: (108,),
    Type.Q4_K: (0, 2),
    Type.Q5_K: (0, 2),
    Type.Q6_K: (208,),
    Type.Q4_0: (0,),
    Type.Q5_0: (0,),
    Type.Q8_0: (0,),
}
each_quantized_type = pytest.mark.parametrize("kind", SCALES, ids=lambda kind: kind.name)


def blocks(random, kind, rows, count, *, byte=None, scale=None):
    shape = rows, count, GGML_QUANT_SIZES[kind][1]
    data = random.integers(0, 256, shape, np.uint8) if byte is None else np.full(shape, byte, np.uint8)
    for at in SCALES[kind]:
        scales = (
            random.normal(0, 0.01, (rows, count, 1)) if scale is None else np.full((rows, count, 1), scale)
        )
        data[..., at : at + 2] = scales.astype(np.float16).view(np.uint8)
    return data.reshape(rows, -1)


def activations(random, kind, tokens, count):
    return random.standard_normal((tokens, count * GGML_QUANT_SIZES[kind][0]), np.float32)


def multiply(compute, weights, kind, x, threads=2):
    graph = Graph()
    out = graph.mul_mat(graph.input(weights, kind), graph.input(x))
    compute(graph.build(out), threads)
    return graph.values(out)[0, 0]


def assert_near(actual, expected, size, tolerance):
    np.testing.assert_array_less(np.abs(actual - expected), tolerance * size + 1e-37)


@each_quantized_type
@pytest.mark.parametrize(
    ("rows", "count", "tokens", "threads"), [(16, 1, 1, 1), (17, 3, 2, 2), (47, 2, 7, 3), (33, 1, 131, 5)]
)
def test_product_is_the_references_and_ggmls(compute, kind, rows, count, tokens, threads):
    random = np.random.default_rng(rows)
    weights, x = blocks(random, kind, rows, count), activations(random, kind, tokens, count)
    expected, size = reference.product(weights, kind, x)
    ours = multiply(compute, weights, kind, x, threads)
    assert_near(ours, expected, size, 1e-6)
    # For blocks of 32, ggml rounds the activations' scale to 16 bits.
    assert_near(ours, multiply(compute_with_ggml, weights, kind, x), size, 5e-4)


@each_quantized_type
@pytest.mark.parametrize(
    ("byte", "scale"), [(0xFF, 65504), (0x00, -65504), (0x80, 6e-8), (0x7F, 1), (None, 0)]
)
def test_extreme_values_overflow_no_sum(compute, kind, byte, scale):
    random = np.random.default_rng(0)
    weights = blocks(random, kind, 16, 2, byte=byte, scale=scale)
    x = activations(random, kind, 8, 2)
    x[0], x[1], x[2], x[3], x[4, 5] = 1, -1, 0, np.sign(x[3]) * 1e20, 1e9
    x[5] *= 1e-20
    x[6] *= 1e-42
    expected, size = reference.product(weights, kind, x)
    # A scale and its minimum may cancel, and the error is then relative to what cancelled.
    size += np.abs(x).sum(axis=1, keepdims=True, dtype=np.float64) * abs(scale) * 63
    assert_near(multiply(compute, weights, kind, x), expected, size, 1e-6)


@each_quantized_type
def test_token_gets_the_same_bits_in_any_batch_even_beside_a_nan(compute, kind):
    random = np.random.default_rng(1)
    weights, x = blocks(random, kind, 20, 2), activations(random, kind, 7, 2)
    x[1, 3], x[2, 40] = np.nan, np.inf
    together = multiply(compute, weights, kind, x)
    for token in (0, 3, 4, 6):
        np.testing.assert_array_equal(
            together[token], multiply(compute, weights, kind, x[token : token + 1])[0]
        )


@pytest.mark.parametrize("kind", [Type.F16, Type.BF16], ids=lambda kind: kind.name)
@pytest.mark.parametrize(("rows", "length", "tokens"), [(16, 16, 1), (36, 80, 7), (20, 48, 67)])
def test_product_with_16_bit_weights(compute, kind, rows, length, tokens):
    random = np.random.default_rng(rows)
    values = random.standard_normal((rows, length), np.float32)
    values[0], values[1] = 65000, 1e-7
    weights, x = quants.quantize(values, kind).view(np.uint8), activations(random, kind, tokens, length)
    expected, size = reference.product(weights, kind, x)
    ours = multiply(compute, weights, kind, x)
    assert_near(ours, expected, size, 1e-6)
    assert_near(ours, multiply(compute_with_ggml, weights, kind, x), size, 4e-3)


def test_products_share_rounded_activations_only_where_they_may(compute):
    random, graph = np.random.default_rng(2), Graph()
    first, second = (activations(random, Type.Q4_K, 3, 1) for _ in range(2))
    inputs = {id(x): graph.input(x) for x in (first, second)}
    cases = [
        (Type.Q4_K, first),
        (Type.Q4_K, first),
        (Type.Q6_K, first),
        (Type.Q6_K, second),
        (Type.Q4_K, first),
    ]
    cases = [(blocks(random, kind, 16, 1), kind, x) for kind, x in cases]
    results = [graph.mul_mat(graph.input(weights, kind), inputs[id(x)]) for weights, kind, x in cases]
    compute(graph.build(*results))
    for result, case in zip(results, cases, strict=True):
        assert_near(graph.values(result)[0, 0], *reference.product(*case), 1e-6)


def test_input_that_is_changed_in_place_is_rounded_again(in_wheel):
    random, graph = np.random.default_rng(3), Graph()
    weights = graph.input(blocks(random, Type.Q4_K, 16, 1), Type.Q4_K)
    x = graph.input(activations(random, Type.Q4_K, 2, 1))
    before, doubled, after = graph.mul_mat(weights, x), graph.scale_inplace(x, 2.0), graph.mul_mat(weights, x)
    in_wheel(graph.build(before, doubled, after))
    np.testing.assert_array_equal(graph.values(after), 2 * graph.values(before))


@pytest.mark.parametrize(
    ("kind", "rows", "length"), [(Type.Q8_0, 3, 32), (Type.F16, 18, 32), (Type.F16, 16, 7)]
)
def test_shapes_that_we_do_not_take_are_left_to_ggml(in_wheel, kind, rows, length):
    random = np.random.default_rng(4)
    weights = quants.quantize(random.standard_normal((rows, length), np.float32), kind).view(np.uint8)
    x = random.standard_normal((2, length), np.float32)
    np.testing.assert_array_equal(
        multiply(in_wheel, weights, kind, x), multiply(compute_with_ggml, weights, kind, x)
    )
