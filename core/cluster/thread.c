#include "core/cluster/thread.h"

#include "core/base/memory.h"

static void *run(void *argument) {
    routine *r = argument;
    while (!task_is_over(&r->task)) {
        memory_set_overdraft(CLUSTER_OVERDRAFT_BYTES);
        double rest = r->round(&r->task, r->context);
        double until = clock_seconds() + rest;
        task_finish(&r->task);
        pthread_mutex_lock(&r->lock);
        while (!r->is_woken && clock_seconds() < until) {
            struct timespec end = wall_time_at(until);
            pthread_cond_timedwait(&r->woken, &r->lock, &end);
        }
        r->is_woken = false;
        pthread_mutex_unlock(&r->lock);
    }
    return NULL;
}

status routine_start(task *t, routine *r, const runtime *shared, double (*round)(task *, void *),
                     void *context) {
    *r = (routine){round, context, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .woken = PTHREAD_COND_INITIALIZER};
    task_start(&r->task, shared);
    int error = pthread_create(&r->thread, NULL, run, r);
    r->is_running = error == 0;
    return r->is_running ? STATUS_OK
                         : fail(t, STATUS_BUSY, "cannot start a thread: %s", strerror(error));
}

void routine_wake(routine *r) {
    pthread_mutex_lock(&r->lock);
    r->is_woken = true;
    pthread_cond_signal(&r->woken);
    pthread_mutex_unlock(&r->lock);
}

void routine_stop(routine *r) {
    if (r->is_running) {
        task_cancel(&r->task);
        routine_wake(r);
        pthread_join(r->thread, NULL);
        r->is_running = false;
    }
}

status task_sleep(task *t, double seconds) {
    for (double until = clock_seconds() + seconds; clock_seconds() < until;) {
        TRY(task_check(t));
        double slice = fmin(fmax(until - clock_seconds(), 0), 0.05);
        nanosleep(&(struct timespec){.tv_nsec = (long)(slice * 1e9)}, NULL);
    }
    return task_check(t);
}
