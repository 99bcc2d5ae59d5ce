/* Memory and blocks that outlive the task that made them, and are freed together. */
#pragma once

#include "core/compute/compute.h"

typedef struct {
    task arena;
    compute *compute;
    uint64_t owner;
    size_t bytes;
} arena;

void arena_start(arena *k, const task *t);
/* Any thread. Frees the GPU's copies too. */
void arena_finish(arena *k);

/* Zeroed. NULL comes with the reason recorded in `t`. */
void *arena_allocate(task *t, arena *k, size_t count, size_t size);
#define ARENA_NEW(t, k, pointer, count)                                                            \
    (((pointer) = arena_allocate((t), (k), (count), sizeof *(pointer))) ? STATUS_OK                \
                                                                        : STATUS_NO_MEMORY)

block arena_block(const arena *k, const void *data, size_t bytes);
