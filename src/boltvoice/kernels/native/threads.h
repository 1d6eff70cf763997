// Sharing a node's work between ggml's threads.
#pragma once

#include "kernels.h"
#include "vectors.h"

namespace {

// Calls body(unit) for this thread's even share of `units`.
template <class Body> INLINE void share_evenly(int64_t units, int thread, int threads, Body body) {
    for (int64_t unit = units * thread / threads; unit < units * (thread + 1) / threads; unit++) body(unit);
}

// Calls body(unit, next) for units as this thread claims them, in runs that shrink towards the end. So a slow
// core, or one that the recogniser has borrowed, does not hold the others up. With LOOK_AHEAD, `next` is the unit
// that this thread will do next, for prefetching. That suits many small units only: it is claimed in advance.
template <bool LOOK_AHEAD, class Body> INLINE void share_on_demand(Job &job, int64_t units, int threads, Body body) {
    int64_t stop;
    auto claim = [&] {
        int64_t size = larger<int64_t>((units - __atomic_load_n(&job.claimed, __ATOMIC_RELAXED)) / (4 * threads), 1);
        int64_t start = smaller(__atomic_fetch_add(&job.claimed, size, __ATOMIC_RELAXED), units);
        stop = smaller(start + size, units);
        return start;
    };
    auto after = [&](int64_t unit) { return unit + 1 < stop ? unit + 1 : claim(); };
    for (int64_t unit = claim(); unit < units;) {
        int64_t next = LOOK_AHEAD ? after(unit) : unit;
        body(unit, next);
        unit = LOOK_AHEAD ? next : after(unit);
    }
}

} // namespace
