// Products in 32-bit floats with rows of a narrower type: 16-bit weights, and the KV cache.
#pragma once

#include "threads.h"

namespace {

// Each type reads LANES values of a row, starting at a multiple of LANES.
struct Half {
    static INLINE Floats read(const char *row, int64_t at) { return load_halves(row + 2 * at); }
    static constexpr size_t bytes(int64_t values) { return 2 * values; }
};

struct BrainFloat {
    static INLINE Floats read(const char *row, int64_t at) {
        return (Floats)(__builtin_convertvector(load<Shorts>(row + 2 * at), Words) << 16);
    }
    static constexpr size_t bytes(int64_t values) { return 2 * values; }
};

struct ScaledBytes { // Q8_0
    static INLINE Floats read(const char *row, int64_t at) {
        const char *block = row + bytes(at);
        Floats scale = low_halves(Words{} + load<uint16_t>(block));
        return scale * to_floats(__builtin_convertvector(load<Bytes>(block + 2 + at % 32), Ints));
    }
    static constexpr size_t bytes(int64_t values) { return values / 32 * 34; }
};

// How many vectors share each value that is read from a row.
constexpr int TILE = REGISTERS / 8;

// The dot products of four rows with each of COUNT vectors.
template <class Type, int COUNT>
INLINE void dot_rows(const char *rows, size_t stride, const float *const *vectors, int64_t length, FourFloats *out) {
    Floats sums[COUNT][4] = {};
    for (int64_t at = 0; at < length; at += LANES) {
        UNROLL for (int r = 0; r < 4; r++) {
            Floats values = Type::read(rows + r * stride, at);
            UNROLL for (int v = 0; v < COUNT; v++) sums[v][r] += values * load<Floats>(vectors[v] + at);
        }
    }
    UNROLL for (int v = 0; v < COUNT; v++) out[v] = sums_of(sums[v]);
}

template <class Type> void float_product(Job &job, int, int threads) {
    const ggml::Tensor &out = *job.node, &weights = *out.sources[0], &input = *out.sources[1];
    constexpr int64_t PANEL = 16, PASS = 32;
    int64_t rows = out.shape[0], tokens = out.shape[1], panels = divide_up(rows, PANEL);
    share_on_demand<false>(job, divide_up(tokens, PASS) * panels, threads, [&](int64_t unit, int64_t) INLINED {
        int64_t first_row = unit % panels * PANEL, first = unit / panels * PASS;
        in_tiles<TILE>(first, smaller(first + PASS, tokens), [&](int64_t token, auto tile) INLINED {
            const float *vectors[TILE];
            FourFloats products[TILE];
            for (int t = 0; t < tile; t++) vectors[t] = input.row<float>(token + t);
            for (int64_t row = first_row; row < smaller(first_row + PANEL, rows); row += 4) {
                dot_rows<Type, tile>(weights.row(row), weights.strides[1], vectors, weights.shape[0], products);
                for (int t = 0; t < tile; t++) store(out.row<float>(token + t) + row, products[t]);
            }
        });
    });
}

} // namespace
