// What lies between the products, where ggml's own code takes one value at a time.
#pragma once

#include "threads.h"

namespace {

INLINE float *nth_row(const ggml::Tensor &tensor, int64_t n) {
    return tensor.row<float>(n % tensor.shape[1], n / tensor.shape[1] % tensor.shape[2],
                             n / tensor.shape[1] / tensor.shape[2]);
}

void rms_norm(Job &job, int thread, int threads) {
    const ggml::Tensor &out = *job.node;
    share_evenly(out.rows(), thread, threads, [&](int64_t row) INLINED {
        const float *from = nth_row(*out.sources[0], row);
        float *to = nth_row(out, row);
        Floats squares = {};
        for (int64_t at = 0; at < out.shape[0]; at += LANES)
            squares += load<Floats>(from + at) * load<Floats>(from + at);
        float factor = 1 / __builtin_sqrtf(sum_of(squares) / out.shape[0] + out.float_parameter(0));
        for (int64_t at = 0; at < out.shape[0]; at += LANES) store(to + at, load<Floats>(from + at) * factor);
    });
}

INLINE Floats times_sigmoid(Floats value, Floats x) { return x < -60 ? Floats{} : value / (1 + exponential(-x)); }
INLINE Floats silu(Floats x) { return times_sigmoid(x, x); }
// The usual approximation, x (1 + tanh(y)) / 2, which is x sigmoid(2 y).
INLINE Floats gelu(Floats x) { return times_sigmoid(x, 1.59576912f * x * (1 + 0.044715f * x * x)); }
INLINE Floats hyperbolic_tangent(Floats x) { return times_sigmoid(splat(2), 2 * x) - 1; }

// f(first source), times the second where GATED. One token's row is shared between the threads too.
template <Floats (*f)(Floats), bool GATED> void activation(Job &job, int thread, int threads) {
    const ggml::Tensor &out = *job.node;
    constexpr int64_t PIECE = 512;
    int64_t pieces = divide_up(out.shape[0], PIECE);
    share_evenly(out.rows() * pieces, thread, threads, [&](int64_t unit) INLINED {
        int64_t row = unit / pieces, start = unit % pieces * PIECE;
        const float *from = nth_row(*out.sources[0], row), *gated = GATED ? nth_row(*out.sources[1], row) : nullptr;
        float *to = nth_row(out, row);
        for (int64_t at = start; at < smaller(start + PIECE, out.shape[0]); at += LANES) {
            Floats value = f(load<Floats>(from + at));
            store(to + at, GATED ? value * load<Floats>(gated + at) : value);
        }
    });
}

} // namespace
