#include "core/vectors/leaf/listed_draws.h"

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/vectors/leaf/lists.h"

typedef struct listed_draws {
    atomic_size_t holders;
    uint64_t sources[LEAF_LISTS_MOST_CHUNKS]; /* the ids of the blocks that were copied */
    uint8_t draws[];
} listed_draws;

static void release(void *object) {
    listed_draws *held = object;
    if (held && atomic_fetch_sub(&held->holders, 1) == 1) {
        memory_free(held);
    }
}

void draws_keeper_clear(draws_keeper *keeper) {
    release(keeper->kept);
    keeper->kept = NULL;
    keeper->bytes = 0;
}

typedef struct {
    const leaf_lists *lists;
    const block *by_chunk;
    uint8_t *out;
} ordering;

static void order_tree(void *context, size_t tree, size_t worker) {
    (void)worker;
    const ordering *o = context;
    size_t count = leaf_lists_rows(o->lists);
    for (size_t at = tree * count; at < (tree + 1) * count; at++) {
        size_t row = o->lists->rows[at];
        const uint8_t *draws = o->by_chunk[row / LEAF_CHUNK_ROWS].data;
        o->out[at] = draws[tree * LEAF_CHUNK_ROWS + row % LEAF_CHUNK_ROWS];
    }
}

static status update(task *t, draws_keeper *keeper, const leaf_lists *lists, size_t trees,
                     const block *by_chunk) {
    uint64_t sources[LEAF_LISTS_MOST_CHUNKS] = {0};
    for (size_t i = 0; i < lists->chunk_count; i++) {
        sources[i] = by_chunk[i].id;
    }
    if (keeper->kept && memcmp(keeper->kept->sources, sources, sizeof sources) == 0) {
        return STATUS_OK;
    }
    draws_keeper_clear(keeper);
    size_t bytes = sizeof(listed_draws) + trees * leaf_lists_rows(lists);
    if (!leaf_lists_can_afford(bytes)) {
        return STATUS_OK;
    }
    if (!(keeper->kept = memory_allocate(bytes, 1))) {
        return fail_memory(t);
    }
    keeper->kept->holders = 1;
    keeper->bytes = bytes;
    memcpy(keeper->kept->sources, sources, sizeof sources);
    parallel_for(t, trees, order_tree, &(ordering){lists, by_chunk, keeper->kept->draws});
    return STATUS_OK;
}

status listed_draws_find(task *t, draws_keeper *keeper, const leaf_lists *lists, size_t trees,
                         const block *by_chunk, const uint8_t **out) {
    pthread_mutex_lock(&keeper->lock);
    status result = update(t, keeper, lists, trees, by_chunk);
    listed_draws *held = keeper->kept;
    if (held) {
        held->holders++;
    }
    pthread_mutex_unlock(&keeper->lock);
    *out = held ? held->draws : NULL;
    return held ? task_defer(t, release, held) : result;
}
