/* A snapshot's bitmaps of live slots and rows, made on demand, and the way from one to the other.
 */
#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/segment/snapshot_state.h"

/* The sealed part is marked already. */
static void mark_tail(uint64_t *words, size_t first, const stable_array *retired, tally counts) {
    bitmap_set_run(words, first, counts.total - first);
    for (size_t i = 0; i < counts.retired; i++) {
        bitmap_clear(words, *(const uint32_t *)stable_array_at(retired, i));
    }
}

status snapshot_live_slots(task *t, const snapshot *s, const uint64_t **out) {
    snapshot *own = (snapshot *)s;
    const generation *g = s->generation;
    pthread_mutex_lock(&own->lock);
    if (!s->live_slots) {
        own->live_slots = memory_allocate_zeroed(bitmap_words(s->counts.slots.total), sizeof **out);
        if (s->live_slots) {
            sealed_mark_slots(&g->sealed, s->live_slots);
            mark_tail(s->live_slots, g->first_slot, &g->retired, s->counts.slots);
        }
    }
    *out = s->live_slots;
    pthread_mutex_unlock(&own->lock);
    return *out ? STATUS_OK : fail_memory(t);
}

void snapshot_mark_rows(const snapshot *s, size_t field, uint64_t *rows) {
    const generation *g = s->generation;
    sealed_mark_rows(&g->sealed, field, rows);
    mark_tail(rows, g->fields[field].first_row, &g->fields[field].retired, s->vectors[field].rows);
}

status snapshot_live_rows(task *t, const snapshot *s, const vector_field *field, row_mask *out) {
    snapshot *own = (snapshot *)s;
    snapshot_vector *vector = &own->vectors[field->index];
    if (vector->rows.live == field->view->rows) {
        *out = vector->mask;
        return STATUS_OK;
    }
    pthread_mutex_lock(&own->lock);
    if (!vector->mask.bits) {
        uint64_t *rows = memory_allocate_zeroed(bitmap_words(vector->rows.total), sizeof *rows);
        if (rows) {
            snapshot_mark_rows(s, field->index, rows);
            vector->mask.bits = rows;
            vector->mask.id = compute_new_id();
        }
    }
    *out = vector->mask;
    pthread_mutex_unlock(&own->lock);
    return out->bits ? STATUS_OK : fail_memory(t);
}

/* The first row of 64 slots of a range, if the other 63 follow it; else NO_ROW. */
static uint32_t run_of_word(const snapshot *s, size_t field, size_t range, size_t word) {
    const generation *g = s->generation;
    const manifest *m = g->sealed.manifest;
    if (range == m->count) {
        bool is_whole = word < (snapshot_slot_count(s) - g->first_slot) / 64;
        return is_whole ? *(const uint32_t *)stable_array_at(&g->fields[field].runs, word) : NO_ROW;
    }
    row_link link = segment_run(m->entries[range]->segment, field, word);
    return sealed_follow_run(&g->sealed, field, range, link, 64);
}

void snapshot_rows_of_slots(const snapshot *s, const vector_field *field, const uint64_t *slots,
                            uint64_t *rows) {
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        slot_range range = snapshot_range(s, i);
        for (size_t word = 0; word < bitmap_words(range.count); word++) {
            uint64_t bits = slots[range.first / 64 + word];
            uint32_t first = bits ? run_of_word(s, field->index, i, word) : NO_ROW;
            if (first != NO_ROW) {
                rows[first / 64] |= bits << (first % 64);
                rows[(first + 63) / 64] |= bits >> ((64 - first % 64) % 64);
                continue;
            }
            for (; bits != 0; bits &= bits - 1) {
                size_t slot = range.first + word * 64 + (size_t)__builtin_ctzll(bits);
                uint32_t row = snapshot_row_of_slot(s, field, (uint32_t)slot);
                if (row != NO_ROW) {
                    bitmap_set(rows, row);
                }
            }
        }
    }
}
