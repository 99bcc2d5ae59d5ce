#include "core/base/work_queue.h"

#include "core/base/memory.h"
#include "core/base/wait.h"

struct work_queue {
    const runtime *runtime;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(work_list, queued_work) waiting; /* by when each is due */
    queued_work *running;
    task task;
    bool is_closing;
};

/* With the lock. */
static void take_out(work_queue *q, queued_work *work) {
    if (work->is_queued) {
        TAILQ_REMOVE(&q->waiting, work, link);
        work->is_queued = false;
    }
}

static void *serve(void *queue) {
    work_queue *q = queue;
    pthread_mutex_lock(&q->lock);
    while (!q->is_closing) {
        queued_work *next = TAILQ_FIRST(&q->waiting);
        if (!next) {
            pthread_cond_wait(&q->changed, &q->lock);
        } else if (next->due > clock_seconds()) {
            struct timespec until = wall_time_at(next->due);
            pthread_cond_timedwait(&q->changed, &q->lock, &until);
        } else {
            take_out(q, next);
            q->running = next;
            task_start(&q->task, q->runtime);
            pthread_mutex_unlock(&q->lock);
            next->run(&q->task, next);
            task_finish(&q->task);
            pthread_mutex_lock(&q->lock);
            q->running = NULL;
            pthread_cond_broadcast(&q->changed);
        }
    }
    pthread_mutex_unlock(&q->lock);
    return NULL;
}

status work_queue_create(task *t, work_queue **out) {
    work_queue *q = memory_allocate(1, sizeof *q);
    if (!q) {
        return fail_memory(t);
    }
    *q = (work_queue){.runtime = t->runtime,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&q->waiting);
    int error = pthread_create(&q->thread, NULL, serve, q);
    if (error != 0) {
        memory_free(q);
        return fail(t, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    *out = q;
    return STATUS_OK;
}

void work_queue_destroy(work_queue *q) {
    if (q) {
        pthread_mutex_lock(&q->lock);
        q->is_closing = true;
        pthread_cond_broadcast(&q->changed);
        pthread_mutex_unlock(&q->lock);
        pthread_join(q->thread, NULL);
        memory_free(q);
    }
}

void work_queue_add(work_queue *q, queued_work *work, double delay) {
    pthread_mutex_lock(&q->lock);
    if (!work->is_queued) {
        work->is_queued = true;
        work->due = clock_seconds() + delay;
        queued_work *before = TAILQ_LAST(&q->waiting, work_list);
        while (before && before->due > work->due) {
            before = TAILQ_PREV(before, work_list, link);
        }
        if (before) {
            TAILQ_INSERT_AFTER(&q->waiting, before, work, link);
        } else {
            TAILQ_INSERT_HEAD(&q->waiting, work, link);
        }
        pthread_cond_broadcast(&q->changed);
    }
    pthread_mutex_unlock(&q->lock);
}

void work_queue_withdraw(work_queue *q, queued_work *work) {
    pthread_mutex_lock(&q->lock);
    for (take_out(q, work); q->running == work; take_out(q, work)) {
        task_cancel(&q->task);
        pthread_cond_wait(&q->changed, &q->lock);
    }
    pthread_mutex_unlock(&q->lock);
}

bool work_queue_holds(work_queue *q, const queued_work *work) {
    pthread_mutex_lock(&q->lock);
    bool is_held = work->is_queued || q->running == work;
    pthread_mutex_unlock(&q->lock);
    return is_held;
}
