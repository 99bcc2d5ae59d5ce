/* The threads that share arithmetic. Many tasks may run loops at once: each works on its own loop,
 * and idle threads help the newest, so a short query is never stuck behind a long job. */
#pragma once

#include "core/base/task.h"

typedef struct pool pool;

/* `width` counts the calling thread. The caller owns the pool. */
status pool_create(task *t, size_t width, pool **out);
void pool_destroy(pool *p);

/* `worker` is below parallel_width() and is held by one thread at a time: index scratch by it.
 * A step may not allocate from the task or fail it; it may poll task_is_over(). */
typedef void parallel_step(void *context, size_t index, size_t worker);

size_t parallel_width(const task *t);
/* Whether there are other threads, and no loop has them at this moment. */
bool parallel_is_idle(const task *t);
/* Runs step for each index below `count`, handed out in rising order, and waits for all. */
void parallel_for(const task *t, size_t count, parallel_step *step, void *context);

/* Like parallel_for(), for short steps that allocate or may fail. Each gets a task like `t`, whose
 * memory goes when the step returns. Yields one of the failures, if there were any. */
typedef status task_step(task *t, void *context, size_t index);
status parallel_tasks(task *t, size_t count, task_step *step, void *context);
