#include "core/density/arena.h"

#include "core/base/memory.h"

/* Has either `memory` or `held`. */
typedef struct allocation {
    struct allocation *next;
    void *memory;
    arena *held;
} allocation;

void arena_start(arena *a, const task *t) {
    *a = (arena){.compute = t->runtime->compute, .owner = compute_new_id(), .references = 1};
}

void arena_finish(arena *a) {
    compute_forget_owner(a->compute, a->owner);
    for (allocation *item = a->allocations, *next; item; item = next) {
        next = item->next;
        arena_release(item->held);
        memory_free(item->memory);
        memory_free(item);
    }
}

static void release_for_task(void *a) {
    arena_release(a);
}

status arena_create(task *t, arena **out) {
    if (!(*out = memory_allocate(1, sizeof **out))) {
        return fail_memory(t);
    }
    arena_start(*out, t);
    return task_defer(t, release_for_task, *out);
}

void arena_retain(arena *a) {
    a->references++;
}

void arena_release(arena *a) {
    if (a && --a->references == 0) {
        arena_finish(a);
        memory_free(a);
    }
}

static status add_allocation(task *t, arena *a) {
    allocation *item = memory_allocate(1, sizeof *item);
    if (!item) {
        return fail_memory(t);
    }
    *item = (allocation){.next = a->allocations};
    a->allocations = item;
    return STATUS_OK;
}

status arena_hold(task *t, arena *holder, arena *held) {
    TRY(add_allocation(t, holder));
    arena_retain(held);
    holder->allocations->held = held;
    return STATUS_OK;
}

void *arena_allocate(task *t, arena *a, size_t count, size_t size) {
    if (add_allocation(t, a) != STATUS_OK ||
        !(a->allocations->memory = memory_allocate_zeroed(count, size))) {
        task_describe_no_memory(t);
        return NULL;
    }
    a->bytes += count * size;
    return a->allocations->memory;
}

block arena_block(const arena *a, const void *data, size_t bytes) {
    return (block){.id = compute_new_id(), .owner = a->owner, .data = data, .bytes = bytes};
}

void arena_measure(const arena *a, size_t *host_bytes, size_t *gpu_bytes) {
    *host_bytes += a->bytes;
    *gpu_bytes += compute_resident_bytes(a->compute, a->owner);
    for (const allocation *item = a->allocations; item; item = item->next) {
        if (item->held) {
            arena_measure(item->held, host_bytes, gpu_bytes);
        }
    }
}
