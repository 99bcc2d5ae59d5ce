/* Memory and blocks that outlive the task that made them, and are freed together. */
#pragma once

#include "core/compute/compute.h"

typedef struct {
    task arena;
    compute *compute;
    uint64_t owner;
    size_t bytes;
} keeper;

void keeper_start(keeper *k, const task *t);
/* Any thread. Frees the GPU's copies too. */
void keeper_finish(keeper *k);

/* Zeroed. NULL comes with the reason recorded in `t`. */
void *keeper_allocate(task *t, keeper *k, size_t count, size_t size);
#define KEEPER_NEW(t, k, pointer, count)                                                           \
    (((pointer) = keeper_allocate((t), (k), (count), sizeof *(pointer))) ? STATUS_OK               \
                                                                         : STATUS_NO_MEMORY)

block keeper_block(const keeper *k, const void *data, size_t bytes);
