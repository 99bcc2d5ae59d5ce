/* One background thread that runs jobs in turn, and sleeps while it has none. Any thread may call.
 */
#pragma once

#include <sys/queue.h>

#include "core/base/task.h"

typedef struct work_queue work_queue;

/* Part of the object that it works on. With `run` set and the rest zeroed, it is ready. */
typedef struct queued_work {
    /* The task is cancelled if the work is withdrawn. */
    void (*run)(task *t, struct queued_work *work);
    TAILQ_ENTRY(queued_work) link;
    double due;
    bool is_queued;
} queued_work;

/* The caller owns the queue, and withdraws all work before destroying it. NULL is allowed there. */
status work_queue_create(task *t, work_queue **out);
void work_queue_destroy(work_queue *q);

/* Runs the work once, after `delay` seconds, unless it is waiting already. It may be running. */
void work_queue_add(work_queue *q, queued_work *work, double delay);
/* Returns once the work is neither waiting nor running. Not from the work itself. */
void work_queue_withdraw(work_queue *q, queued_work *work);
bool work_queue_holds(work_queue *q, const queued_work *work);
