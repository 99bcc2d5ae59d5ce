/* Memory and blocks that outlive the task that made them, and are freed together. One thread fills
 * an arena; after that it never changes, and any thread may read it. */
#pragma once

#include "core/compute/compute.h"

typedef struct arena {
    compute *compute;
    uint64_t owner;
    size_t bytes;
    struct allocation *allocations;
    _Atomic size_t references; /* if it is shared */
} arena;

void arena_start(arena *a, const task *t);
/* Any thread. Frees the GPU's copies too. */
void arena_finish(arena *a);

/* A shared arena is freed with its last reference. The task holds the first. */
status arena_create(task *t, arena **out);
void arena_retain(arena *a);
void arena_release(arena *a);
/* Gives `holder` a reference to the shared arena `held`. */
status arena_hold(task *t, arena *holder, arena *held);

/* Zeroed. NULL comes with the reason recorded in `t`. */
void *arena_allocate(task *t, arena *a, size_t count, size_t size);
#define ARENA_NEW(t, a, pointer, count)                                                            \
    (((pointer) = arena_allocate((t), (a), (count), sizeof *(pointer))) ? STATUS_OK                \
                                                                        : STATUS_NO_MEMORY)

block arena_block(const arena *a, const void *data, size_t bytes);

/* Adds the size of the arena and of all that it holds. */
void arena_measure(const arena *a, size_t *host_bytes, size_t *gpu_bytes);
