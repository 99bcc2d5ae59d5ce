/* The draws of some lists' rows, in the order of the lists, so that a leaf's lie side by side. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/task.h"
#include "core/compute/operations/leaf_lists.h"

/* Keeps those that were last asked for. */
typedef struct {
    pthread_mutex_t lock;
    struct listed_draws *kept;
    atomic_size_t bytes;
} draws_keeper;

/* `by_chunk` are the draws of the lists' chunks, as in a leaf_scan. The task holds the result,
 * which is NULL if memory is short. Any thread. */
status listed_draws_find(task *t, draws_keeper *keeper, const leaf_lists *lists, size_t trees,
                         const block *by_chunk, const uint8_t **out);
void draws_keeper_clear(draws_keeper *keeper);
