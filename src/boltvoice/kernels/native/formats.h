// GGUF's quantized formats, unpacked from the file's own layout with one row in each lane.
//
// A row is a run of blocks, each of BLOCK weights in BYTES bytes. `unpack` reads one block from each of LANES
// rows and hands it on in slices, each about as much as the registers hold. A slice has GROUPS groups of GROUP
// weights, and group g of slice s begins at weight `start(s, g)` of the block. Within a group,
//
//     weight = scale * (code - ZERO) - minimum
#pragma once

#include "vectors.h"

namespace {

template <class Format> struct Slice {
    Words codes[Format::GROUPS][Format::GROUP / 4];
    Floats scales[Format::GROUPS], minimums[Format::GROUPS];
};

constexpr uint32_t EACH_BYTE = 0x01010101;

// COUNT bits of each byte, from bit `from`, moved to bit `to`.
template <int COUNT> INLINE Words bits(Words bytes, int from, int to = 0) {
    return (from >= to ? bytes >> (from - to) : bytes << (to - from)) & (((1 << COUNT) - 1) << to) * EACH_BYTE;
}

INLINE Floats signed_byte(Words bytes, int index) { return to_floats((Ints)(bytes << (24 - 8 * index)) >> 24); }

// Q4_K and Q5_K: two half floats, 12 bytes of 6-bit scales and minimums, Q5_K's fifth bits, and nibbles.
template <int CODE_BITS> struct AffineK {
    static constexpr int BITS = CODE_BITS, BLOCK = 256, BYTES = 16 + 32 * BITS, GROUP = 32, GROUPS = 2, ZERO = 0;
    static constexpr bool HAS_MINIMUM = true;
    static constexpr int start(int slice, int group) { return 64 * slice + 32 * group; }

    template <class Use> static INLINE void unpack(const char *block, size_t stride, Use use) {
        Words head[4], fifth_bits[8], nibbles[8];
        load_transposed(block, stride, head);
        Floats scale = low_halves(head[0]), minimum = low_halves(head[0] >> 16);
        Words scales[] = {bits<6>(head[1], 0), bits<4>(head[3], 0) | bits<2>(head[1], 6, 4)};
        Words minimums[] = {bits<6>(head[2], 0), bits<4>(head[3], 4) | bits<2>(head[2], 6, 4)};
        if constexpr (BITS == 5) load_transposed(block + 16, stride, fifth_bits);
        UNROLL for (int s = 0; s < 4; s++) {
            Slice<AffineK> slice;
            load_transposed(block + BYTES - 128 + 32 * s, stride, nibbles);
            UNROLL for (int g = 0; g < 2; g++) {
                int index = 2 * s + g;
                slice.scales[g] = scale * to_floats(scales[index / 4] >> 8 * (index % 4) & 0xFF);
                slice.minimums[g] = minimum * to_floats(minimums[index / 4] >> 8 * (index % 4) & 0xFF);
                UNROLL for (int i = 0; i < 8; i++) {
                    slice.codes[g][i] = bits<4>(nibbles[i], 4 * g);
                    if constexpr (BITS == 5) slice.codes[g][i] |= bits<1>(fifth_bits[i], index, 4);
                }
            }
            use(slice);
        }
    }
};

// Q2_K, Q3_K and Q6_K scale groups of 16. The bit pairs of a byte belong to weights that are 32 apart.
struct SixteensK {
    static constexpr int BLOCK = 256, GROUP = 16, GROUPS = 4;
    static constexpr int start(int slice, int group) { return 128 * (slice / 2) + 16 * (slice % 2) + 32 * group; }
};

// Q2_K: 16 bytes of 4-bit scales and minimums, 64 of bit pairs, and two half floats.
struct Q2K : SixteensK {
    static constexpr int BITS = 2, BYTES = 84, ZERO = 0;
    static constexpr bool HAS_MINIMUM = true;

    template <class Use> static INLINE void unpack(const char *block, size_t stride, Use use) {
        Words scales[4], tail[4], pairs[4];
        load_transposed(block, stride, scales);
        load_transposed(block + BYTES - 16, stride, tail);
        Floats scale = low_halves(tail[3]), minimum = low_halves(tail[3] >> 16);
        UNROLL for (int s = 0; s < 4; s++) {
            Slice<Q2K> slice;
            load_transposed(block + 16 + 16 * s, stride, pairs);
            UNROLL for (int g = 0; g < 4; g++) {
                int index = start(s, g) / 16;
                Words both = scales[index / 4] >> 8 * (index % 4);
                slice.scales[g] = scale * to_floats(both & 0xF);
                slice.minimums[g] = minimum * to_floats(both >> 4 & 0xF);
                UNROLL for (int i = 0; i < 4; i++) slice.codes[g][i] = bits<2>(pairs[i], 2 * g);
            }
            use(slice);
        }
    }
};

// Q3_K: 32 bytes of third bits, 64 of bit pairs, 12 of 6-bit scales, and a half float.
struct Q3K : SixteensK {
    static constexpr int BITS = 3, BYTES = 110, ZERO = 4;
    static constexpr bool HAS_MINIMUM = false;

    template <class Use> static INLINE void unpack(const char *block, size_t stride, Use use) {
        Words packed[4], tail[4], third_bits[4], pairs[4];
        load_transposed(block + 92, stride, packed); // The scales are its last three words.
        load_transposed(block + BYTES - 16, stride, tail);
        Floats scale = low_halves(tail[3] >> 16);
        UNROLL for (int s = 0; s < 4; s++) {
            Slice<Q3K> slice;
            load_transposed(block + 16 * (s % 2), stride, third_bits);
            load_transposed(block + 32 + 16 * s, stride, pairs);
            UNROLL for (int g = 0; g < 4; g++) {
                int index = start(s, g) / 16, word = index / 4;
                Words scales = bits<4>(packed[1 + word % 2], 4 * (word / 2)) | bits<2>(packed[3], 2 * word, 4);
                slice.scales[g] = scale * (signed_byte(scales, index % 4) - 32);
                UNROLL for (int i = 0; i < 4; i++)
                    slice.codes[g][i] = bits<2>(pairs[i], 2 * g) | bits<1>(third_bits[i], index / 2, 2);
            }
            use(slice);
        }
    }
};

// Q6_K: 128 bytes of nibbles, 64 of upper bit pairs, 16 signed scales, and a half float.
struct Q6K : SixteensK {
    static constexpr int BITS = 6, BYTES = 210, ZERO = 32;
    static constexpr bool HAS_MINIMUM = false;

    template <class Use> static INLINE void unpack(const char *block, size_t stride, Use use) {
        Words scales[4], tail[4], nibbles[2][4], pairs[4];
        load_transposed(block + 192, stride, scales);
        load_transposed(block + BYTES - 16, stride, tail);
        Floats scale = low_halves(tail[3] >> 16);
        UNROLL for (int s = 0; s < 4; s++) {
            Slice<Q6K> slice;
            load_transposed(block + start(s, 0) - 64 * (s / 2), stride, nibbles[0]);
            load_transposed(block + start(s, 1) - 64 * (s / 2), stride, nibbles[1]);
            load_transposed(block + 128 + 16 * s, stride, pairs);
            UNROLL for (int g = 0; g < 4; g++) {
                int index = start(s, g) / 16;
                slice.scales[g] = scale * signed_byte(scales[index / 4], index % 4);
                UNROLL for (int i = 0; i < 4; i++)
                    slice.codes[g][i] = bits<4>(nibbles[g % 2][i], 4 * (g / 2)) | bits<2>(pairs[i], 2 * g, 4);
            }
            use(slice);
        }
    }
};

// Q4_0, Q5_0 and Q8_0: a half float, Q5_0's fifth bits, and nibbles or signed bytes.
template <int CODE_BITS> struct Symmetric {
    static constexpr int BITS = CODE_BITS, BLOCK = 32, BYTES = 2 + 4 * BITS, GROUP = 32, GROUPS = 1;
    static constexpr int ZERO = BITS == 8 && SIGNED_CODES ? 0 : 1 << (BITS - 1);
    static constexpr bool HAS_MINIMUM = false;
    static constexpr int start(int, int) { return 0; }

    template <class Use> static INLINE void unpack(const char *block, size_t stride, Use use) {
        Slice<Symmetric> slice;
        Words head[4], packed[BITS == 8 ? 8 : 4];
        load_transposed(block, stride, head);
        slice.scales[0] = low_halves(head[0]);
        load_transposed(block + BYTES - (BITS == 8 ? 32 : 16), stride, packed);
        Words fifth_bits = head[0] >> 16 | head[1] << 16;
        UNROLL for (int i = 0; i < 8; i++) {
            Words &codes = slice.codes[0][i];
            if constexpr (BITS == 8) codes = packed[i] ^ ZERO * EACH_BYTE;
            else codes = bits<4>(packed[i % 4], 4 * (i / 4));
            // The product spreads four neighbouring bits over four bytes.
            if constexpr (BITS == 5) codes |= bits<1>((fifth_bits >> 4 * i & 0xF) * 0x00204081, 0, 4);
        }
        use(slice);
    }
};

} // namespace
