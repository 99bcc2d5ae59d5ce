#include "core/compute/residency.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/compute/reclaimer.h"

enum { BUCKETS = 1 << 14 };

typedef struct copy {
    garbage held; /* its memory is NULL until the first upload */
    struct copy *next_in_bucket;
    struct copy *newer, *older; /* by last use */
    uint64_t id, owner;
    size_t bytes, capacity;
    size_t pins;
    bool filling;   /* by one thread, which has pinned it and works outside the lock */
    bool forgotten; /* goes with its last pin */
} copy;

struct residency {
    residency_options options;
    reclaimer *reclaimer;
    atomic_size_t bytes;
    pthread_mutex_t lock; /* guards the copies' records; never held while the device is called */
    pthread_cond_t filled;
    copy ring; /* ring.older is the newest copy, and ring.newer the oldest */
    copy *buckets[BUCKETS];
};

typedef struct {
    residency *residency;
    residency_policy policy;
    size_t count;
    copy **copies;
} pin_list;

status residency_create(task *t, const residency_options *options, residency **out) {
    residency *r = memory_allocate_zeroed(1, sizeof *r);
    if (!r) {
        return fail_memory(t);
    }
    r->options = *options;
    r->ring.newer = r->ring.older = &r->ring;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->filled, NULL);
    status started = reclaimer_start(t, options->device, &r->reclaimer);
    if (started != STATUS_OK) {
        memory_free(r);
        return started;
    }
    *out = r;
    return STATUS_OK;
}

static copy **link_to(residency *r, uint64_t id) {
    copy **link = &r->buckets[id % BUCKETS];
    while (*link && (*link)->id != id) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

static void leave_ring(copy *c) {
    c->newer->older = c->older;
    c->older->newer = c->newer;
}

static void make_newest(residency *r, copy *c) {
    leave_ring(c);
    c->newer = &r->ring;
    c->older = r->ring.older;
    c->newer->older = c->older->newer = c;
}

static void forget(residency *r, copy *c) {
    c->forgotten = true;
    if (c->pins == 0) {
        *link_to(r, c->id) = c->next_in_bucket;
        leave_ring(c);
        r->bytes -= c->capacity;
        reclaimer_add(r->reclaimer, &c->held);
    }
}

/* Frees the longest unused copies until at most `target` bytes are left, or all are pinned. */
static void evict_down_to(residency *r, size_t target) {
    for (copy *c = r->ring.newer, *newer; c != &r->ring && r->bytes > target; c = newer) {
        newer = c->newer;
        if (c->pins == 0) {
            forget(r, c);
            r->options.counters->evictions++;
        }
    }
}

void residency_destroy(residency *r) {
    if (r) {
        evict_down_to(r, 0);
        reclaimer_stop(r->reclaimer);
        memory_free(r);
    }
}

/* What the device really spends on the block. */
static size_t capacity_of(const residency *r, const block *b) {
    size_t wanted = b->bytes == 0 ? 0 : max_size(b->bytes, b->capacity);
    size_t page = r->options.page_bytes;
    return page > 0 && wanted > page / 2 ? round_up(wanted, page) : wanted;
}

static status over_budget(task *t, const residency *r, size_t needed) {
    return fail(t, STATUS_DEVICE_FULL,
                "%zu bytes do not fit the GPU budget of %zu (setting gpu-memory)", needed,
                r->options.budget);
}

/* An empty copy, which holds its share of the budget. */
static status add_copy(task *t, residency *r, const block *b, residency_policy policy) {
    size_t capacity = capacity_of(r, b);
    if (policy == RESIDENCY_EVICT) {
        evict_down_to(r, r->options.budget - capacity);
    }
    if (r->bytes + capacity > r->options.budget) {
        return over_budget(t, r, r->bytes + capacity);
    }
    copy *c = memory_allocate(1, sizeof *c);
    if (!c) {
        return fail_memory(t);
    }
    *c = (copy){.newer = c, .older = c, .id = b->id, .owner = b->owner, .capacity = capacity};
    *link_to(r, b->id) = c;
    r->bytes += capacity;
    return STATUS_OK;
}

static void pin(pin_list *pins, size_t index, copy *c) {
    if (c && !pins->copies[index]) {
        pins->copies[index] = c;
        c->pins++;
        make_newest(pins->residency, c);
    }
}

static void unpin_all(void *list) {
    const pin_list *pins = list;
    pthread_mutex_lock(&pins->residency->lock);
    for (size_t i = 0; i < pins->count; i++) {
        copy *c = pins->copies[i];
        if (c && --c->pins == 0 && (c->forgotten || !c->held.memory)) {
            forget(pins->residency, c);
        }
    }
    pthread_mutex_unlock(&pins->residency->lock);
}

/* Pinning what is there before adding what is not keeps a call from evicting its own blocks. */
static void pin_present(pin_list *pins, const block *blocks, block *placed) {
    pthread_mutex_lock(&pins->residency->lock);
    for (size_t i = 0; i < pins->count; i++) {
        copy *c = blocks[i].bytes ? *link_to(pins->residency, blocks[i].id) : NULL;
        pin(pins, i, c);
        placed[i] = blocks[i];
        placed[i].data = c && c->bytes >= blocks[i].bytes ? c->held.memory : NULL;
    }
    pthread_mutex_unlock(&pins->residency->lock);
}

/* Under the lock. Another call's upload may be stuck, so only a query waits, and not for ever. */
static status await_filler(task *t, const pin_list *pins, const copy *c, size_t bytes) {
    residency *r = pins->residency;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (time_t)ceil(r->options.stuck_seconds);
    while (c->filling && c->bytes < bytes) {
        if (pins->policy != RESIDENCY_EVICT ||
            pthread_cond_timedwait(&r->filled, &r->lock, &until) == ETIMEDOUT) {
            return fail(t, STATUS_BUSY, "another call is still uploading the data");
        }
    }
    return STATUS_OK;
}

/* Under the lock. Pins the block's copy, and sets *fills if this thread is to bring it up to date.
 */
static status claim(task *t, pin_list *pins, const block *b, size_t index, bool *fills) {
    residency *r = pins->residency;
    if (!*link_to(r, b->id)) {
        TRY(add_copy(t, r, b, pins->policy));
    }
    copy *c = *link_to(r, b->id);
    pin(pins, index, c);
    if (b->bytes > c->capacity) {
        return fail(t, STATUS_DEVICE_FAULT, "a block grew to %zu bytes, past its capacity of %zu",
                    b->bytes, c->capacity);
    }
    TRY(await_filler(t, pins, c, b->bytes));
    *fills = c->bytes < b->bytes;
    c->filling |= *fills;
    return STATUS_OK;
}

static status allocate(task *t, const pin_list *pins, size_t bytes, char **out) {
    residency *r = pins->residency;
    bool evicts = pins->policy == RESIDENCY_EVICT;
    if (evicts) {
        reclaimer_drain(r->reclaimer);
    }
    void *memory = NULL;
    status allocated = r->options.device->allocate(t, bytes, &memory);
    if (allocated == STATUS_DEVICE_FULL && evicts) {
        /* Another process has taken memory that the budget counted on: make room for next time. */
        pthread_mutex_lock(&r->lock);
        evict_down_to(r, r->bytes / 2);
        pthread_mutex_unlock(&r->lock);
    }
    *out = allocated == STATUS_OK ? memory : NULL;
    return allocated;
}

/* Calls that read the bytes already there go on meanwhile. */
static status fill(task *t, const pin_list *pins, stream *s, const block *b, copy *c) {
    residency *r = pins->residency;
    char *memory = c->held.memory;
    size_t added = b->bytes - c->bytes;
    status outcome = memory ? STATUS_OK : allocate(t, pins, c->capacity, &memory);
    if (outcome == STATUS_OK) {
        outcome = r->options.device->upload(t, s, memory + c->bytes,
                                            (const char *)b->data + c->bytes, added);
    }
    pthread_mutex_lock(&r->lock);
    if (!c->held.memory) {
        c->held.memory = memory;
    }
    if (outcome == STATUS_OK) {
        c->bytes = b->bytes;
        r->options.counters->uploaded_bytes += added;
    }
    c->filling = false;
    pthread_cond_broadcast(&r->filled);
    pthread_mutex_unlock(&r->lock);
    return outcome;
}

static status pin_and_upload(task *t, pin_list *pins, const kernel_call *call, size_t index) {
    const block *b = &call->blocks[index];
    bool fills = false;
    pthread_mutex_lock(&pins->residency->lock);
    status claimed = claim(t, pins, b, index, &fills);
    pthread_mutex_unlock(&pins->residency->lock);
    return fills ? fill(t, pins, call->stream, b, pins->copies[index]) : claimed;
}

/* Queries in a batch may share a mask, so a block can be named twice; it is counted once. */
static size_t bytes_needed(const residency *r, const kernel_call *call) {
    size_t total = 0;
    for (size_t i = 0; i < call->block_count; i++) {
        total += capacity_of(r, &call->blocks[i]);
    }
    for (size_t i = 1; i < call->block_count && total > r->options.budget; i++) {
        size_t first = 0;
        while (call->blocks[first].id != call->blocks[i].id) {
            first++;
        }
        total -= first < i ? capacity_of(r, &call->blocks[i]) : 0;
    }
    return total;
}

status residency_pin(task *t, residency *r, const kernel_call *call, residency_policy policy,
                     const block **out) {
    size_t needed = bytes_needed(r, call);
    if (needed > r->options.budget) {
        return over_budget(t, r, needed);
    }
    pin_list *pins = NULL;
    block *placed = NULL;
    TRY(TASK_NEW(t, pins, 1));
    TRY(TASK_NEW(t, pins->copies, call->block_count));
    TRY(TASK_RESERVE(t, placed, call->block_count));
    pins->residency = r;
    pins->policy = policy;
    pins->count = call->block_count;
    TRY(task_defer(t, unpin_all, pins));

    pin_present(pins, call->blocks, placed);
    for (size_t i = 0; i < call->block_count; i++) {
        if (placed[i].bytes > 0 && !placed[i].data) {
            TRY(pin_and_upload(t, pins, call, i));
            placed[i].data = pins->copies[i]->held.memory;
        }
    }
    *out = placed;
    return STATUS_OK;
}

void residency_forget_block(residency *r, uint64_t id) {
    pthread_mutex_lock(&r->lock);
    copy *c = *link_to(r, id);
    if (c) {
        forget(r, c);
    }
    pthread_mutex_unlock(&r->lock);
}

void residency_forget_owner(residency *r, uint64_t owner) {
    pthread_mutex_lock(&r->lock);
    for (copy *c = r->ring.newer, *newer; c != &r->ring; c = newer) {
        newer = c->newer;
        if (c->owner == owner) {
            forget(r, c);
        }
    }
    pthread_mutex_unlock(&r->lock);
}

size_t residency_owner_bytes(residency *r, uint64_t owner) {
    size_t bytes = 0;
    pthread_mutex_lock(&r->lock);
    for (const copy *c = r->ring.newer; c != &r->ring; c = c->newer) {
        bytes += c->owner == owner ? c->capacity : 0;
    }
    pthread_mutex_unlock(&r->lock);
    return bytes;
}

size_t residency_bytes(const residency *r) {
    return r->bytes;
}

size_t residency_budget(const residency *r) {
    return r->options.budget;
}

void residency_set_budget(residency *r, size_t budget) {
    pthread_mutex_lock(&r->lock);
    r->options.budget = budget;
    evict_down_to(r, budget);
    pthread_mutex_unlock(&r->lock);
}
