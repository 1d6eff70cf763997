// Lets boltvoice write the drafts of llama.cpp's speculative decoding.
//
// The server takes no draft in a request. But it calls its n-gram lookup through the dynamic linker, so if this
// library is loaded first, it calls the function below. That sends the sequence down a socket, and gets a draft
// back. Either way, a message is a count and then that many token ids.

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>

#define EXPORT extern "C" __attribute__((visibility("default")))

// As libstdc++ lays out std::vector<int32_t>. Its storage comes from malloc.
struct Tokens {
    int32_t *begin, *end, *limit;
};

static int channel = -1;

template <class Transfer, class T> static bool move_all(Transfer transfer, T *values, size_t count) {
    for (char *at = (char *)values, *end = at + count * sizeof(T); at < end;) {
        ssize_t moved = transfer(channel, at, end - at, MSG_NOSIGNAL);
        if (moved > 0) at += moved;
        else if (moved == 0 || errno != EINTR) return false;
    }
    return true;
}

EXPORT void boltvoice_take_drafts_from(int socket) { channel = socket; }

EXPORT Tokens draft(const void *, const Tokens &earlier, int32_t last) __asm__(
    "_Z25common_ngram_simple_draftRK26common_ngram_simple_configRKSt6vectorIiSaIiEEi");

Tokens draft(const void *, const Tokens &earlier, int32_t last) {
    int32_t count = earlier.end - earlier.begin + 1;
    bool asked = move_all(send, &count, 1) && move_all(send, earlier.begin, count - 1) && move_all(send, &last, 1);
    if (!asked || !move_all(recv, &count, 1) || count == 0) return {};
    auto tokens = static_cast<int32_t *>(malloc(count * sizeof(int32_t)));
    return {tokens, tokens + (move_all(recv, tokens, count) ? count : 0), tokens + count};
}
