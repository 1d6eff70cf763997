// The library's entry points. This file is compiled for the baseline instruction set, so it runs on any CPU.

#include "kernels.h"

#include <dlfcn.h>

#if defined(__aarch64__)
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

using namespace ggml;

#if defined(__aarch64__)

Kernel neon_dotprod(const Tensor &);

static ChooseKernel usable_variant(const char *name) {
    constexpr unsigned long DOT_PRODUCT = 1 << 20;
    return !strcmp(name, "neon-dotprod") && getauxval(AT_HWCAP) & DOT_PRODUCT ? neon_dotprod : nullptr;
}

#else

Kernel avx2(const Tensor &), avx_vnni(const Tensor &), avx512(const Tensor &), avx512_vnni(const Tensor &);

static bool has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

static ChooseKernel usable_variant(const char *name) {
    unsigned basic = 0, extended = 0, more = 0, newest = 0, saved, unused;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid_count(7, 0, &unused, &extended, &more, &unused);
    __get_cpuid_count(7, 1, &newest, &unused, &unused, &unused);
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) || !(extended & bit_AVX2)) return nullptr;
    // The system must also save the wide registers when it switches threads.
    __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(saved, 0x06)) return nullptr;
    bool wide = has_all(saved, 0xE0) && has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);

    if (!strcmp(name, "avx2")) return avx2;
    if (!strcmp(name, "avx-vnni") && newest & bit_AVXVNNI) return avx_vnni;
    if (!strcmp(name, "avx512") && wide) return avx512;
    if (!strcmp(name, "avx512-vnni") && wide && more & bit_AVX512VNNI) return avx512_vnni;
    return nullptr;
}

#endif

template <class Result, class... Arguments>
static Result call(void *library, const char *name, Arguments... arguments) {
    auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name));
    return function ? function(arguments...) : Result{};
}

static bool is_named(const char *actual, const char *expected) { return actual && !strcmp(actual, expected); }

static ChooseKernel chosen;
static Backend *(*new_cpu_backend)(Device *, const char *);
static ComputeGraph compute_on_cpu;

// Whether this CPU can run the named variant.
EXPORT bool boltvoice_supports(const char *variant) { return usable_variant(variant); }

// Whether the ggml in `library`, a handle from dlopen, is the one that ggml_abi.h describes.
EXPORT bool boltvoice_knows_abi(void *library) {
    constexpr size_t OBJECT_HEADER = 32;
    if (!is_named(call<const char *>(library, "ggml_version"), VERSION)) return false;
    if (call<size_t>(library, "ggml_tensor_overhead") != OBJECT_HEADER + sizeof(Tensor)) return false;
#define HAS_OP(op) is_named(call<const char *>(library, "ggml_op_name", op), #op)
    return HAS_OP(ADD) && HAS_OP(MUL) && HAS_OP(RMS_NORM) && HAS_OP(MUL_MAT) && HAS_OP(SCALE) && HAS_OP(RESHAPE) &&
           HAS_OP(TRANSPOSE) && HAS_OP(GET_ROWS) && HAS_OP(ROPE) && HAS_OP(FLASH_ATTN_EXT) && HAS_OP(UNARY) &&
           HAS_OP(CUSTOM) && HAS_OP(GLU) &&
           is_named(call<const char *>(library, "ggml_unary_op_name", UNARY_TANH), "TANH") &&
           is_named(call<const char *>(library, "ggml_glu_op_name", GLU_SWIGLU), "SWIGLU");
}

// Makes every back end that ggml's CPU device creates from now on compute with this variant. Returns whether
// it could. Ours is ggml's own CPU back end with one method replaced, so it shares its buffers and its threads,
// and the scheduler has no reason to split a graph.
EXPORT bool boltvoice_install(void *library, const char *variant) {
    if (!boltvoice_supports(variant) || !boltvoice_knows_abi(library)) return false;
    Device *device = call<Device *>(library, "ggml_backend_dev_by_type", DEVICE_CPU);
    if (!device) return false;
    chosen = usable_variant(variant);
    if (!new_cpu_backend) new_cpu_backend = device->new_backend;
    device->new_backend = [](Device *device, const char *parameters) {
        Backend *backend = new_cpu_backend(device, parameters);
        if (!backend) return backend;
        compute_on_cpu = backend->compute;
        backend->compute = [](Backend *backend, Graph *graph) {
            return compute_with_kernels(backend, *graph, chosen, compute_on_cpu);
        };
        return backend;
    };
    return true;
}
