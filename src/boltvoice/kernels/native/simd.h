// The thin layer: all that differs between instruction sets. The rest is the compiler's vector arithmetic.
//
//   LANES, REGISTERS           the 32-bit lanes of a vector, and how many vectors the CPU holds
//   SIGNED_CODES               whether `dot` takes its codes as signed bytes
//   EACH_QUAD(a, b, c, d)      a shuffle's indices, repeated for each group of four lanes
//   load_quarters(p, stride)   16 bytes from every fourth row, starting at p
//   dot<BITS>(sum, codes, x)   adds to each lane the products of its 4 N codes with the same 4 N bytes of x
//   load_halves(p)             LANES half floats
//   nearest(v)                 rounds to integers, ties to even
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#define INLINE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

// Each variant has its own copy of everything, so the linker cannot hand one variant another's instructions.
namespace {

#if defined(__aarch64__)
constexpr int LANES = 4, REGISTERS = 32;
#elif defined(__AVX512BW__)
constexpr int LANES = 16, REGISTERS = 32;
#define AVX512
#else
constexpr int LANES = 8, REGISTERS = 16;
#endif

template <class T, int N> struct Vector {
    typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
using Floats = Vector<float, LANES>::Type;
using Ints = Vector<int32_t, LANES>::Type;
using Words = Vector<uint32_t, LANES>::Type; // Four bytes of one row in each lane.
using Shorts = Vector<uint16_t, LANES>::Type;
using Bytes = Vector<int8_t, LANES>::Type;
using FourFloats = Vector<float, 4>::Type;

template <class T> INLINE T load(const void *from) {
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

template <class T> INLINE void store(void *to, T value) { memcpy(to, &value, sizeof value); }

// One of N compile-time integers, for loops whose counter must be a constant.
template <int N> struct Count {
    constexpr operator int() const { return N; }
};

#if defined(__aarch64__)

constexpr bool SIGNED_CODES = true;
#define EACH_QUAD(a, b, c, d) a, b, c, d

INLINE Words load_quarters(const char *from, size_t) { return load<Words>(from); }
INLINE Floats load_halves(const void *from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
INLINE Ints nearest(Floats values) { return vcvtnq_s32_f32(values); }

template <int BITS, int N> INLINE Ints dot(Ints sum, const Words (&codes)[N], const int8_t *x) {
    UNROLL for (int i = 0; i < N; i += 4) {
        int8x16_t values = vld1q_s8(x + 4 * i);
        sum = vdotq_laneq_s32(sum, (int8x16_t)codes[i], values, 0);
        sum = vdotq_laneq_s32(sum, (int8x16_t)codes[i + 1], values, 1);
        sum = vdotq_laneq_s32(sum, (int8x16_t)codes[i + 2], values, 2);
        sum = vdotq_laneq_s32(sum, (int8x16_t)codes[i + 3], values, 3);
    }
    return sum;
}

#else

constexpr bool SIGNED_CODES = false;
#define QUAD(a, b, c, d, at) a + at, b + at, c + at, d + at

#ifdef AVX512
using Register = __m512i;
#define X86(name) _mm512_##name
#define EACH_QUAD(...) QUAD(__VA_ARGS__, 0), QUAD(__VA_ARGS__, 4), QUAD(__VA_ARGS__, 8), QUAD(__VA_ARGS__, 12)

INLINE Words load_quarters(const char *from, size_t stride) {
    __m512i rows = _mm512_castsi128_si512(load<__m128i>(from));
    rows = _mm512_inserti32x4(rows, load<__m128i>(from + 4 * stride), 1);
    rows = _mm512_inserti32x4(rows, load<__m128i>(from + 8 * stride), 2);
    return (Words)_mm512_inserti32x4(rows, load<__m128i>(from + 12 * stride), 3);
}
INLINE Floats load_halves(const void *from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
#else
using Register = __m256i;
#define X86(name) _mm256_##name
#define EACH_QUAD(...) QUAD(__VA_ARGS__, 0), QUAD(__VA_ARGS__, 4)

INLINE Words load_quarters(const char *from, size_t stride) {
    return (Words)_mm256_set_m128i(load<__m128i>(from + 4 * stride), load<__m128i>(from));
}
INLINE Floats load_halves(const void *from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
#endif

INLINE Ints nearest(Floats values) { return (Ints)X86(cvtps_epi32)(values); }
INLINE Register four_bytes(const int8_t *x) { return X86(set1_epi32)(load<int32_t>(x)); }

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

template <int BITS, int N> INLINE Ints dot(Ints sum, const Words (&codes)[N], const int8_t *x) {
    UNROLL for (int i = 0; i < N; i++)
        sum = (Ints)X86(dpbusd_epi32)((Register)sum, (Register)codes[i], four_bytes(x + 4 * i));
    return sum;
}

#else

// Without VNNI, products are summed in 16 bits for as long as they cannot overflow there.
template <int BITS, int N> INLINE Ints dot(Ints sum, const Words (&codes)[N], const int8_t *x) {
    if constexpr (BITS == 8) {
        Words low[N], high[N];
        UNROLL for (int i = 0; i < N; i++) low[i] = codes[i] & 0x0F0F0F0F, high[i] = codes[i] >> 4 & 0x0F0F0F0F;
        return dot<4>(sum, low, x) + dot<4>(Ints{}, high, x) * 16;
    } else {
        constexpr int RUN = 128 >> BITS < N ? 128 >> BITS : N;
        UNROLL for (int start = 0; start < N; start += RUN) {
            Register pairs = {};
            UNROLL for (int i = start; i < start + RUN; i++)
                pairs = X86(add_epi16)(pairs, X86(maddubs_epi16)((Register)codes[i], four_bytes(x + 4 * i)));
            sum += (Ints)X86(madd_epi16)(pairs, X86(set1_epi16)(1));
        }
        return sum;
    }
}

#endif
#endif

} // namespace
