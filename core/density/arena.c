#include "core/density/arena.h"

void arena_start(arena *k, const task *t) {
    *k = (arena){.compute = t->runtime->compute, .owner = compute_new_id()};
    task_start(&k->arena, NULL);
}

void arena_finish(arena *k) {
    compute_forget_owner(k->compute, k->owner);
    task_finish(&k->arena);
}

void *arena_allocate(task *t, arena *k, size_t count, size_t size) {
    void *memory = task_allocate_zeroed(&k->arena, count, size);
    if (!memory) {
        task_describe_no_memory(t);
        return NULL;
    }
    k->bytes += count * size;
    return memory;
}

block arena_block(const arena *k, const void *data, size_t bytes) {
    return (block){.id = compute_new_id(), .owner = k->owner, .data = data, .bytes = bytes};
}
