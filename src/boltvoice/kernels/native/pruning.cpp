#include "pruning.h"

using namespace ggml;

namespace {

constexpr size_t NOTHING = SIZE_MAX;
constexpr int WHOLE = -1;

struct Demand {
    size_t first_byte; // Of those that later nodes read.
    int readers;
};

size_t slot_of(const Graph &graph, const Tensor *tensor) {
    size_t slot = (reinterpret_cast<uintptr_t>(tensor) >> 4) % graph.slot_count;
    while (graph.slot_is_used[slot / 32] >> slot % 32 & 1) {
        if (graph.slots[slot] == tensor) return slot;
        slot = (slot + 1) % graph.slot_count;
    }
    return graph.slot_count; // One slot more stands for every tensor that the table lacks.
}

int outermost_axis(const Tensor &node) {
    int axis = 3;
    while (axis > 0 && node.shape[axis] == 1) axis--;
    return axis;
}

// Whether each step along this axis can be computed without the others.
bool is_separable(const Tensor &node, int axis) {
    const Tensor *second = node.sources[1];
    switch (node.op) {
    case MUL_MAT: return axis == 1;
    case ROPE: return axis == 2 && second->shape[0] == node.shape[2];
    case FLASH_ATTN_EXT: return axis == 2;
    case ADD:
    case MUL: return axis > 0 && (second->shape[axis] == 1 || second->shape[axis] == node.shape[axis]);
    case SCALE:
    case RMS_NORM:
    case UNARY:
    case GLU: return axis > 0;
    default: return false;
    }
}

// The axis of a source that runs along a separable axis of the node, or WHOLE if each step reads all of it.
int axis_in_source(const Tensor &node, int axis, int source) {
    switch (node.op) {
    case MUL_MAT: return source == 1 ? 1 : WHOLE;
    case ROPE: return source == 0 ? 2 : source == 1 ? 0 : WHOLE;
    case FLASH_ATTN_EXT: return source == 0 || source == 3 ? 1 : WHOLE;
    default: return node.sources[source]->shape[axis] == 1 ? WHOLE : axis;
    }
}

Tensor *without_first(const Tensor &tensor, int axis, int64_t steps, Arena &arena) {
    Tensor *rest = arena.copy(tensor);
    rest->shape[axis] -= steps;
    rest->data += steps * tensor.strides[axis];
    for (int outer = axis + 1; outer < 4 && tensor.shape[outer] == 1; outer++) // So ggml sees it as contiguous.
        if (tensor.strides[outer] == tensor.shape[axis] * tensor.strides[axis])
            rest->strides[outer] = rest->shape[axis] * tensor.strides[axis];
    return rest;
}

Tensor *from_byte(Tensor *node, size_t first_byte, Arena &arena) {
    int axis = outermost_axis(*node);
    int64_t steps = first_byte / node->strides[axis];
    if (steps == 0 || !is_separable(*node, axis)) return node;
    Tensor *rest = without_first(*node, axis, steps, arena);
    for (int i = 0; i < SOURCES; i++)
        if (int along = node->sources[i] ? axis_in_source(*node, axis, i) : WHOLE; along != WHOLE)
            rest->sources[i] = without_first(*node->sources[i], along, steps, arena);
    return rest;
}

// The first byte of a source that a node reads. Which rows are picked is known early if that is an input.
const char *first_read(const Tensor &node, int source) {
    const Tensor &tensor = *node.sources[source], *picks = node.sources[1];
    if (node.op != GET_ROWS || source != 0 || picks->op != NONE || picks->rows() != 1) return tensor.data;
    int64_t first = tensor.shape[1] - 1;
    for (int64_t i = 0; i < picks->shape[0]; i++)
        if (int32_t row = picks->row<int32_t>(0)[i]; row >= 0 && row < first) first = row;
    return tensor.row(first);
}

} // namespace

Tensor **needed_nodes(const Graph &graph, Arena &arena) {
    Demand *demands = arena.make<Demand>(graph.slot_count + 1);
    for (size_t slot = 0; slot <= graph.slot_count; slot++) demands[slot] = {NOTHING, 0};
    auto read = [&](const Tensor &tensor, const char *from) {
        const Tensor *owner = tensor.view_of ? tensor.view_of : &tensor;
        size_t &first_byte = demands[slot_of(graph, owner)].first_byte, offset = from - owner->data;
        if (offset < first_byte) first_byte = offset;
    };

    Tensor **needed = arena.make<Tensor *>(graph.node_count);
    for (int n = graph.node_count - 1; n >= 0; n--) {
        Tensor *node = graph.nodes[n];
        size_t slot = slot_of(graph, node);
        bool only_views = node->op == NONE || (node->op >= RESHAPE && node->op <= TRANSPOSE);
        bool runs = !only_views && node->flags & FLAG_COMPUTE && !node->is_empty();
        // The graph may be one part of a larger one, so a reader that we have not met may need anything.
        bool has_other_readers = slot == graph.slot_count || demands[slot].readers != graph.use_counts[slot];
        bool is_result = node->flags & FLAG_OUTPUT || demands[slot].readers == 0 || has_other_readers;
        if (is_result && !node->is_empty()) read(*node, node->data);

        // A node that writes into another tensor, such as the KV cache, always runs whole.
        size_t first_byte = node->view_of ? 0 : demands[slot].first_byte;
        needed[n] = runs && first_byte != NOTHING ? from_byte(node, first_byte, arena) : nullptr;
        for (int i = 0; i < SOURCES; i++) {
            if (!node->sources[i]) continue;
            demands[slot_of(graph, node->sources[i])].readers++;
            if (needed[n]) read(*node->sources[i], first_read(*needed[n], i));
        }
    }
    return needed;
}
