// What the graph rewriter asks of a variant: the kernels, compiled for one instruction set.
#pragma once

#include "ggml_abi.h"

// One node's work. All threads share it.
struct Job {
    const ggml::Tensor *node;
    void *activations; // A quantized product's right operand, in 8 bits.
    int64_t claimed;   // How many units of the work have been taken by threads.
};

using Run = void (*)(Job &, int thread, int threads);

struct Kernel {
    Run run = nullptr;      // Null leaves the node to ggml.
    Run quantize = nullptr; // Fills `Job::activations` beforehand.
    size_t activation_bytes = 0;
};

using ChooseKernel = Kernel (*)(const ggml::Tensor &node);
using ComputeGraph = int (*)(ggml::Backend *, ggml::Graph *);

// Has `compute` run a copy of the graph, without the rows that no output needs and with our kernels in place
// of ggml's. Returns ggml's status.
int compute_with_kernels(ggml::Backend *, const ggml::Graph &, ChooseKernel, ComputeGraph compute);
