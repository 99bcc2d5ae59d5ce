/* Slots by rising id. A generation keeps its slots sorted, except for a short tail of new ones,
 * which each page sorts for itself. */
#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/collection/snapshot_state.h"

enum { LONGEST_TAIL = 1024 };

/* Sorted slots, read from the front. */
typedef struct {
    const uint32_t *next;
    size_t left;
} run;

static point_id id_at(const generation *g, uint32_t slot) {
    return slot_id(slot_at(&g->slots, slot));
}

static int compare_slots(const void *a, const void *b, void *g) {
    return point_id_compare(id_at(g, *(const uint32_t *)a), id_at(g, *(const uint32_t *)b));
}

static status sort_tail(task *t, generation *g, size_t slot_count, run *out) {
    size_t first = min_size(g->order.count, slot_count);
    size_t count = slot_count - first;
    uint32_t *slots = NULL;
    TRY(TASK_RESERVE(t, slots, count));
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        slots[i] = (uint32_t)(first + i);
        is_sorted = is_sorted && (i == 0 || compare_slots(&slots[i - 1], &slots[i], g) <= 0);
    }
    if (!is_sorted) {
        qsort_r(slots, count, sizeof *slots, compare_slots, g);
    }
    *out = (run){slots, count};
    return STATUS_OK;
}

static uint32_t take_lower(generation *g, run *a, run *b) {
    run *lower = b->left == 0 || (a->left > 0 && compare_slots(a->next, b->next, g) <= 0) ? a : b;
    lower->left--;
    return *lower->next++;
}

static status absorb(task *t, generation *g, run *tail) {
    run head = {g->order.slots, g->order.count};
    size_t count = head.left + tail->left;
    uint32_t *merged = memory_allocate(count, sizeof *merged);
    if (!merged) {
        return fail_memory(t);
    }
    for (size_t i = 0; head.left > 0 || tail->left > 0; i++) {
        merged[i] = take_lower(g, &head, tail);
    }
    memory_free(g->order.slots);
    g->order.slots = merged;
    g->order.count = count;
    return STATUS_OK;
}

static void skip_below(const generation *g, run *r, point_id first) {
    for (size_t unknown = r->left; unknown > 0;) {
        size_t half = unknown / 2;
        if (point_id_compare(id_at(g, r->next[half]), first) < 0) {
            *r = (run){r->next + half + 1, r->left - half - 1};
            unknown -= half + 1;
        } else {
            unknown = half;
        }
    }
}

static status read_page(task *t, const snapshot *s, const id_range *range, uint32_t *slots,
                        size_t *count) {
    generation *g = s->generation;
    const uint64_t *live = NULL;
    run tail;
    TRY(snapshot_live_slots(t, s, &live));
    TRY(sort_tail(t, g, snapshot_slot_count(s), &tail));
    if (tail.left > LONGEST_TAIL) {
        TRY(absorb(t, g, &tail));
    }
    run head = {g->order.slots, g->order.count};
    if (range->first) {
        skip_below(g, &head, *range->first);
        skip_below(g, &tail, *range->first);
    }
    while (*count < range->limit && (head.left > 0 || tail.left > 0)) {
        uint32_t slot = take_lower(g, &head, &tail);
        if (slot < snapshot_slot_count(s) && bitmap_get(live, slot) &&
            (!range->allowed || bitmap_get(range->allowed, slot))) {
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
