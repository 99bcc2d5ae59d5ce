/* Hits as keys for a heap: the lower key has the higher score or, failing that, the lower row. */
#pragma once

#include "core/base/task.h"
#include "core/compute/operations/leaf.h"
#include "core/cpu/dense/best.h"

/* The score is that of a leaf_hit. */
static inline uint64_t leaf_key(uint32_t score, size_t row) {
    return (uint64_t)(INT32_MAX - score) << 32 | row;
}

static inline uint32_t leaf_key_score(uint64_t key) {
    return INT32_MAX - (uint32_t)(key >> 32);
}

/* An empty heap for each of some consecutive wishes. */
static inline status leaf_keys_start(task *t, const leaf_wish *wishes, size_t count,
                                     best_keys **out) {
    const leaf_wish *last = &wishes[count - 1];
    uint64_t *keys = NULL;
    TRY(TASK_RESERVE(t, *out, count));
    TRY(TASK_RESERVE(t, keys, last->first_hit + last->limit - wishes->first_hit));
    for (size_t i = 0; i < count; i++) {
        best_start(&(*out)[i], keys + wishes[i].first_hit - wishes->first_hit, wishes[i].limit);
    }
    return STATUS_OK;
}
