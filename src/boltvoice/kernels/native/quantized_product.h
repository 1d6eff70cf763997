// Quantized weights times activations, for one token or many.
//
// The weights stay in the mapped file. A panel of LANES rows is transposed in registers, a slice at a time, and
// every token is multiplied by that slice before the next is read. So the weights pass through the CPU once
// however many tokens there are, and no sum is ever taken across lanes.
#pragma once

#include "formats.h"
#include "threads.h"

namespace {

// The tokens of one pass over the weights. Their activations should fit the second-level cache.
constexpr int PASS_TOKENS = 64;

// What one token has for one slice. They lie slice by slice, and within a slice token by token.
template <class Format> struct Activations {
    int8_t values[Format::GROUPS][Format::GROUP];
    float scale;
    union {
        float sum;      // Of a group's values, where the format has minimums.
        int32_t offset; // Otherwise -ZERO times that sum, from which the dot product starts.
    } groups[Format::GROUPS];
};

template <class Format> constexpr int SLICES = Format::BLOCK / (Format::GROUPS * Format::GROUP);

// Rounds to 8 bits with one scale for each block, as ggml does, so both sum the same integers.
template <class Format> void quantize_activations(Job &job, int thread, int threads) {
    const ggml::Tensor &input = *job.node->sources[1];
    int64_t tokens = input.shape[1], blocks = input.shape[0] / Format::BLOCK;
    share_evenly(tokens * blocks, thread, threads, [&](int64_t unit) INLINED {
        int64_t block = unit / tokens, token = unit % tokens;
        const float *values = input.row<float>(token) + block * Format::BLOCK;
        Floats peaks = {};
        for (int i = 0; i < Format::BLOCK; i += LANES) peaks = larger(peaks, magnitude(load<Floats>(values + i)));
        float peak = largest_of(peaks), factor = peak > 1e-36f ? 127 / peak : 0;
        auto *all = static_cast<Activations<Format> *>(job.activations);
        for (int s = 0; s < SLICES<Format>; s++) {
            auto &out = all[(block * SLICES<Format> + s) * tokens + token];
            out.scale = peak / 127;
            UNROLL for (int g = 0; g < Format::GROUPS; g++) {
                Words sums = {}; // Unsigned, so that whatever a NaN rounds to may wrap round.
                UNROLL for (int i = 0; i < Format::GROUP; i += LANES) {
                    Ints rounded = nearest(load<Floats>(values + Format::start(s, g) + i) * factor);
                    store(out.values[g] + i, __builtin_convertvector(rounded, Bytes));
                    sums += (Words)rounded;
                }
                int16_t sum = sum_of(sums);
                if constexpr (Format::HAS_MINIMUM) out.groups[g].sum = sum;
                else out.groups[g].offset = -Format::ZERO * sum;
            }
        }
    });
}

template <class Format, int TOKENS>
INLINE void accumulate(const Slice<Format> &slice, const Activations<Format> *x, Floats *totals) {
    Floats sums[TOKENS];
    UNROLL for (int g = 0; g < Format::GROUPS; g++) {
        UNROLL for (int t = 0; t < TOKENS; t++) {
            Ints start = Ints{} + (Format::ZERO ? x[t].groups[g].offset : 0);
            Floats product = to_floats(dot<Format::BITS>(start, slice.codes[g], x[t].values[g]));
            sums[t] = g ? slice.scales[g] * product + sums[t] : slice.scales[g] * product;
            if constexpr (Format::HAS_MINIMUM) sums[t] -= slice.minimums[g] * x[t].groups[g].sum;
        }
    }
    UNROLL for (int t = 0; t < TOKENS; t++) totals[t] += sums[t] * x[t].scale;
}

template <class Format> void quantized_product(Job &job, int, int threads) {
    const ggml::Tensor &out = *job.node, &weights = *out.sources[0];
    int64_t rows = out.shape[0], tokens = out.shape[1], blocks = weights.shape[0] / Format::BLOCK;
    int64_t panels = divide_up(rows, LANES), passes = divide_up(tokens, PASS_TOKENS);
    size_t stride = weights.strides[1];
    // The last panel moves back over its neighbour, rather than reach past the end.
    auto first_row = [&](int64_t unit) { return smaller(unit % panels * LANES, rows - LANES); };

    share_on_demand<true>(job, passes * panels, threads, [&](int64_t unit, int64_t next) INLINED {
        int64_t pass = unit / panels, first = tokens * pass / passes, count = tokens * (pass + 1) / passes - first;
        const char *panel = weights.row(first_row(unit));
        uintptr_t ahead = reinterpret_cast<uintptr_t>(weights.row(first_row(next)));
        auto *activations = static_cast<const Activations<Format> *>(job.activations) + first;
        Floats totals[PASS_TOKENS];
        memset(totals, 0, count * sizeof(Floats));
        for (int64_t block = 0, at = 0; block < blocks; block++) {
            Format::unpack(panel + block * Format::BYTES, stride, [&](const Slice<Format> &slice) INLINED {
                // No CPU foresees LANES rows read side by side, so the next panel is fetched in order.
                constexpr int BYTES = LANES * Format::BYTES / SLICES<Format>;
                prefetch(ahead, BYTES);
                ahead += BYTES;
                in_tiles<REGISTERS / 8>(0, count, [&](int64_t t, auto tile) INLINED {
                    accumulate<Format, tile>(slice, activations + at + t, totals + t);
                });
                at += tokens;
            });
        }
        int64_t row = unit % panels * LANES, overlap = row - first_row(unit);
        for (int64_t t = 0; t < count; t++) {
            float *to = out.row<float>(first + t) + row;
            if (!overlap) store(to, totals[t]);
            else memcpy(to, reinterpret_cast<float *>(&totals[t]) + overlap, (LANES - overlap) * sizeof(float));
        }
    });
}

template <class Format> Kernel quantized_product_kernel(const ggml::Tensor &node) {
    const ggml::Tensor &input = *node.sources[1];
    size_t slices = input.shape[0] / Format::BLOCK * SLICES<Format> * input.shape[1];
    return {quantized_product<Format>, quantize_activations<Format>, slices * sizeof(Activations<Format>)};
}

} // namespace
