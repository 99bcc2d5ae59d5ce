/* A bounded heap of keys. */
#include "core/cpu/dense/best.h"

static void sink(uint64_t *heap, size_t count, size_t at, uint64_t key) {
    for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        child += heap[min_size(child + 1, count - 1)] > heap[child];
        if (heap[child] < key) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = key;
}

void best_offer(best_keys *best, const uint64_t *keys, size_t count) {
    pthread_mutex_lock(&best->lock);
    size_t taken = min_size(count, best->limit - best->count);
    memcpy(best->keys + best->count, keys, taken * sizeof *keys);
    best->count += taken;
    if (best->count == best->limit) {
        for (size_t at = taken > 0 ? best->limit / 2 : 0; at-- > 0;) {
            sink(best->keys, best->limit, at, best->keys[at]);
        }
        for (size_t i = taken; i < count; i++) {
            if (keys[i] < best->keys[0]) {
                sink(best->keys, best->limit, 0, keys[i]);
            }
        }
        atomic_store_explicit(&best->worst, best->keys[0], memory_order_relaxed);
    }
    pthread_mutex_unlock(&best->lock);
}
