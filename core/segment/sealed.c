#include "core/segment/sealed.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"

static const segment *segment_at(const sealed *s, size_t entry) {
    return s->manifest->entries[entry]->segment;
}

status sealed_start(task *t, manifest *m, sealed *out) {
    *out = (sealed){.manifest = m,
                    .first_slots = memory_allocate_zeroed(m->count + 1, sizeof(size_t)),
                    .vectors = memory_allocate_zeroed(m->layout->count, sizeof(sealed_vector))};
    if (!out->first_slots || !out->vectors) {
        return fail_memory(t);
    }
    for (size_t i = 0; i < m->count; i++) {
        const manifest_entry *e = m->entries[i];
        out->first_slots[i + 1] = out->first_slots[i] + round_up(e->segment->slot_count, 64);
        out->live_slots += bitmap_count(e->live_slots, e->segment->slot_count);
        out->bytes += entry_bytes(e);
        out->dead_bytes += min_size(e->dead_bytes, entry_bytes(e));
    }
    if (sealed_slot_count(out) > MOST_SLOTS) {
        return fail(t, STATUS_TOO_LARGE, "a collection holds at most %u points", MOST_SLOTS);
    }
    return STATUS_OK;
}

void sealed_finish(sealed *s) {
    for (size_t i = 0; s->vectors && i < s->manifest->layout->count; i++) {
        memory_free(s->vectors[i].first_rows);
        memory_free(s->vectors[i].end_ordinals);
    }
    memory_free(s->vectors);
    memory_free(s->first_slots);
    manifest_destroy(s->manifest);
}

static status list_parts(task *t, sealed *s, size_t field, vector_part **parts, size_t *count) {
    const manifest *m = s->manifest;
    sealed_vector *v = &s->vectors[field];
    uint64_t end = 0;
    bool is_in_order = m->next_ordinals[field] < LINK_BY_ORDINAL / 2;
    for (size_t i = 0; i < m->count; i++) {
        const segment_vector *stored = &segment_at(s, i)->vectors[field];
        uint64_t offset = m->entries[i]->ordinal_offsets[field];
        if (stored->rows > 0) {
            is_in_order &= offset < LINK_BY_ORDINAL / 2 && offset + stored->first_ordinal >= end;
            end = offset + stored->last_ordinal + 1;
            parts[(*count)++] = stored->part;
            v->stored_rows += stored->rows;
            v->live_rows += bitmap_count(m->entries[i]->live_rows[field], stored->rows);
        }
        v->end_ordinals[i] = end;
    }
    return is_in_order && end <= m->next_ordinals[field]
               ? STATUS_OK
               : fail(t, STATUS_DAMAGED, "the file is damaged: its segments are out of order");
}

status sealed_create_table(task *t, sealed *s, size_t field, vector_table **out) {
    const manifest *m = s->manifest;
    const vector_spec *spec = &m->layout->specs[field];
    sealed_vector *v = &s->vectors[field];
    v->first_rows = memory_allocate(m->count + 1, sizeof *v->first_rows);
    v->end_ordinals = memory_allocate(m->count, sizeof *v->end_ordinals);
    if (!v->first_rows || !v->end_ordinals) {
        return fail_memory(t);
    }
    vector_part **parts = NULL;
    size_t count = 0;
    TRY(TASK_RESERVE(t, parts, m->count));
    TRY(list_parts(t, s, field, parts, &count));
    TRY(vector_kind_of(spec)->create_over(t, spec, (sealed_rows){parts, count, m->layout->owner},
                                          out));
    v->first_rows[m->count] = (*out)->rows;
    for (size_t i = m->count; i-- > 0;) {
        const vector_part *part = segment_at(s, i)->vectors[field].part;
        v->first_rows[i] = part ? part->first_row : v->first_rows[i + 1];
    }
    return STATUS_OK;
}

/* In the last entry that starts at or before the number. */
static place place_among(const size_t *firsts, size_t count, size_t number) {
    size_t entry = 0;
    for (size_t left = count; left > 1; left -= left / 2) {
        entry += firsts[entry + left / 2] <= number ? left / 2 : 0;
    }
    return (place){entry, number - firsts[entry]};
}

place sealed_slot_place(const sealed *s, size_t slot) {
    return place_among(s->first_slots, s->manifest->count, slot);
}

place sealed_row_place(const sealed *s, size_t field, size_t row) {
    return place_among(s->vectors[field].first_rows, s->manifest->count, row);
}

uint32_t sealed_find(const sealed *s, point_id id) {
    for (size_t i = s->manifest->count; i-- > 0;) {
        const manifest_entry *e = s->manifest->entries[i];
        uint32_t slot = segment_find(e->segment, id);
        if (slot != NO_SLOT && bitmap_get(e->live_slots, slot)) {
            return (uint32_t)s->first_slots[i] + slot;
        }
    }
    return NO_SLOT;
}

point sealed_point(const sealed *s, size_t slot) {
    place at = sealed_slot_place(s, slot);
    const manifest_entry *e = s->manifest->entries[at.entry];
    return at.index < e->segment->slot_count ? entry_point(e, at.index)
                                             : (point){.payload = {"", 0}};
}

point_id sealed_point_id(const sealed *s, size_t slot) {
    place at = sealed_slot_place(s, slot);
    const segment *holder = segment_at(s, at.entry);
    return at.index < holder->slot_count ? segment_id(holder, at.index) : point_id_of(0);
}

uint64_t sealed_ordinal(const sealed *s, size_t field, place row) {
    return s->manifest->entries[row.entry]->ordinal_offsets[field] +
           segment_ordinal(segment_at(s, row.entry), field, row.index);
}

place sealed_row_from(const sealed *s, size_t field, uint64_t ordinal) {
    const uint64_t *ends = s->vectors[field].end_ordinals;
    place at = {0};
    for (size_t high = s->manifest->count; at.entry < high;) {
        size_t middle = (at.entry + high) / 2;
        if (ends[middle] <= ordinal) {
            at.entry = middle + 1;
        } else {
            high = middle;
        }
    }
    if (at.entry < s->manifest->count) {
        uint64_t offset = s->manifest->entries[at.entry]->ordinal_offsets[field];
        at.index =
            segment_row_from(segment_at(s, at.entry), field, ordinal - min_size(offset, ordinal));
    }
    return at;
}

uint32_t sealed_follow_run(const sealed *s, size_t field, size_t entry, row_link link,
                           size_t count) {
    if (link == NO_LINK) {
        return NO_ROW;
    }
    place row = {entry, link};
    if (link & LINK_BY_ORDINAL) {
        uint64_t ordinal = link & ~LINK_BY_ORDINAL;
        row = sealed_row_from(s, field, ordinal);
        place last = {row.entry, row.index + count - 1};
        /* A dead slot's row may have been merged away. Ordinals rise, so the last shows any gap. */
        if (row.entry == s->manifest->count ||
            last.index >= segment_at(s, row.entry)->vectors[field].rows ||
            sealed_ordinal(s, field, last) != ordinal + count - 1) {
            return NO_ROW;
        }
    }
    return (uint32_t)(s->vectors[field].first_rows[row.entry] + row.index);
}

uint32_t sealed_follow(const sealed *s, size_t field, size_t entry, row_link link) {
    return sealed_follow_run(s, field, entry, link, 1);
}

uint32_t sealed_row_of_slot(const sealed *s, size_t field, size_t slot) {
    place at = sealed_slot_place(s, slot);
    const segment *holder = segment_at(s, at.entry);
    return at.index < holder->slot_count
               ? sealed_follow(s, field, at.entry, segment_link(holder, field, at.index))
               : NO_ROW;
}

place sealed_home_of_row(const sealed *s, size_t field, size_t row) {
    place at = sealed_row_place(s, field, row);
    const segment *holder = segment_at(s, at.entry);
    return (place){at.entry, at.index < holder->vectors[field].rows
                                 ? segment_owner(holder, field, at.index)
                                 : 0};
}

void sealed_mark_slots(const sealed *s, uint64_t *slots) {
    for (size_t i = 0; i < s->manifest->count; i++) {
        memcpy(slots + s->first_slots[i] / 64, s->manifest->entries[i]->live_slots,
               bitmap_words(segment_at(s, i)->slot_count) * sizeof *slots);
    }
}

void sealed_mark_rows(const sealed *s, size_t field, uint64_t *rows) {
    for (size_t i = 0; i < s->manifest->count; i++) {
        memcpy(rows + s->vectors[field].first_rows[i] / 64,
               s->manifest->entries[i]->live_rows[field],
               bitmap_words(segment_at(s, i)->vectors[field].rows) * sizeof *rows);
    }
}

status sealed_neighbours(task *t, const sealed *s, size_t entry, const vector_part ***out) {
    const manifest *m = s->manifest;
    TRY(TASK_NEW(t, *out, m->layout->count));
    for (size_t field = 0; field < m->layout->count; field++) {
        for (size_t i = 0; i < m->count; i++) {
            const vector_part *part = segment_at(s, i)->vectors[field].part;
            (*out)[field] = part && (i < entry || !(*out)[field]) ? part : (*out)[field];
        }
    }
    return STATUS_OK;
}

const char *sealed_damage(const sealed *s) {
    const char *damage = NULL;
    for (size_t i = 0; i < s->manifest->count && !damage; i++) {
        damage = segment_damage(segment_at(s, i));
    }
    return damage;
}
