/* A cluster's own threads. */
#pragma once

#include "core/base/wait.h"

/* Runs `round` again and again, with the task emptied in between. Zeroed, it has not started. */
typedef struct {
    /* Gives the seconds to rest. The task is cancelled when the thread is to end. */
    double (*round)(task *t, void *context);
    void *context;
    task task;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_running, is_woken;
} routine;

status routine_start(task *t, routine *r, const runtime *shared, double (*round)(task *, void *),
                     void *context);
/* Any thread, once it has started. Cuts its rest short. */
void routine_wake(routine *r);
void routine_stop(routine *r);

/* Keeping in touch with the others must not fail because requests have taken the memory. */
enum { CLUSTER_OVERDRAFT_BYTES = 64 << 20 };

status task_sleep(task *t, double seconds);
