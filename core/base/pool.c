#include "core/base/pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/memory.h"

typedef struct loop {
    struct loop *older;
    parallel_step *step;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_size_t helpers; /* changed under the pool's lock */
} loop;

typedef struct {
    pool *pool;
    pthread_t thread;
    size_t worker;
} helper;

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came, helper_left;
    loop *newest;
    atomic_size_t loops_begun;
    bool stopping;
    size_t helper_count;
    helper helpers[];
};

/* About 30 µs: waking a sleeping thread costs as much, and loops come in quick succession. */
enum { SPINS = 1000 };

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

static bool run_one_step(loop *l, size_t worker) {
    size_t index = atomic_fetch_add(&l->next, 1);
    if (index < l->count) {
        l->step(l->context, index, worker);
    }
    return index < l->count;
}

static loop *newest_unfinished(const pool *p) {
    loop *l = p->newest;
    while (l && atomic_load(&l->next) >= l->count) {
        l = l->older;
    }
    return l;
}

/* Entered and left with the lock held. Leaves early when a newer loop begins. */
static void help(pool *p, loop *l, size_t worker) {
    size_t begun = p->loops_begun;
    l->helpers++;
    pthread_mutex_unlock(&p->lock);
    while (run_one_step(l, worker) && p->loops_begun == begun) {
    }
    pthread_mutex_lock(&p->lock);
    if (--l->helpers == 0) {
        pthread_cond_broadcast(&p->helper_left);
    }
}

/* Entered and left with the lock held. */
static void wait_for_work(pool *p) {
    size_t begun = p->loops_begun;
    pthread_mutex_unlock(&p->lock);
    for (int spin = 0; spin < SPINS && p->loops_begun == begun; spin++) {
        relax();
    }
    pthread_mutex_lock(&p->lock);
    if (p->loops_begun == begun && !p->stopping) {
        pthread_cond_wait(&p->work_came, &p->lock);
    }
}

static void *run_helper(void *argument) {
    const helper *self = argument;
    pool *p = self->pool;
    pthread_mutex_lock(&p->lock);
    while (!p->stopping) {
        loop *l = newest_unfinished(p);
        if (l) {
            help(p, l, self->worker);
        } else {
            wait_for_work(p);
        }
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

status pool_create(task *t, size_t width, pool **out) {
    pool *p = memory_allocate_zeroed(1, sizeof *p + width * sizeof p->helpers[0]);
    if (!p) {
        return fail_memory(t);
    }
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->work_came, NULL);
    pthread_cond_init(&p->helper_left, NULL);
    for (; p->helper_count + 1 < width; p->helper_count++) {
        helper *h = &p->helpers[p->helper_count];
        *h = (helper){.pool = p, .worker = p->helper_count + 1};
        int error = pthread_create(&h->thread, NULL, run_helper, h);
        if (error != 0) {
            pool_destroy(p);
            return fail(t, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(error));
        }
    }
    *out = p;
    return STATUS_OK;
}

void pool_destroy(pool *p) {
    if (!p) {
        return;
    }
    pthread_mutex_lock(&p->lock);
    p->stopping = true;
    pthread_cond_broadcast(&p->work_came);
    pthread_mutex_unlock(&p->lock);
    for (size_t i = 0; i < p->helper_count; i++) {
        pthread_join(p->helpers[i].thread, NULL);
    }
    memory_free(p);
}

size_t parallel_width(const task *t) {
    return t->runtime->pool ? t->runtime->pool->helper_count + 1 : 1;
}

bool parallel_is_idle(const task *t) {
    if (parallel_width(t) == 1) {
        return false;
    }
    pool *p = t->runtime->pool;
    pthread_mutex_lock(&p->lock);
    bool is_idle = p->newest == NULL;
    pthread_mutex_unlock(&p->lock);
    return is_idle;
}

static void begin_loop(pool *p, loop *l) {
    pthread_mutex_lock(&p->lock);
    l->older = p->newest;
    p->newest = l;
    p->loops_begun++;
    pthread_mutex_unlock(&p->lock);
    for (size_t woken = 0; woken < min_size(l->count - 1, p->helper_count); woken++) {
        pthread_cond_signal(&p->work_came);
    }
}

static void end_loop(pool *p, loop *l) {
    for (int spin = 0; spin < SPINS && l->helpers > 0; spin++) {
        relax();
    }
    pthread_mutex_lock(&p->lock);
    loop **link = &p->newest;
    while (*link != l) {
        link = &(*link)->older;
    }
    *link = l->older;
    while (l->helpers > 0) {
        pthread_cond_wait(&p->helper_left, &p->lock);
    }
    pthread_mutex_unlock(&p->lock);
}

void parallel_for(const task *t, size_t count, parallel_step *step, void *context) {
    loop l = {.step = step, .context = context, .count = count};
    pool *shared = count > 1 && parallel_width(t) > 1 ? t->runtime->pool : NULL;
    if (shared) {
        begin_loop(shared, &l);
    }
    while (run_one_step(&l, 0)) {
    }
    if (shared) {
        end_loop(shared, &l);
    }
}

typedef struct {
    task task;
    status outcome;
} subtask;

typedef struct {
    task_step *step;
    void *context;
    subtask *by_worker;
} task_loop;

static void run_task_step(void *context, size_t index, size_t worker) {
    const task_loop *l = context;
    subtask *own = &l->by_worker[worker];
    if (own->outcome == STATUS_OK) {
        own->outcome = l->step(&own->task, l->context, index);
        task_finish(&own->task);
    }
}

status parallel_tasks(task *t, size_t count, task_step *step, void *context) {
    task_loop l = {step, context, NULL};
    TRY(TASK_NEW(t, l.by_worker, parallel_width(t)));
    subtask *end = l.by_worker + parallel_width(t);
    for (subtask *each = l.by_worker; each < end; each++) {
        task_start(&each->task, t->runtime);
        each->task.backend = t->backend;
        each->task.deadline = t->deadline;
    }
    parallel_for(t, count, run_task_step, &l);
    for (const subtask *each = l.by_worker; each < end; each++) {
        if (each->outcome != STATUS_OK) {
            return fail(t, each->outcome, "%s", each->task.message);
        }
        t->used_cpu |= each->task.used_cpu;
        t->used_gpu |= each->task.used_gpu;
    }
    return STATUS_OK;
}
