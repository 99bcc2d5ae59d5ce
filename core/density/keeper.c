#include "core/density/keeper.h"

void keeper_start(keeper *k, const task *t) {
    *k = (keeper){.compute = t->runtime->compute, .owner = compute_new_id()};
    task_start(&k->arena, NULL);
}

void keeper_finish(keeper *k) {
    compute_forget_owner(k->compute, k->owner);
    task_finish(&k->arena);
}

void *keeper_allocate(task *t, keeper *k, size_t count, size_t size) {
    void *memory = task_allocate_zeroed(&k->arena, count, size);
    if (!memory) {
        task_describe_no_memory(t);
        return NULL;
    }
    k->bytes += count * size;
    return memory;
}

block keeper_block(const keeper *k, const void *data, size_t bytes) {
    return (block){.id = compute_new_id(), .owner = k->owner, .data = data, .bytes = bytes};
}
