/* One thread is summoned at a time, and summons the next if work still waits when it arrives. So a
 * burst of short jobs is run by few threads, and a job never waits behind one that blocks. */
#include "server/http/workers.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/memory.h"

enum { STACK_BYTES = 4 << 20 };

typedef struct worker {
    workers *crew;
    struct worker *older, *next_idle;
    pthread_t thread;
    pthread_cond_t wake;
    atomic_bool is_idle; /* changed under the lock */
} worker;

struct workers {
    polling *polling;
    pthread_mutex_t lock;
    job *first, *last;
    worker *newest;
    worker *idle; /* a stack, so that the thread with the warmest cache goes first */
    bool is_summoning;
    atomic_bool is_stopping;
};

static void *work_on(void *argument);

/* With the lock held. */
static bool start_worker(workers *crew) {
    worker *fresh = memory_allocate(1, sizeof *fresh);
    if (!fresh) {
        return false;
    }
    *fresh = (worker){.crew = crew, .older = crew->newest, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&fresh->thread, &attributes, work_on, fresh) == 0;
    pthread_attr_destroy(&attributes);
    if (started) {
        crew->newest = fresh;
    } else {
        memory_free(fresh);
    }
    return started;
}

/* Waking after the unlock spares the woken thread a wait for the lock. If no thread can be started,
 * the work waits for a busy one. */
static void summon_and_unlock(workers *crew) {
    worker *woken = NULL;
    if (crew->first && !crew->is_summoning) {
        woken = crew->idle;
        if (woken) {
            crew->idle = woken->next_idle;
            woken->is_idle = false;
        }
        crew->is_summoning = woken || start_worker(crew);
    }
    pthread_mutex_unlock(&crew->lock);
    if (woken) {
        pthread_cond_signal(&woken->wake);
    }
}

/* Entered and left with the lock held. */
static void wait_for_summons(worker *self) {
    workers *crew = self->crew;
    self->is_idle = true;
    self->next_idle = crew->idle;
    crew->idle = self;
    double deadline = polling_deadline(crew->polling);
    if (deadline > 0) {
        pthread_mutex_unlock(&crew->lock);
        while (self->is_idle && !crew->is_stopping && polling_goes_on(crew->polling, deadline)) {
        }
        pthread_mutex_lock(&crew->lock);
    }
    while (self->is_idle && !crew->is_stopping) {
        pthread_cond_wait(&self->wake, &crew->lock);
    }
}

static void *work_on(void *argument) {
    worker *self = argument;
    workers *crew = self->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->is_stopping) {
        crew->is_summoning = false;
        for (job *work; (work = crew->first);) {
            crew->first = work->next;
            summon_and_unlock(crew);
            work->run(work->context);
            pthread_mutex_lock(&crew->lock);
        }
        wait_for_summons(self);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

status workers_create(task *t, polling *shared, workers **out) {
    workers *crew = memory_allocate(1, sizeof *crew);
    if (!crew) {
        return fail_memory(t);
    }
    *crew = (workers){.polling = shared, .lock = PTHREAD_MUTEX_INITIALIZER, .is_summoning = true};
    if (!start_worker(crew)) {
        memory_free(crew);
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
    pthread_mutex_unlock(&crew->lock);
    for (worker *each = crew->newest; each; each = each->older) {
        pthread_cond_signal(&each->wake);
        pthread_join(each->thread, NULL);
    }
    while (crew->newest) {
        worker *ended = crew->newest;
        crew->newest = ended->older;
        memory_free(ended);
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
