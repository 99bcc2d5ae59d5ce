/* Threads for work that may block. One is started whenever work waits and none is free, and ends
 * once it has been idle for a while. The caller bounds their number by bounding the work. */
#pragma once

#include "core/base/task.h"
#include "server/http/polling.h"

typedef struct workers workers;

typedef struct job {
    struct job *next;
    void (*run)(void *context);
    void *context;
} job;

/* The caller owns the result. */
status workers_create(task *t, polling *shared, workers **out);
/* No job may be waiting. */
void workers_destroy(workers *crew);

/* The job must last until it runs. */
void workers_submit(workers *crew, job *work);
