#include "core/compute/batcher.h"

#include <errno.h>
#include <semaphore.h>

#include "core/compute/compute.h"

enum { MOST_ITEMS = 1024 };

/* Lives on its thread's stack. Among members that can share a batch, the earliest leads. */
typedef struct batch_member {
    struct batch_member *next;
    task *task;
    const void *key;
    batch_function *run;
    void *item;
    sem_t woken; /* with its answer, or to lead */
    bool answered;
    status result;
} member;

typedef struct {
    size_t count;
    member *members[MOST_ITEMS]; /* the leader first */
} batch;

void batcher_start(batcher *b) {
    *b = (batcher){0};
    pthread_mutex_init(&b->lock, NULL);
}

size_t batcher_members(batcher *b) {
    size_t count = 0;
    pthread_mutex_lock(&b->lock);
    for (const member *m = b->first; m; m = m->next) {
        count++;
    }
    pthread_mutex_unlock(&b->lock);
    return count;
}

/* The first member from `m` on that could share a batch with `self`. */
static member *next_partner(member *m, const member *self) {
    while (m && !(m->key == self->key && m->run == self->run &&
                  m->task->backend == self->task->backend)) {
        m = m->next;
    }
    return m;
}

/* True if there is nobody to wait for. */
static bool enter(batcher *b, member *self) {
    pthread_mutex_lock(&b->lock);
    bool leads = !next_partner(b->first, self);
    *(b->last ? &b->last->next : &b->first) = self;
    b->last = self;
    pthread_mutex_unlock(&b->lock);
    return leads;
}

static void gather(batcher *b, member *leader, batch *out) {
    out->members[0] = leader;
    out->count = 1;
    pthread_mutex_lock(&b->lock);
    for (member *m = leader; out->count < MOST_ITEMS && (m = next_partner(m->next, leader));) {
        out->members[out->count++] = m;
    }
    pthread_mutex_unlock(&b->lock);
}

/* The members' threads are asleep, so their tasks may be written. */
static void run_batch(const batch *joined) {
    const member *leader = joined->members[0];
    void *items[MOST_ITEMS];
    size_t count = 0;
    for (size_t i = 0; i < joined->count; i++) {
        member *m = joined->members[i];
        m->result = task_check(m->task);
        if (m->result == STATUS_OK) {
            items[count++] = m->item;
        }
    }
    task shared;
    task_start(&shared, leader->task->runtime);
    shared.backend = leader->task->backend;
    status result = count > 0 ? leader->run(&shared, items, count) : STATUS_OK;
    for (size_t i = 0; i < joined->count; i++) {
        member *m = joined->members[i];
        m->task->used_cpu |= shared.used_cpu;
        m->task->used_gpu |= shared.used_gpu;
        if (m->result == STATUS_OK && result != STATUS_OK) {
            m->result = fail(m->task, result, "%s", shared.message);
        }
    }
    task_finish(&shared);
}

/* Takes the batch off the list, and starts the next one before waking this one's members. */
static void leave(batcher *b, const batch *joined) {
    pthread_mutex_lock(&b->lock);
    for (size_t i = 0; i < joined->count; i++) {
        joined->members[i]->answered = true;
    }
    b->last = NULL;
    for (member **link = &b->first; *link;) {
        if ((*link)->answered) {
            *link = (*link)->next;
        } else {
            b->last = *link;
            link = &(*link)->next;
        }
    }
    member *successor = next_partner(b->first, joined->members[0]);
    pthread_mutex_unlock(&b->lock);
    if (successor) {
        sem_post(&successor->woken);
    }
    for (size_t i = 1; i < joined->count; i++) {
        sem_post(&joined->members[i]->woken);
    }
}

status batch_join(task *t, const void *key, batch_function *run, void *item) {
    batcher *b = compute_batcher(t->runtime->compute);
    member self = {.task = t, .key = key, .run = run, .item = item};
    sem_init(&self.woken, 0, 0);
    if (!enter(b, &self)) {
        while (sem_wait(&self.woken) != 0 && errno == EINTR) {
        }
    }
    if (!self.answered) {
        batch joined;
        gather(b, &self, &joined);
        run_batch(&joined);
        leave(b, &joined);
    }
    sem_destroy(&self.woken);
    return self.result;
}
