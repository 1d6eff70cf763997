// Putting our kernels into a graph. They become CUSTOM nodes, so ggml's own threads run them and all the rest.

#include "kernels.h"
#include "pruning.h"

using namespace ggml;

namespace {

struct Call {
    Run run;
    Job job;
};

Tensor *custom_node(Run run, Job job, Arena &arena) {
    auto enter = [](Tensor *, int thread, int threads, void *argument) {
        Call *call = static_cast<Call *>(argument);
        call->run(call->job, thread, threads);
    };
    Custom custom = {enter, ALL_THREADS, arena.copy(Call{run, job})};
    Tensor *node = arena.copy(*job.node);
    node->op = CUSTOM;
    memcpy(node->parameters, &custom, sizeof custom);
    return node;
}

} // namespace

int compute_with_kernels(Backend *backend, const Graph &graph, ChooseKernel choose, ComputeGraph compute) {
    Arena arena;
    Tensor **needed = needed_nodes(graph, arena);
    Kernel *kernels = arena.make<Kernel>(graph.node_count);
    size_t most_bytes = 0;
    for (int n = 0; n < graph.node_count; n++) {
        kernels[n] = needed[n] ? choose(*needed[n]) : Kernel{};
        if (kernels[n].activation_bytes > most_bytes) most_bytes = kernels[n].activation_bytes;
    }
    void *activations = arena.make<char>(most_bytes);

    Graph ours = graph;
    ours.nodes = arena.make<Tensor *>(2 * graph.node_count);
    ours.node_count = 0;
    int quantized = -1; // The node whose input `activations` holds.
    // Queries, keys and values have one input, and so have the feed-forward's gate and its up projection.
    auto has_activations = [&](int n) {
        return quantized >= 0 && kernels[n].quantize == kernels[quantized].quantize &&
               graph.nodes[n]->sources[1] == graph.nodes[quantized]->sources[1] &&
               needed[n]->shape[1] == needed[quantized]->shape[1];
    };
    for (int n = 0; n < graph.node_count; n++) {
        if (!needed[n]) continue;
        Job job = {needed[n], activations, 0};
        if (needed[n]->view_of) quantized = -1; // It may overwrite that input.
        if (kernels[n].quantize && !has_activations(n)) {
            ours.nodes[ours.node_count++] = custom_node(kernels[n].quantize, job, arena);
            quantized = n;
        }
        ours.nodes[ours.node_count++] = kernels[n].run ? custom_node(kernels[n].run, job, arena) : needed[n];
    }
    return compute(backend, &ours);
}
