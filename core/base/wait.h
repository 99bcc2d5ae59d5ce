/* Waiting that keeps to a task's deadline. */
#pragma once

#include <math.h>
#include <pthread.h>

#include "core/base/clock.h"
#include "core/base/task.h"

/* A time on clock_seconds(), for the timed calls of pthreads. They take the wall clock, because
 * ThreadSanitizer does not know all of those that take another. */
static inline struct timespec wall_time_at(double seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)(fmax(seconds - clock_seconds(), 0) * 1e9);
    return (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Nothing wakes a task that is cancelled, so a waiter looks again this soon. */
#define TASK_LOOK_SECONDS 0.1

static inline struct timespec task_next_look(const task *t) {
    double soon = clock_seconds() + TASK_LOOK_SECONDS;
    return wall_time_at(t->deadline > 0 ? fmin(soon, t->deadline) : soon);
}

/* Like pthread_cond_timedwait(), which may also return early, but fails once the task is over.
 * `until` is a time on clock_seconds(). */
static inline status task_wait_until(task *t, pthread_cond_t *event, pthread_mutex_t *lock,
                                     double until) {
    TRY(task_check(t));
    struct timespec end =
        until < clock_seconds() + TASK_LOOK_SECONDS ? wall_time_at(until) : task_next_look(t);
    pthread_cond_timedwait(event, lock, &end);
    return STATUS_OK;
}

static inline status task_wait(task *t, pthread_cond_t *event, pthread_mutex_t *lock) {
    return task_wait_until(t, event, lock, INFINITY);
}
