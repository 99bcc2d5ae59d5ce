/* Which points a source may choose from. */
#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/query/operators.h"

static bool is_only_filtered(const query_context *run, const id_list *excluded) {
    return !run->allowed && (!excluded || excluded->count == 0);
}

status query_choices(task *t, const query_context *run, const filter *wanted,
                     const id_list *excluded, const uint64_t **slots, size_t *count) {
    const snapshot *s = run->snapshot;
    TRY(filter_slots(t, s, wanted, slots, count));
    if (is_only_filtered(run, excluded) || *count == 0) {
        return STATUS_OK;
    }
    size_t words = bitmap_words(snapshot_slot_count(s));
    uint64_t *left = NULL;
    TRY(TASK_RESERVE(t, left, words));
    for (size_t word = 0; word < words; word++) {
        left[word] = (*slots)[word] & (run->allowed ? run->allowed[word] : UINT64_MAX);
    }
    for (size_t i = 0; excluded && i < excluded->count; i++) {
        uint32_t slot = snapshot_find(s, excluded->ids[i]);
        if (slot != NO_SLOT) {
            bitmap_clear(left, slot);
        }
    }
    *slots = left;
    *count = bitmap_count(left, snapshot_slot_count(s));
    return STATUS_OK;
}

status query_choice_rows(task *t, const query_context *run, const vector_field *field,
                         const filter *wanted, const id_list *excluded, row_mask *out) {
    if (is_only_filtered(run, excluded)) {
        return filter_rows(t, run->snapshot, field, wanted, out);
    }
    const uint64_t *slots = NULL;
    size_t count = 0;
    uint64_t *rows = NULL;
    TRY(query_choices(t, run, wanted, excluded, &slots, &count));
    TRY(TASK_NEW(t, rows, bitmap_words(field->view->rows)));
    if (count > 0) {
        snapshot_rows_of_slots(run->snapshot, field, slots, rows);
    }
    *out = (row_mask){rows, .count = bitmap_count(rows, field->view->rows)};
    return compute_new_task_id(t, &out->id);
}
