#include "core/cluster/shards/history.h"

#include <pthread.h>
#include <sys/queue.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/segment/snapshot_state.h"

/* Beyond so many, even a node that is far behind loses the oldest. */
enum { MOST_KEPT = 4096 };
/* A node that has just become ready has not been heard to be. */
static const double LEAST_SECONDS = 0.3;
static const double TRIM_SECONDS = 0.1;

typedef struct kept {
    TAILQ_ENTRY(kept) link;
    const snapshot *snapshot;
    uint64_t head, replaced_at;
    double kept_at;
} kept;

typedef struct pin {
    LIST_ENTRY(pin) link;
    snapshot_history *history;
    uint64_t head;
} pin;

typedef TAILQ_HEAD(kept_list, kept) kept_list;

struct snapshot_history {
    bool is_needed;
    pthread_mutex_t lock;
    kept_list snapshots; /* the newest first */
    LIST_HEAD(, pin) pins;
    double trimmed_at;
};

status history_create(task *t, bool is_needed, snapshot_history **out) {
    TRY(TASK_RESERVE(t, *out, 1));
    **out = (snapshot_history){is_needed, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&(*out)->snapshots);
    return STATUS_OK;
}

static void release_all(kept_list *list) {
    for (kept *k = TAILQ_FIRST(list), *next; k; k = next) {
        next = TAILQ_NEXT(k, link);
        snapshot_release(k->snapshot);
        memory_free(k);
    }
}

void history_clear(snapshot_history *h) {
    kept_list dropped = TAILQ_HEAD_INITIALIZER(dropped);
    pthread_mutex_lock(&h->lock);
    TAILQ_CONCAT(&dropped, &h->snapshots, link);
    pthread_mutex_unlock(&h->lock);
    release_all(&dropped);
}

status history_keep(task *t, snapshot_history *h, const snapshot *s, uint64_t replaced_at) {
    if (!h->is_needed) {
        return STATUS_OK;
    }
    kept *k = memory_allocate(1, sizeof *k);
    TRY(k ? STATUS_OK : fail_memory(t));
    *k = (kept){.snapshot = s,
                .head = snapshot_head(s).sequence,
                .replaced_at = replaced_at,
                .kept_at = clock_seconds()};
    snapshot_retain(s);
    pthread_mutex_lock(&h->lock);
    TAILQ_INSERT_HEAD(&h->snapshots, k, link);
    pthread_mutex_unlock(&h->lock);
    return STATUS_OK;
}

void history_trim(snapshot_history *h, roster *nodes) {
    kept_list dropped = TAILQ_HEAD_INITIALIZER(dropped);
    double now = clock_seconds();
    size_t count = 0;
    pthread_mutex_lock(&h->lock);
    bool is_due = now > h->trimmed_at + TRIM_SECONDS;
    h->trimmed_at = is_due ? now : h->trimmed_at;
    for (kept *k = is_due ? TAILQ_FIRST(&h->snapshots) : NULL, *next; k; k = next) {
        next = TAILQ_NEXT(k, link);
        if (now > k->kept_at + LEAST_SECONDS &&
            !roster_pins(nodes, k->head, count++ < MOST_KEPT ? k->replaced_at : 0)) {
            TAILQ_REMOVE(&h->snapshots, k, link);
            TAILQ_INSERT_TAIL(&dropped, k, link);
        }
    }
    pthread_mutex_unlock(&h->lock);
    release_all(&dropped);
}

/* With the lock. */
static status hold(task *t, const kept *k, const snapshot **out) {
    snapshot_retain(*out = k->snapshot);
    return snapshot_defer_release(t, k->snapshot);
}

status history_find(task *t, snapshot_history *h, uint64_t head, const snapshot **out) {
    pthread_mutex_lock(&h->lock);
    const kept *k = TAILQ_FIRST(&h->snapshots);
    while (k && k->head != head) {
        k = TAILQ_NEXT(k, link);
    }
    *out = NULL;
    status result = k ? hold(t, k, out) : STATUS_OK;
    pthread_mutex_unlock(&h->lock);
    return result;
}

/* With the lock. */
static status go_back(task *t, snapshot_history *h, uint64_t as_of, const snapshot **s) {
    log_head now = snapshot_head(*s);
    const kept *k = now.sequence > as_of ? TAILQ_FIRST(&h->snapshots) : NULL;
    while (k && (k->head > as_of || snapshot_head(k->snapshot).origin != now.origin)) {
        k = TAILQ_NEXT(k, link);
    }
    return k && k->replaced_at > as_of ? hold(t, k, s) : STATUS_OK;
}

static void unpin(void *object) {
    pin *p = object;
    pthread_mutex_lock(&p->history->lock);
    LIST_REMOVE(p, link);
    pthread_mutex_unlock(&p->history->lock);
}

/* The snapshot is taken under the lock. So a pulse either names it, or has a floor from before it
 * was replaced. */
status history_pin(task *t, snapshot_history *h, collection *c, uint64_t as_of,
                   const snapshot **out) {
    pin *p = NULL;
    TRY(TASK_NEW(t, p, 1));
    p->history = h;
    pthread_mutex_lock(&h->lock);
    status result = collection_local_snapshot(t, c, out);
    if (result == STATUS_OK) {
        result = go_back(t, h, as_of, out);
    }
    if (result == STATUS_OK) {
        p->head = snapshot_head(*out).sequence;
        LIST_INSERT_HEAD(&h->pins, p, link);
    }
    pthread_mutex_unlock(&h->lock);
    return result == STATUS_OK ? task_defer(t, unpin, p) : result;
}

/* Those that do not fit lower the floor instead. */
void history_list_pins(snapshot_history *h, pin_set *pins) {
    const pin *p = NULL;
    pthread_mutex_lock(&h->lock);
    LIST_FOREACH (p, &h->pins, link) {
        size_t at = 0;
        while (at < pins->count && pins->heads[at] != p->head) {
            at++;
        }
        if (at == MOST_PINS) {
            pins->floor = min_size(pins->floor, p->head);
        } else if (at == pins->count) {
            pins->heads[pins->count++] = p->head;
        }
    }
    pthread_mutex_unlock(&h->lock);
}
