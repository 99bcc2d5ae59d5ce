/* Joins concurrent requests for the same data into one call. A batch is whatever queued while the
 * last one ran, so an idle server adds no wait. One of the waiting threads runs it. */
#pragma once

#include <pthread.h>

#include "core/base/task.h"

typedef struct batcher {
    pthread_mutex_t lock;
    struct batch_member *first, *last; /* everyone running or waiting, in order of arrival */
} batcher;

void batcher_start(batcher *b);
/* How many items are running or waiting. */
size_t batcher_members(batcher *b);

/* Fills in each item's answer. The task is the batch's own: it is over when the call returns, so
 * answers go into memory that the items brought. */
typedef status batch_function(task *t, void *const *items, size_t count);

/* Returns once `item` has been run, alone or with others of the same key, function and back end. */
status batch_join(task *t, const void *key, batch_function *run, void *item);
