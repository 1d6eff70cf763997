// Flash attention over the KV cache, for any number of tokens.
//
// All queries that share a KV head, of every token, meet each span of the cache together, so it is read from
// memory once. A span that the mask hides from them, as a sliding window does most, is not read at all.
#pragma once

#include "float_product.h"

namespace {

constexpr int SPAN = 64;         // Cells of the cache in one step of the online softmax.
constexpr int MOST_QUERIES = 64; // In one unit of work.
constexpr float LOWEST = -3e38f;

struct Queries {
    const float *vectors[MOST_QUERIES];
    const char *masks[MOST_QUERIES];
    float *results[MOST_QUERIES]; // The weighted sum of values so far, not yet divided.
    float peaks[MOST_QUERIES];    // The highest score so far.
    Floats weights[MOST_QUERIES]; // The sum of the weights so far, spread over the lanes.
};

// One KV head's keys and values in one span.
struct Span {
    const char *keys, *values;
    size_t key_stride, value_stride;
    int64_t key_length, value_length, first_cell;
};

INLINE bool is_hidden(const char *const *masks, int count, int64_t first_cell) {
    constexpr uint32_t MINUS_INFINITIES = 0xFC00FC00;
    Words differences = {};
    for (int q = 0; q < count; q++)
        for (int at = 0; at < SPAN; at += 2 * LANES)
            differences |= load<Words>(masks[q] + 2 * (first_cell + at)) ^ MINUS_INFINITIES;
    return !fold<1>(differences, [](auto a, auto b) INLINED { return a | b; })[0];
}

// Turns a span's scores into weights, in place. Returns the factor by which all earlier weights shrink.
INLINE float weigh(float *scores, float scale, const char *mask, float &peak, Floats &total) {
    Floats masked[SPAN / LANES], peaks = splat(peak);
    UNROLL for (int i = 0; i < SPAN / LANES; i++) {
        Floats bias = Half::read(mask, i * LANES);
        masked[i] = bias < LOWEST ? bias : load<Floats>(scores + i * LANES) * scale + bias;
        peaks = larger(peaks, masked[i]);
    }
    float earlier = peak;
    peak = largest_of(peaks);
    float shrink = peak == earlier ? 1 : exponential(splat(earlier - peak))[0];
    total *= shrink;
    UNROLL for (int i = 0; i < SPAN / LANES; i++) {
        // Weights too small to count become 0, since their products would be subnormal, and slow.
        Floats below_peak = masked[i] - peak, weights = below_peak < -40 ? Floats{} : exponential(below_peak);
        store(scores + i * LANES, weights);
        total += weights;
    }
    return shrink;
}

// Adds a span to the results of COUNT queries. `next_keys`, if not 0, asks for what comes next to be fetched.
template <class Type, int COUNT>
INLINE void attend(Queries &queries, int64_t first, const Span &span, float scale, uintptr_t next_keys) {
    float scores[COUNT][SPAN], shrink[COUNT];
    for (int cell = 0; cell < SPAN; cell += 4) {
        for (int c = cell; next_keys && c < cell + 4; c++)
            prefetch(reinterpret_cast<uintptr_t>(span.values + c * span.value_stride), Type::bytes(span.value_length));
        FourFloats products[COUNT];
        const char *keys = span.keys + cell * span.key_stride;
        dot_rows<Type, COUNT>(keys, span.key_stride, queries.vectors + first, span.key_length, products);
        UNROLL for (int q = 0; q < COUNT; q++) store(scores[q] + cell, products[q]);
    }
    for (int q = 0; q < COUNT; q++) {
        const char *mask = queries.masks[first + q] + 2 * span.first_cell;
        shrink[q] = weigh(scores[q], scale, mask, queries.peaks[first + q], queries.weights[first + q]);
    }
    for (int64_t at = 0; at < span.value_length; at += 4 * LANES) {
        Floats sums[COUNT][4];
        UNROLL for (int q = 0; q < COUNT; q++)
            UNROLL for (int i = 0; i < 4; i++)
                sums[q][i] = load<Floats>(queries.results[first + q] + at + i * LANES) * shrink[q];
        for (int cell = 0; cell < SPAN; cell++) {
            if (next_keys) prefetch(next_keys + cell * span.key_stride + Type::bytes(at), Type::bytes(4 * LANES));
            UNROLL for (int i = 0; i < 4; i++) {
                Floats values = Type::read(span.values + cell * span.value_stride, at + i * LANES);
                UNROLL for (int q = 0; q < COUNT; q++) sums[q][i] += values * scores[q][cell];
            }
        }
        UNROLL for (int q = 0; q < COUNT; q++)
            UNROLL for (int i = 0; i < 4; i++) store(queries.results[first + q] + at + i * LANES, sums[q][i]);
    }
}

// A unit of work: some of one KV head's queries or, where those are few, all the queries of neighbouring heads,
// whose keys lie side by side.
struct Unit {
    int64_t stream, first_head, heads, first_query, count; // `count` queries for each head.
};

struct Division {
    int64_t kv_heads, per_head, queries_a_unit, heads_a_unit;

    Division(int64_t kv_heads, int64_t per_head, int threads) : kv_heads(kv_heads), per_head(per_head) {
        int64_t most = smaller<int64_t>(divide_up(per_head * kv_heads, threads), MOST_QUERIES);
        queries_a_unit = smaller(per_head, most), heads_a_unit = most / queries_a_unit;
    }

    int64_t units_a_head() const { return divide_up(per_head, queries_a_unit); }
    int64_t units_a_stream() const { return units_a_head() * divide_up(kv_heads, heads_a_unit); }

    Unit operator[](int64_t index) const {
        int64_t head = index % units_a_stream() / units_a_head() * heads_a_unit;
        int64_t query = index % units_a_head() * queries_a_unit;
        return {index / units_a_stream(), head, smaller(heads_a_unit, kv_heads - head), query,
                smaller(queries_a_unit, per_head - query)};
    }
};

template <class Type> void attention(Job &job, int, int threads) {
    const ggml::Tensor &out = *job.node, &q = *out.sources[0], &k = *out.sources[1], &v = *out.sources[2];
    const ggml::Tensor &mask = *out.sources[3];
    int64_t sharing = q.shape[2] / k.shape[2]; // The query heads of one KV head.
    Division division(k.shape[2], q.shape[1] * sharing, threads);

    share_on_demand<false>(job, division.units_a_stream() * q.shape[3], threads, [&](int64_t index, int64_t) INLINED {
        const Unit unit = division[index];
        int64_t stream = unit.stream, first_head = unit.first_head, heads = unit.heads, count = unit.count;
        Queries queries;
        for (int64_t i = 0; i < heads * count; i++) {
            int64_t query = unit.first_query + i % count, token = query / sharing;
            int64_t head = (first_head + i / count) * sharing + query % sharing;
            queries.vectors[i] = q.row<float>(token, head, stream);
            queries.masks[i] = mask.row(token, 0, stream % mask.shape[3]);
            queries.results[i] = out.row<float>(head, token, stream);
            queries.peaks[i] = LOWEST;
            queries.weights[i] = Floats{};
            memset(queries.results[i], 0, v.shape[0] * sizeof(float));
        }
        for (int64_t cell = 0; cell < k.shape[1]; cell += SPAN) {
            for (int64_t h = 0; h < heads; h++) {
                Span span = {k.row(cell, first_head + h, stream), v.row(cell, first_head + h, stream),
                             k.strides[1], v.strides[1], k.shape[0], v.shape[0], cell};
                uintptr_t next_keys = reinterpret_cast<uintptr_t>(k.row(cell, first_head, stream)) +
                                      (h + 1 < heads ? (h + 1) * k.strides[2] : SPAN * k.strides[1]);
                in_tiles<TILE>(h * count, (h + 1) * count, [&](int64_t first, auto tile) INLINED {
                    if (is_hidden(queries.masks + first, tile, cell)) return;
                    attend<Type, tile>(queries, first, span, out.float_parameter(0), next_keys);
                    next_keys = 0;
                });
            }
        }
        for (int64_t i = 0; i < heads * count; i++) {
            float total = sum_of(queries.weights[i]), factor = total == 0 ? 0 : 1 / total;
            for (int64_t at = 0; at < v.shape[0]; at++) queries.results[i][at] *= factor;
        }
    });
}

} // namespace
