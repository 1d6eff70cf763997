// Vector arithmetic that is the same for every instruction set.
#pragma once

#include "simd.h"

namespace {

template <class T> INLINE T smaller(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T larger(T a, T b) { return b > a ? b : a; }
INLINE int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

INLINE Floats splat(float value) { return value - Floats{}; }
template <class V> INLINE Floats to_floats(V values) { return __builtin_convertvector((Ints)values, Floats); }
INLINE Floats magnitude(Floats values) { return (Floats)((Words)values & 0x7FFFFFFF); }

// The half float in the low 16 bits of each lane.
INLINE Floats low_halves(Words words) {
    Shorts halves = __builtin_convertvector(words, Shorts);
    return load_halves(&halves);
}

// Combines all lanes, half with half, until WIDTH are left.
template <int WIDTH, class V, class Combine> INLINE auto fold(V values, Combine combine) {
    constexpr int COUNT = sizeof values / sizeof values[0];
    if constexpr (COUNT == WIDTH) {
        return values;
    } else {
        using Half = typename Vector<__typeof__(+values[0]), COUNT / 2>::Type;
        const char *bytes = reinterpret_cast<const char *>(&values);
        return fold<WIDTH>(combine(load<Half>(bytes), load<Half>(bytes + sizeof(Half))), combine);
    }
}

constexpr auto plus = [](auto a, auto b) INLINED { return a + b; };
template <class V> INLINE auto sum_of(V values) { return fold<1>(values, plus)[0]; }
INLINE float largest_of(Floats values) {
    return fold<1>(values, [](auto a, auto b) INLINED { return larger(a, b); })[0];
}

// Within each group of four lanes, picks lanes of `x` (0 to 3) and of `y` (LANES to LANES + 3).
#define PICK(x, y, ...) __builtin_shufflevector(x, y, EACH_QUAD(__VA_ARGS__))

// The sums of the lanes of four vectors.
INLINE FourFloats sums_of(const Floats (&v)[4]) {
    Floats ab = PICK(v[0], v[1], 0, LANES, 1, LANES + 1) + PICK(v[0], v[1], 2, LANES + 2, 3, LANES + 3);
    Floats cd = PICK(v[2], v[3], 0, LANES, 1, LANES + 1) + PICK(v[2], v[3], 2, LANES + 2, 3, LANES + 3);
    return fold<4>(PICK(ab, cd, 0, 1, LANES, LANES + 1) + PICK(ab, cd, 2, 3, LANES + 2, LANES + 3), plus);
}

// Reads 4 N bytes from each of LANES rows. Lane r of out[i] is then word i of row r.
template <int N> INLINE void load_transposed(const char *from, size_t stride, Words (&out)[N]) {
    UNROLL for (int i = 0; i < N; i += 4, from += 16) {
        Words a = load_quarters(from, stride), b = load_quarters(from + stride, stride);
        Words c = load_quarters(from + 2 * stride, stride), d = load_quarters(from + 3 * stride, stride);
        Words ab_low = PICK(a, b, 0, LANES, 1, LANES + 1), ab_high = PICK(a, b, 2, LANES + 2, 3, LANES + 3);
        Words cd_low = PICK(c, d, 0, LANES, 1, LANES + 1), cd_high = PICK(c, d, 2, LANES + 2, 3, LANES + 3);
        out[i] = PICK(ab_low, cd_low, 0, 1, LANES, LANES + 1);
        out[i + 1] = PICK(ab_low, cd_low, 2, 3, LANES + 2, LANES + 3);
        out[i + 2] = PICK(ab_high, cd_high, 0, 1, LANES, LANES + 1);
        out[i + 3] = PICK(ab_high, cd_high, 2, 3, LANES + 2, LANES + 3);
    }
}

// e^x, as 2^n times a Taylor series of what is left. It is 0 below e^-87, and stays at e^88 above that.
INLINE Floats exponential(Floats x) {
    Floats bounded = smaller(larger(x, splat(-87)), splat(88));
    Ints n = nearest(bounded * 1.44269504f);
    // ln 2 is taken in two parts, of which the first multiplies exactly.
    Floats rest = bounded - to_floats(n) * 0.693359375f + to_floats(n) * 2.12194440e-4f;
    Floats series = splat(1.0f / 720);
    for (float term : (const float[]){1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1}) series = series * rest + term;
    return x < -87 ? Floats{} : series * (Floats)((Words)(n + 127) << 23);
}

// Calls body(first, Count<n>) for consecutive tiles that cover [start, stop): of SIZE while they last, then of
// halves of it.
template <int SIZE, class Body> INLINE void in_tiles(int64_t start, int64_t stop, Body body) {
    for (; start + SIZE <= stop; start += SIZE) body(start, Count<SIZE>{});
    if constexpr (SIZE > 1) in_tiles<SIZE / 2>(start, stop, body);
}

// Starts fetching bytes, which need not exist, into the second-level cache. Fetching into the first is half as
// fast, since it has room for fewer outstanding misses.
INLINE void prefetch(uintptr_t address, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(reinterpret_cast<const void *>(address + at), 0, 2);
}

} // namespace
