#include "core/compute/residency.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/memory.h"

enum { BUCKETS = 1 << 14 };

typedef struct copy {
    struct copy *next_in_bucket;
    struct copy *newer, *older; /* by last use */
    uint64_t id, owner;
    char *memory;
    size_t bytes, capacity;
    size_t pins;
    bool forgotten; /* goes with its last pin */
} copy;

struct residency {
    const backend *device;
    size_t budget;
    atomic_size_t bytes;
    compute_counters *counters;
    pthread_mutex_t lock; /* guards the copies; held for one block's upload at a time */
    copy ring;            /* ring.older is the newest copy, and ring.newer the oldest */
    copy *buckets[BUCKETS];
};

typedef struct {
    residency *residency;
    size_t count;
    copy **copies;
} pin_list;

status residency_create(task *t, const backend *device, size_t budget, compute_counters *counters,
                        residency **out) {
    residency *r = memory_allocate_zeroed(1, sizeof *r);
    if (!r) {
        return fail_memory(t);
    }
    r->device = device;
    r->budget = budget;
    r->counters = counters;
    r->ring.newer = r->ring.older = &r->ring;
    pthread_mutex_init(&r->lock, NULL);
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
        r->device->release(c->memory);
        r->bytes -= c->capacity;
        memory_free(c);
    }
}

/* Frees the longest unused copies until at most `target` bytes are left, or all are pinned. */
static void evict_down_to(residency *r, size_t target) {
    for (copy *c = r->ring.newer, *newer; c != &r->ring && r->bytes > target; c = newer) {
        newer = c->newer;
        if (c->pins == 0) {
            forget(r, c);
            r->counters->evictions++;
        }
    }
}

void residency_destroy(residency *r) {
    if (r) {
        evict_down_to(r, 0);
        memory_free(r);
    }
}

static size_t capacity_of(const block *b) {
    return b->bytes == 0 ? 0 : max_size(b->bytes, b->capacity);
}

static status over_budget(task *t, const residency *r, size_t needed) {
    return fail(t, STATUS_DEVICE_FULL,
                "%zu bytes do not fit the GPU budget of %zu (setting gpu-memory)", needed,
                r->budget);
}

static status add_copy(task *t, residency *r, const block *b, residency_policy policy) {
    size_t capacity = capacity_of(b);
    if (policy == RESIDENCY_EVICT) {
        evict_down_to(r, r->budget - capacity);
    }
    if (r->bytes + capacity > r->budget) {
        return over_budget(t, r, r->bytes + capacity);
    }
    void *memory = NULL;
    status allocated = r->device->allocate(t, capacity, &memory);
    if (allocated == STATUS_DEVICE_FULL && policy == RESIDENCY_EVICT) {
        /* Another process has taken memory that the budget counted on: make room for next time. */
        evict_down_to(r, r->bytes / 2);
    }
    TRY(allocated);
    copy *c = memory_allocate(1, sizeof *c);
    if (!c) {
        r->device->release(memory);
        return fail_memory(t);
    }
    *c = (copy){.newer = c,
                .older = c,
                .id = b->id,
                .owner = b->owner,
                .memory = memory,
                .capacity = capacity};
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
        if (c && --c->pins == 0 && c->forgotten) {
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
        placed[i].data = c && c->bytes >= blocks[i].bytes ? c->memory : NULL;
    }
    pthread_mutex_unlock(&pins->residency->lock);
}

static status pin_and_upload(task *t, pin_list *pins, const kernel_call *call, size_t index,
                             residency_policy policy) {
    residency *r = pins->residency;
    const block *b = &call->blocks[index];
    if (!*link_to(r, b->id)) {
        TRY(add_copy(t, r, b, policy));
    }
    copy *c = *link_to(r, b->id);
    pin(pins, index, c);
    if (b->bytes > c->capacity) {
        return fail(t, STATUS_DEVICE_FAULT, "a block grew to %zu bytes, past its capacity of %zu",
                    b->bytes, c->capacity);
    }
    if (b->bytes > c->bytes) {
        size_t added = b->bytes - c->bytes;
        TRY(r->device->upload(t, call->stream, c->memory + c->bytes,
                              (const char *)b->data + c->bytes, added));
        c->bytes = b->bytes;
        r->counters->uploaded_bytes += added;
    }
    return STATUS_OK;
}

/* Queries in a batch may share a mask, so a block can be named twice; it is counted once. */
static size_t bytes_needed(const kernel_call *call, size_t budget) {
    size_t total = 0;
    for (size_t i = 0; i < call->block_count; i++) {
        total += capacity_of(&call->blocks[i]);
    }
    for (size_t i = 1; i < call->block_count && total > budget; i++) {
        size_t first = 0;
        while (call->blocks[first].id != call->blocks[i].id) {
            first++;
        }
        total -= first < i ? capacity_of(&call->blocks[i]) : 0;
    }
    return total;
}

status residency_pin(task *t, residency *r, const kernel_call *call, residency_policy policy,
                     const block **out) {
    size_t needed = bytes_needed(call, r->budget);
    if (needed > r->budget) {
        return over_budget(t, r, needed);
    }
    pin_list *pins = NULL;
    block *placed = NULL;
    TRY(TASK_NEW(t, pins, 1));
    TRY(TASK_NEW(t, pins->copies, call->block_count));
    TRY(TASK_RESERVE(t, placed, call->block_count));
    pins->residency = r;
    pins->count = call->block_count;
    TRY(task_defer(t, unpin_all, pins));

    pin_present(pins, call->blocks, placed);
    for (size_t i = 0; i < call->block_count; i++) {
        if (placed[i].bytes > 0 && !placed[i].data) {
            pthread_mutex_lock(&r->lock);
            status uploaded = pin_and_upload(t, pins, call, i, policy);
            pthread_mutex_unlock(&r->lock);
            TRY(uploaded);
            placed[i].data = pins->copies[i]->memory;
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
    return r->budget;
}
