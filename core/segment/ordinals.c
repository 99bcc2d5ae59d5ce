#include "core/segment/ordinals.h"

#include "core/base/bitmap.h"
#include "core/base/random.h"
#include "core/segment/snapshot_state.h"

uint64_t ordinals_end(const vector_field *field) {
    const snapshot *s = field->snapshot;
    const generation *g = s->generation;
    return g->sealed.manifest->next_ordinals[field->index] + s->vectors[field->index].rows.total -
           g->fields[field->index].first_row;
}

size_t ordinals_list(const vector_field *field, uint64_t *next, uint64_t end, size_t most,
                     uint32_t *rows, uint64_t *ordinals) {
    const sealed *segments = &field->snapshot->generation->sealed;
    const manifest *m = segments->manifest;
    const size_t *first_rows = segments->vectors[field->index].first_rows;
    size_t count = 0;
    end = min_size(end, ordinals_end(field));
    for (place at = sealed_row_from(segments, field->index, *next); at.entry < m->count;
         at = (place){at.entry + 1, 0}) {
        const uint64_t *live = m->entries[at.entry]->live_rows[field->index];
        size_t stored = m->entries[at.entry]->segment->vectors[field->index].rows;
        for (; (at.index = bitmap_next(live, stored, at.index)) < stored; at.index++) {
            uint64_t ordinal = sealed_ordinal(segments, field->index, at);
            if (count == most || ordinal >= end) {
                *next = max_size(*next, min_size(ordinal, end));
                return count;
            }
            rows[count] = (uint32_t)(first_rows[at.entry] + at.index);
            ordinals[count++] = ordinal;
        }
    }
    uint64_t first = m->next_ordinals[field->index];
    for (*next = max_size(*next, min_size(first, end)); *next < end && count < most; ++*next) {
        rows[count] = (uint32_t)(first_rows[m->count] + (*next - first));
        ordinals[count++] = *next;
    }
    return count;
}

size_t ordinals_count(const vector_field *field) {
    const sealed *segments = &field->snapshot->generation->sealed;
    return segments->vectors[field->index].live_rows + ordinals_end(field) -
           segments->manifest->next_ordinals[field->index];
}

uint64_t ordinals_numbering(const vector_field *field, uint64_t end) {
    const generation *g = field->snapshot->generation;
    const manifest *m = g->sealed.manifest;
    const sealed_vector *v = &g->sealed.vectors[field->index];
    uint64_t numbering = 0;
    for (size_t i = 0; i < m->count && (i == 0 || v->end_ordinals[i - 1] < end); i++) {
        numbering = mix_bits(mix_bits(numbering + m->entries[i]->segment->name) + v->first_rows[i]);
    }
    return end > m->next_ordinals[field->index] ? mix_bits(numbering + g->id) : numbering;
}

uint64_t ordinal_of_row(const vector_field *field, uint32_t row) {
    return generation_ordinal(field->snapshot->generation, field->index, row);
}

uint32_t live_row_of_ordinal(const vector_field *field, row_mask live, uint64_t ordinal) {
    uint32_t row = NO_ROW;
    uint64_t found = 0;
    if (ordinal < ordinals_end(field)) {
        ordinals_list(field, &(uint64_t){ordinal}, ordinal + 1, 1, &row, &found);
    }
    return row != NO_ROW && (!live.bits || bitmap_get(live.bits, row)) ? row : NO_ROW;
}
