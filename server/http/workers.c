/* One thread is summoned at a time, and summons the next if work still waits when it arrives. So a
 * burst of short jobs is run by few threads, and a job never waits behind one that blocks. */
#include "server/http/workers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "core/base/memory.h"
#include "core/base/wait.h"

enum { STACK_BYTES = 4 << 20, IDLE_SECONDS = 2 };

/* It outlives its thread and is used for a later one, since a late signal may still reach it. */
typedef struct worker {
    workers *crew;
    LIST_ENTRY(worker) link; /* among the idle, or the spare */
    pthread_cond_t wake;
    atomic_bool is_idle; /* changed under the lock */
} worker;

struct workers {
    polling *polling;
    pthread_mutex_t lock;
    job *first, *last;
    LIST_HEAD(, worker) idle; /* a stack, so that the thread with the warmest cache goes first */
    LIST_HEAD(, worker) spare;
    size_t thread_count;
    /* Each thread that ends joins the one that ended before it. */
    pthread_t last_ended;
    bool has_ended;
    pthread_cond_t all_ended;
    bool is_summoning;
    atomic_bool is_stopping;
};

static void *work_on(void *argument);

/* With the lock held. */
static bool start_worker(workers *crew) {
    worker *fresh = LIST_FIRST(&crew->spare);
    if (!fresh) {
        if (!(fresh = memory_allocate(1, sizeof *fresh))) {
            return false;
        }
        *fresh = (worker){.crew = crew, .wake = PTHREAD_COND_INITIALIZER};
        LIST_INSERT_HEAD(&crew->spare, fresh, link);
    }
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&thread, &attributes, work_on, fresh) == 0;
    pthread_attr_destroy(&attributes);
    if (started) {
        LIST_REMOVE(fresh, link);
        crew->thread_count++;
    }
    return started;
}

/* Waking after the unlock spares the woken thread a wait for the lock. If no thread can be started,
 * the work waits for a busy one. */
static void summon_and_unlock(workers *crew) {
    worker *woken = NULL;
    if (crew->first && !crew->is_summoning) {
        woken = LIST_FIRST(&crew->idle);
        if (woken) {
            LIST_REMOVE(woken, link);
            woken->is_idle = false;
        }
        crew->is_summoning = woken || start_worker(crew);
    }
    pthread_mutex_unlock(&crew->lock);
    if (woken) {
        pthread_cond_signal(&woken->wake);
    }
}

/* Entered and left with the lock held. False if the thread should end. */
static bool wait_for_summons(worker *self) {
    workers *crew = self->crew;
    self->is_idle = true;
    LIST_INSERT_HEAD(&crew->idle, self, link);
    double deadline = polling_deadline(crew->polling);
    if (deadline > 0) {
        pthread_mutex_unlock(&crew->lock);
        while (self->is_idle && !crew->is_stopping && polling_goes_on(crew->polling, deadline)) {
        }
        pthread_mutex_lock(&crew->lock);
    }
    struct timespec until = wall_time_at(clock_seconds() + IDLE_SECONDS);
    /* The last idle thread stays, and sleeps without a timer. */
    for (bool has_timed_out = false; self->is_idle;) {
        bool is_last = LIST_FIRST(&crew->idle) == self && !LIST_NEXT(self, link);
        if (crew->is_stopping || (has_timed_out && !is_last)) {
            LIST_REMOVE(self, link);
            return false;
        }
        if (is_last) {
            pthread_cond_wait(&self->wake, &crew->lock);
        } else {
            has_timed_out = pthread_cond_timedwait(&self->wake, &crew->lock, &until) == ETIMEDOUT;
        }
    }
    return true;
}

static void end_and_unlock(worker *self) {
    workers *crew = self->crew;
    pthread_t earlier = crew->last_ended;
    bool has_earlier = crew->has_ended;
    crew->last_ended = pthread_self();
    crew->has_ended = true;
    LIST_INSERT_HEAD(&crew->spare, self, link);
    if (--crew->thread_count == 0) {
        pthread_cond_signal(&crew->all_ended);
    }
    pthread_mutex_unlock(&crew->lock);
    if (has_earlier) {
        pthread_join(earlier, NULL);
    }
}

static void *work_on(void *argument) {
    worker *self = argument;
    workers *crew = self->crew;
    pthread_mutex_lock(&crew->lock);
    do {
        crew->is_summoning = false;
        for (job *work; (work = crew->first);) {
            crew->first = work->next;
            summon_and_unlock(crew);
            work->run(work->context);
            pthread_mutex_lock(&crew->lock);
        }
    } while (wait_for_summons(self));
    end_and_unlock(self);
    return NULL;
}

status workers_create(task *t, polling *shared, workers **out) {
    workers *crew = memory_allocate(1, sizeof *crew);
    if (!crew) {
        return fail_memory(t);
    }
    *crew = (workers){.polling = shared,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .all_ended = PTHREAD_COND_INITIALIZER,
                      .is_summoning = true};
    pthread_mutex_lock(&crew->lock);
    bool started = start_worker(crew);
    pthread_mutex_unlock(&crew->lock);
    if (!started) {
        workers_destroy(crew);
        return fail(t, STATUS_NO_MEMORY, "cannot start a thread");
    }
    *out = crew;
    return STATUS_OK;
}

void workers_destroy(workers *crew) {
    if (!crew) {
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->is_stopping = true;
    for (worker *each = LIST_FIRST(&crew->idle); each; each = LIST_NEXT(each, link)) {
        pthread_cond_signal(&each->wake);
    }
    while (crew->thread_count > 0) {
        pthread_cond_wait(&crew->all_ended, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    if (crew->has_ended) {
        pthread_join(crew->last_ended, NULL);
    }
    for (worker *each = LIST_FIRST(&crew->spare), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        memory_free(each);
    }
    memory_free(crew);
}

void workers_submit(workers *crew, job *work) {
    work->next = NULL;
    pthread_mutex_lock(&crew->lock);
    *(crew->first ? &crew->last->next : &crew->first) = work;
    crew->last = work;
    summon_and_unlock(crew);
}
