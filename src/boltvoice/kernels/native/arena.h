// Memory for the length of one graph's computation.
#pragma once

#include <stdint.h>
#include <stdlib.h>

class Arena {
  public:
    Arena() = default;
    Arena(const Arena &) = delete;

    ~Arena() {
        while (void **done = newest) {
            newest = static_cast<void **>(*done);
            free(done);
        }
    }

    // Room for `count` objects, not initialised. Like ggml, it aborts when there is no memory.
    template <class T> T *make(size_t count = 1) {
        size_t bytes = (count * sizeof(T) + LINE - 1) / LINE * LINE;
        if (bytes > left) {
            left = bytes > CHUNK ? bytes : CHUNK;
            void **chunk = static_cast<void **>(aligned_alloc(LINE, LINE + left));
            if (!chunk) abort();
            *chunk = newest;
            newest = chunk;
            next = reinterpret_cast<char *>(chunk) + LINE;
        }
        T *room = reinterpret_cast<T *>(next);
        next += bytes;
        left -= bytes;
        return room;
    }

    template <class T> T *copy(const T &value) { return &(*make<T>() = value); }

  private:
    static constexpr size_t LINE = 64, CHUNK = 1 << 16;
    void **newest = nullptr; // Each chunk begins with the address of the one before.
    char *next = nullptr;
    size_t left = 0;
};
