// Which nodes we take from ggml. This file is compiled once for each instruction set, under the name VARIANT.

#include "activations.h"
#include "attention.h"
#include "quantized_product.h"

using namespace ggml;

namespace {

// Whether its rows are runs of floats, in whole vectors.
bool has_float_rows(const Tensor *tensor) {
    return tensor && tensor->type == F32 && tensor->strides[0] == sizeof(float) && tensor->shape[0] % LANES == 0;
}

Kernel product_kernel(const Tensor &node) {
    const Tensor &weights = *node.sources[0];
    bool is_matrix = node.shape[2] * node.shape[3] == 1 && weights.strides[0] <= weights.strides[1];
    bool is_repacked = weights.extra;
    if (!is_matrix || is_repacked || !has_float_rows(node.sources[1]) || weights.shape[1] < LANES) return {};
    switch (weights.type) {
    case Q2_K: return quantized_product_kernel<Q2K>(node);
    case Q3_K: return quantized_product_kernel<Q3K>(node);
    case Q4_K: return quantized_product_kernel<AffineK<4>>(node);
    case Q5_K: return quantized_product_kernel<AffineK<5>>(node);
    case Q6_K: return quantized_product_kernel<Q6K>(node);
    case Q4_0: return quantized_product_kernel<Symmetric<4>>(node);
    case Q5_0: return quantized_product_kernel<Symmetric<5>>(node);
    case Q8_0: return quantized_product_kernel<Symmetric<8>>(node);
    case F16: return {weights.shape[1] % 4 ? nullptr : float_product<Half>};
    case BF16: return {weights.shape[1] % 4 ? nullptr : float_product<BrainFloat>};
    default: return {};
    }
}

Kernel attention_kernel(const Tensor &node) {
    const Tensor *q = node.sources[0], *k = node.sources[1], *v = node.sources[2], *mask = node.sources[3];
    bool has_alibi_cap_or_sinks = node.float_parameter(1) != 0 || node.float_parameter(2) != 0 || node.sources[4];
    bool has_one_mask = mask && mask->type == F16 && mask->shape[2] == 1;
    bool is_regular = k->type == v->type && k->shape[2] == v->shape[2] && k->shape[3] == q->shape[3] &&
                      v->shape[3] == q->shape[3] && k->shape[1] % SPAN == 0 && v->shape[0] % (4 * LANES) == 0;
    if (has_alibi_cap_or_sinks || !has_one_mask || !is_regular || !has_float_rows(q)) return {};
    return {k->type == F16 ? attention<Half> : k->type == Q8_0 ? attention<ScaledBytes> : nullptr};
}

Kernel row_kernel(const Tensor &node) {
    if (!has_float_rows(&node) || !has_float_rows(node.sources[0])) return {};
    if (node.op == RMS_NORM) return {rms_norm};
    if (node.op == UNARY && node.parameters[0] == UNARY_TANH) return {activation<hyperbolic_tangent, false>};
    if (node.op != GLU || !has_float_rows(node.sources[1])) return {};
    if (node.parameters[0] == GLU_GEGLU) return {activation<gelu, true>};
    return {node.parameters[0] == GLU_SWIGLU ? activation<silu, true> : nullptr};
}

} // namespace

Kernel VARIANT(const Tensor &node) {
    if (node.op == MUL_MAT) return product_kernel(node);
    return node.op == FLASH_ATTN_EXT ? attention_kernel(node) : row_kernel(node);
}
