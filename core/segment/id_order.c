/* A snapshot's slots by rising id. Segments store their order. The tail keeps its slots sorted,
 * except for a few new ones, which each page sorts for itself. */
#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/segment/id_cursor.h"
#include "core/segment/snapshot_state.h"

enum { MOST_UNSORTED = 1024 };

static int compare_slots(const void *a, const void *b, void *slots) {
    return point_id_compare(slot_id(slot_at(slots, *(const uint32_t *)a)),
                            slot_id(slot_at(slots, *(const uint32_t *)b)));
}

static id_run tail_run(const generation *g, const uint32_t *order, size_t count) {
    return (id_run){.tail = &g->slots, .order = order, .count = count, .first_slot = g->first_slot};
}

static status sort_newest(task *t, generation *g, size_t tail_slots, id_run *out) {
    size_t first = min_size(g->order.count, tail_slots);
    size_t count = tail_slots - first;
    uint32_t *slots = NULL;
    TRY(TASK_RESERVE(t, slots, count));
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        slots[i] = (uint32_t)(first + i);
        is_sorted =
            is_sorted && (i == 0 || compare_slots(&slots[i - 1], &slots[i], &g->slots) <= 0);
    }
    if (!is_sorted) {
        qsort_r(slots, count, sizeof *slots, compare_slots, &g->slots);
    }
    *out = tail_run(g, slots, count);
    return STATUS_OK;
}

/* Makes one of the tail's two runs. */
static status absorb(task *t, generation *g, id_run *runs) {
    size_t count = runs[0].count + runs[1].count;
    uint32_t *merged = memory_allocate(count, sizeof *merged);
    if (!merged) {
        return fail_memory(t);
    }
    id_cursor both = {runs, 2, .slot_count = SIZE_MAX};
    id_cursor_start(&both);
    for (size_t i = 0; i < count; i++, id_cursor_advance(&both)) {
        merged[i] = id_cursor_head(&both)->slot - (uint32_t)g->first_slot;
    }
    memory_free(g->order.slots);
    g->order.slots = merged;
    g->order.count = count;
    runs[0] = tail_run(g, merged, count);
    runs[1] = tail_run(g, NULL, 0);
    return STATUS_OK;
}

/* With the order's lock, which the runs need for as long as they are read. */
static status list_runs(task *t, const snapshot *s, id_cursor *out) {
    generation *g = s->generation;
    const manifest *m = g->sealed.manifest;
    *out = (id_cursor){.count = m->count + 2, .slot_count = snapshot_slot_count(s)};
    TRY(snapshot_live_slots(t, s, &out->wanted));
    TRY(TASK_RESERVE(t, out->runs, out->count));
    for (size_t i = 0; i < m->count; i++) {
        out->runs[i] = id_run_of(m->entries[i]->segment, g->sealed.first_slots[i]);
    }
    id_run *tail = out->runs + m->count;
    tail[0] = tail_run(g, g->order.slots, g->order.count);
    TRY(sort_newest(t, g, snapshot_slot_count(s) - g->first_slot, &tail[1]));
    return tail[1].count > MOST_UNSORTED ? absorb(t, g, tail) : STATUS_OK;
}

static status read_page(task *t, const snapshot *s, const id_range *range, uint32_t *slots,
                        size_t *count) {
    id_cursor ids;
    TRY(list_runs(t, s, &ids));
    const uint64_t *live = ids.wanted;
    ids.wanted = range->allowed ? range->allowed : live;
    for (size_t i = 0; range->first && i < ids.count; i++) {
        ids.runs[i].rank = id_run_rank_from(&ids.runs[i], *range->first);
    }
    size_t most = min_size(range->limit, snapshot_point_count(s));
    for (id_cursor_start(&ids); *count < most && id_cursor_head(&ids); id_cursor_advance(&ids)) {
        uint32_t slot = id_cursor_head(&ids)->slot;
        if (bitmap_get(live, slot)) {
            slots[(*count)++] = slot;
        }
    }
    return STATUS_OK;
}

status snapshot_slots_by_id(task *t, const snapshot *s, const id_range *range, uint32_t **slots,
                            size_t *count) {
    *count = 0;
    TRY(TASK_RESERVE(t, *slots, min_size(range->limit, snapshot_point_count(s))));
    pthread_mutex_lock(&s->generation->order.lock);
    status result = read_page(t, s, range, *slots, count);
    pthread_mutex_unlock(&s->generation->order.lock);
    return result;
}

static status find_highest(task *t, const snapshot *s, bool *found, uint64_t *highest) {
    id_cursor ids;
    TRY(list_runs(t, s, &ids));
    for (const id_run *run = ids.runs; run < ids.runs + ids.count; run++) {
        for (size_t rank = id_run_rank_from(run, (point_id){.is_uuid = true}); rank-- > 0;) {
            uint32_t slot = 0;
            uint64_t id = id_run_at(run, rank, &slot).low;
            if (slot < ids.slot_count && bitmap_get(ids.wanted, slot)) {
                *highest = *found && *highest > id ? *highest : id;
                *found = true;
                break;
            }
        }
    }
    return STATUS_OK;
}

status snapshot_highest_id(task *t, const snapshot *s, bool *found, uint64_t *highest) {
    *found = false;
    pthread_mutex_lock(&s->generation->order.lock);
    status result = find_highest(t, s, found, highest);
    pthread_mutex_unlock(&s->generation->order.lock);
    return result;
}
