/* An array that grows without moving, so others can read its start while one thread adds to it.
 * Its segments grow by an eighth of the whole, which bounds both waste and the directory. */
#pragma once

#include "core/base/task.h"

enum {
    STABLE_STEP_BITS = 3,  /* eight segments for each doubling */
    STABLE_FIRST_BITS = 8, /* the first doubling starts at 256 */
    STABLE_SEGMENTS = (33 - STABLE_FIRST_BITS) << STABLE_STEP_BITS
};

/* Zeroed, with item_bytes set, it is empty and ready. It holds up to 2^32 items. */
typedef struct {
    size_t item_bytes, capacity, segment_count;
    char *segments[STABLE_SEGMENTS];
} stable_array;

/* New items are not initialised. */
status stable_array_reserve(task *t, stable_array *a, size_t count);
void stable_array_free(stable_array *a);

static inline size_t stable_segment_bits(size_t index) {
    return 63 - STABLE_STEP_BITS - (size_t)__builtin_clzll(index + (1U << STABLE_FIRST_BITS));
}

static inline void *stable_array_at(const stable_array *a, size_t index) {
    size_t bits = stable_segment_bits(index);
    size_t shifted = index + (1U << STABLE_FIRST_BITS);
    size_t doubling = bits + STABLE_STEP_BITS - STABLE_FIRST_BITS;
    size_t segment = (doubling << STABLE_STEP_BITS) + (shifted >> bits) - (1U << STABLE_STEP_BITS);
    return a->segments[segment] + (shifted & (((size_t)1 << bits) - 1)) * a->item_bytes;
}

static inline size_t stable_array_bytes(const stable_array *a) {
    return a->capacity * a->item_bytes;
}
