// Computes a graph with one variant and no ggml, for emulators and sanitizers. Nodes that are not ours are left out.
//
// Standard input has 64-bit counts of threads, tensors and nodes, the number of each node, and then each tensor
// followed by its data. There, a pointer to a tensor is its number from 1, and `data` is a size. Every tensor's
// data is written to standard output afterwards.

#include "kernels.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

using namespace ggml;

Kernel VARIANT(const Tensor &);

constexpr size_t MOST = 64, SLOTS = 127;
static Tensor tensors[MOST], *nodes[MOST], *slots[SLOTS];
static size_t sizes[MOST];
static int32_t use_counts[SLOTS];
static uint32_t slot_is_used[SLOTS / 32 + 1];
static int64_t threads;

static void receive(void *to, size_t bytes) {
    if (fread(to, 1, bytes, stdin) != bytes) abort();
}

static int64_t receive_number() {
    int64_t number;
    receive(&number, sizeof number);
    return number;
}

static Tensor *numbered(uintptr_t number) { return number ? &tensors[number - 1] : nullptr; }

static size_t slot_of(Tensor *tensor) {
    size_t slot = ((uintptr_t)tensor >> 4) % SLOTS;
    while (slots[slot] && slots[slot] != tensor) slot = (slot + 1) % SLOTS;
    slots[slot] = tensor;
    slot_is_used[slot / 32] |= 1u << slot % 32;
    return slot;
}

static Tensor *running;

static void *run_share(void *thread) {
    Custom custom;
    memcpy(&custom, running->parameters, sizeof custom);
    custom.run(running, (intptr_t)thread, threads, custom.argument);
    return nullptr;
}

static int run_custom_nodes(Backend *, Graph *graph) {
    for (int n = 0; n < graph->node_count; n++) {
        if ((running = graph->nodes[n])->op != CUSTOM) continue;
        pthread_t pool[MOST];
        for (intptr_t thread = 0; thread < threads; thread++)
            if (pthread_create(&pool[thread], nullptr, run_share, (void *)thread)) abort();
        for (int thread = 0; thread < threads; thread++) pthread_join(pool[thread], nullptr);
    }
    return 0;
}

int main() {
    threads = receive_number();
    int count = receive_number(), node_count = receive_number();
    for (int n = 0; n < node_count; n++) nodes[n] = numbered(receive_number());
    for (int i = 0; i < count; i++) {
        Tensor &tensor = tensors[i];
        receive(&tensor, sizeof tensor);
        slot_of(&tensor);
        for (Tensor *&source : tensor.sources)
            if ((source = numbered((uintptr_t)source))) use_counts[slot_of(source)]++;
        tensor.view_of = numbered((uintptr_t)tensor.view_of);
        sizes[i] = (size_t)tensor.data;
        // Not a byte too many, so that the sanitizer sees any access beyond it.
        tensor.data = tensor.view_of ? tensor.view_of->data + tensor.view_offset : (char *)malloc(sizes[i]);
        receive(tensor.data, sizes[i]);
    }
    Graph graph = {0, node_count, 0, nodes, nullptr, nullptr, nullptr, use_counts, SLOTS, slot_is_used, slots, 0, 0};
    compute_with_kernels(nullptr, graph, VARIANT, run_custom_nodes);
    for (int i = 0; i < count; i++) fwrite(tensors[i].data, 1, sizes[i], stdout);
}
