// The part of ggml's binary interface that we rely on, as the pinned xllamacpp lays it out.
// backend.cpp checks what the loaded library can tell. The order of fields rests on the wheel's version.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

namespace ggml {

constexpr char VERSION[] = "0.26.0";

enum Type : int32_t {
    F32 = 0, F16 = 1, Q4_0 = 2, Q5_0 = 6, Q8_0 = 8, Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14, BF16 = 30,
};

enum Op : int32_t {
    NONE = 0, ADD = 2, MUL = 7, RMS_NORM = 25, MUL_MAT = 29, SCALE = 32, RESHAPE = 36, VIEW = 37, PERMUTE = 38,
    TRANSPOSE = 39, GET_ROWS = 40, ROPE = 48, FLASH_ATTN_EXT = 74, UNARY = 91, CUSTOM = 95, GLU = 100,
};

constexpr int32_t UNARY_TANH = 4, GLU_GEGLU = 1, GLU_SWIGLU = 2;
constexpr int32_t FLAG_OUTPUT = 2, FLAG_COMPUTE = 16;
constexpr int DEVICE_CPU = 0, ALL_THREADS = -1, SOURCES = 10;

struct Tensor {
    Type type;
    void *buffer;
    int64_t shape[4];  // The innermost axis first.
    size_t strides[4]; // In bytes.
    Op op;
    int32_t parameters[16];
    int32_t flags;
    Tensor *sources[SOURCES];
    Tensor *view_of;
    size_t view_offset;
    char *data;
    char name[64];
    void *extra;
    char padding[8];

    // Always inlined, or the linker could hand one variant a copy with another's instructions.
    [[gnu::always_inline]] int64_t rows() const { return shape[1] * shape[2] * shape[3]; }
    [[gnu::always_inline]] bool is_empty() const { return shape[0] * rows() == 0; }

    template <class T = char> [[gnu::always_inline]] T *row(int64_t i, int64_t j = 0, int64_t k = 0) const {
        return reinterpret_cast<T *>(data + i * strides[1] + j * strides[2] + k * strides[3]);
    }

    [[gnu::always_inline]] float float_parameter(int index) const {
        float value;
        memcpy(&value, &parameters[index], sizeof value);
        return value;
    }
};

// The parameters of a CUSTOM node. Every thread calls `run`, and all wait for each other afterwards.
struct Custom {
    void (*run)(Tensor *node, int thread, int threads, void *argument);
    int threads;
    void *argument;
};

struct Graph {
    int capacity, node_count, leaf_count;
    Tensor **nodes, **gradients, **accumulators, **leaves;
    int32_t *use_counts; // By slot.
    size_t slot_count;   // A hash table of all tensors, probed linearly from the address over 16.
    uint32_t *slot_is_used;
    Tensor **slots;
    int order;
    uint64_t id;
};

struct Backend {
    void *guid, *earlier_methods[12];
    int (*compute)(Backend *, Graph *);
};

struct Device {
    void *earlier_methods[5];
    Backend *(*new_backend)(Device *, const char *parameters);
};

} // namespace ggml
