#include "core/filter/filter.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"
#include "core/filter/evaluate.h"
#include "core/segment/cache.h"

status filter_slots(task *t, const snapshot *s, const filter *f, const uint64_t **bits,
                    size_t *count) {
    TRY(snapshot_live_slots(t, s, bits));
    *count = snapshot_point_count(s);
    if (!f || *count == 0) {
        return STATUS_OK;
    }
    size_t words = bitmap_words(snapshot_slot_count(s));
    uint64_t *passing = NULL;
    TRY(TASK_RESERVE(t, passing, words));
    memcpy(passing, *bits, words * sizeof *passing);
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        slot_range range = snapshot_range(s, i);
        TRY(condition_narrow(t, &f->root, &(scope){s, range, .count = range.count},
                             passing + range.first / 64));
    }
    *bits = passing;
    *count = bitmap_count(passing, snapshot_slot_count(s));
    return STATUS_OK;
}

/* Turns those of the slots that lie in the range, and fail, into NO_SLOT. */
static status drop_failing(task *t, const snapshot *s, const filter *f, slot_range range,
                           uint32_t *slots, size_t count) {
    uint32_t *items = NULL;
    uint64_t *passing = NULL;
    scope few = {s, .range = range};
    TRY(TASK_RESERVE(t, items, count));
    TRY(TASK_NEW(t, passing, bitmap_words(count)));
    for (size_t i = 0; i < count; i++) {
        if (slots[i] - range.first < range.count) {
            items[few.count++] = slots[i] - (uint32_t)range.first;
        }
    }
    few.items = items;
    bitmap_set_run(passing, 0, few.count);
    TRY(condition_narrow(t, &f->root, &few, passing));
    for (size_t i = 0, item = 0; item < few.count; i++) {
        if (slots[i] - range.first < range.count && !bitmap_get(passing, item++)) {
            slots[i] = NO_SLOT;
        }
    }
    return STATUS_OK;
}

status filter_keep(task *t, const snapshot *s, const filter *f, uint32_t *slots, size_t *count) {
    if (!f) {
        return STATUS_OK;
    }
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        TRY(drop_failing(t, s, f, snapshot_range(s, i), slots, *count));
        task_rewind(t, mark);
    }
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        slots[kept] = slots[i];
        kept += slots[i] != NO_SLOT;
    }
    *count = kept;
    return STATUS_OK;
}

typedef struct {
    cache_entry entry;
    compute *compute; /* which may hold a copy of the bits */
    row_mask mask;
    uint64_t bits[];
} cached_mask;

static void destroy_mask(cache_entry *entry) {
    cached_mask *cached = (cached_mask *)entry;
    /* The GPU evicts the copy of a reclaimed mask in its own time. */
    if (cached->compute && !entry->is_reclaimed) {
        compute_forget_block(cached->compute, cached->mask.id);
    }
    memory_free(cached);
}

/* The caller owns the result. */
static status build_mask(task *t, const snapshot *s, const vector_field *field, const filter *f,
                         cache_entry **out) {
    const uint64_t *slots = NULL;
    size_t passing = 0;
    TRY(filter_slots(t, s, f, &slots, &passing));
    size_t rows = field->view->rows;
    size_t bytes = sizeof(cached_mask) + bitmap_words(rows) * sizeof(uint64_t);
    cached_mask *cached = memory_allocate_zeroed(1, bytes);
    if (!cached) {
        return fail_memory(t);
    }
    snapshot_rows_of_slots(s, field, slots, cached->bits);
    cached->entry = (cache_entry){.destroy = destroy_mask, .bytes = bytes};
    cached->compute = t->runtime->compute;
    cached->mask = (row_mask){cached->bits, bitmap_count(cached->bits, rows), compute_new_id()};
    *out = &cached->entry;
    return STATUS_OK;
}

status filter_rows(task *t, const snapshot *s, const vector_field *field, const filter *f,
                   row_mask *out) {
    if (!f || !f->root.first_child) {
        return snapshot_live_rows(t, s, field, out);
    }
    uint64_t parts[] = {f->fingerprint.low64, f->fingerprint.high64, snapshot_id(s), field->index};
    XXH128_hash_t name = XXH3_128bits(parts, sizeof parts);
    cache *masks = snapshot_masks(s);
    cache_entry *entry = NULL;
    TRY(cache_find(t, masks, name, &entry));
    if (!entry) {
        task_mark mark = task_take_mark(t);
        TRY(build_mask(t, s, field, f, &entry));
        task_rewind(t, mark);
        entry->name = name;
        TRY(cache_add(t, masks, &entry));
    }
    *out = ((cached_mask *)entry)->mask;
    return STATUS_OK;
}
