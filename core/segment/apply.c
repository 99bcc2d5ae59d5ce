/* The only code that adds to a tail: for writes and restarts alike. Records may come from an
 * uploaded file, so nothing in them is trusted. */
#include "core/segment/apply.h"

#include "core/base/memory.h"
#include "core/payload/payload.h"

/* A slot, its share of the id map, and its change in the log. */
enum { SLOT_WEIGHT = 64 };

typedef struct {
    generation *g;
    uint64_t version;
    size_t
        *next_rows; /* for each vector, the first of the record's rows that no change has taken */
    uint32_t *old_rows; /* scratch, with one for each vector */
} application;

status fail_missing_point(task *t, point_id id) {
    char text[POINT_ID_TEXT_BYTES];
    return fail(t, STATUS_NOT_FOUND, "No point with id %s found", point_id_format(id, text));
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "the file is damaged: a record's changes are malformed");
}

/* Points `text` at a terminated copy that lasts as long as the generation. */
static status keep_text(task *t, generation *g, span *text) {
    if (text->size == 0) {
        return STATUS_OK;
    }
    payload_block *copy = memory_allocate(1, sizeof *copy + text->size + 1);
    if (!copy) {
        return fail_memory(t);
    }
    copy->older = g->counts.payloads;
    copy->text[text->size] = '\0';
    text->data = memcpy(copy->text, text->data, text->size);
    g->counts.payloads = copy;
    g->counts.payload_bytes += text->size;
    return STATUS_OK;
}

static status append_rows(task *t, const application *a, const record *r) {
    generation *g = a->g;
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        size_t count = r->cells[i].size / row_bytes(&g->layout->specs[i]);
        a->next_rows[i] = field->rows.total;
        if (count > 0) {
            TRY(stable_array_reserve(t, &field->owners,
                                     field->rows.total - field->first_row + count));
            TRY(field->table->kind->append(t, field->table, r->cells[i].data, count));
            field->rows.total += count;
            field->rows.live += count;
            g->counts.tail_bytes += vector_bytes(&g->layout->specs[i], r->cells[i].data, count);
        }
    }
    return STATUS_OK;
}

static status reserve_slot(task *t, generation *g) {
    size_t count = g->counts.slots.total - g->first_slot;
    if (g->counts.slots.total >= MOST_SLOTS) {
        return fail(t, STATUS_TOO_LARGE, "a collection holds at most %u points", MOST_SLOTS);
    }
    TRY(stable_array_reserve(t, &g->slots, count + 1));
    TRY(stable_array_reserve(t, &g->retired, g->counts.slots.retired + 2));
    for (generation_field *f = g->fields; f < g->fields + g->layout->count; f++) {
        TRY(stable_array_reserve(t, &f->retired, f->rows.retired + 1));
        TRY(stable_array_reserve(t, &f->runs, (count + 1) / 64));
    }
    if (!id_map_has_room(&g->ids, count + 1)) {
        id_map larger;
        TRY(id_map_build(t, &g->slots, count, count + 1, &larger));
        id_map smaller = g->ids;
        pthread_mutex_lock(&g->lock);
        g->ids = larger;
        pthread_mutex_unlock(&g->lock);
        id_map_free(&smaller);
    }
    return STATUS_OK;
}

status change_payload(task *t, const change *c, span before, span *out) {
    *out = c->payload;
    if (c->kind == CHANGE_DELETE) {
        *out = (span){0};
    } else if (c->kind == CHANGE_KEEP || (c->kind == CHANGE_MERGE && c->payload.size == 0)) {
        *out = before;
    } else if (c->kind == CHANGE_MERGE && before.size > 0) {
        TRY(payload_set(t, before, c->payload, NULL, out));
    }
    if (out->size >> PAYLOAD_SIZE_BITS) {
        return fail(t, STATUS_TOO_LARGE, "a payload may take at most 1 GiB; this takes %zu bytes",
                    out->size);
    }
    return STATUS_OK;
}

/* A payload that is kept stays where it is, even in a segment, which the generation holds. */
static status resolve_payload(task *t, generation *g, span before, change *c) {
    span given = c->payload;
    task_mark mark = task_take_mark(t);
    TRY(change_payload(t, c, before, &c->payload));
    if (c->payload.data != given.data && c->payload.data != before.data) {
        TRY(keep_text(t, g, &c->payload));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

/* Turns what a change says of one vector into a row's number, or NO_ROW. */
static bool resolve_row(const application *a, size_t field, uint32_t *row) {
    if (*row == ROW_ABSENT || *row == ROW_KEPT) {
        *row = *row == ROW_KEPT ? a->old_rows[field] : NO_ROW;
        return true;
    }
    bool is_next = *row == ROW_NEXT && a->next_rows[field] < a->g->fields[field].rows.total;
    *row = (uint32_t)a->next_rows[field]++;
    return is_next;
}

static void add_retired(stable_array *retired, tally *counts, uint32_t number) {
    *(uint32_t *)stable_array_at(retired, counts->retired++) = number;
    counts->live--;
}

static size_t bytes_of_row(const generation *g, size_t field, uint32_t row) {
    const vector_table *table = g->fields[field].table;
    const ragged_functions *ragged = table->kind->ragged;
    return row_bytes(&g->layout->specs[field]) + (ragged ? ragged->row_size(table, row) : 0);
}

static void retire(const application *a, uint32_t slot, span payload, const uint32_t *new_rows) {
    generation *g = a->g;
    add_retired(&g->retired, &g->counts.slots, slot);
    g->counts.retired_bytes += SLOT_WEIGHT + payload.size;
    for (size_t i = 0; i < g->layout->count; i++) {
        if (a->old_rows[i] != NO_ROW && a->old_rows[i] != new_rows[i]) {
            add_retired(&g->fields[i].retired, &g->fields[i].rows, a->old_rows[i]);
            g->counts.retired_bytes += bytes_of_row(g, i, a->old_rows[i]);
        }
    }
}

static void note_run(generation *g, size_t field, size_t word) {
    uint32_t first = slot_at(&g->slots, word * 64)->rows[field];
    for (size_t i = 1; i < 64 && first != NO_ROW; i++) {
        first = slot_at(&g->slots, word * 64 + i)->rows[field] == first + i ? first : NO_ROW;
    }
    *(uint32_t *)stable_array_at(&g->fields[field].runs, word) = first;
}

static void add_slot(generation *g, const change *c, uint32_t previous) {
    uint32_t number = (uint32_t)g->counts.slots.total++;
    uint32_t in_tail = number - (uint32_t)g->first_slot;
    point_slot *slot = tail_slot(g, number);
    *slot = (point_slot){.id_high = c->id.high,
                         .id_low = c->id.low,
                         .version = c->version,
                         .payload = c->payload.data,
                         .previous = previous,
                         .payload_size = (uint32_t)c->payload.size,
                         .is_uuid = c->id.is_uuid,
                         .is_deletion = c->kind == CHANGE_DELETE};
    pthread_mutex_lock(&g->lock);
    for (size_t i = 0; i < g->layout->count; i++) {
        slot->rows[i] = c->rows[i];
        if (c->rows[i] < g->fields[i].first_row) {
            g->counts.keeps_sealed_rows = true;
        } else if (c->rows[i] != NO_ROW) {
            atomic_store_explicit(tail_owner(g, i, c->rows[i]), number, memory_order_relaxed);
        }
    }
    id_map_put(&g->ids, &g->slots, c->id, in_tail);
    pthread_mutex_unlock(&g->lock);

    for (size_t i = 0; in_tail % 64 == 63 && i < g->layout->count; i++) {
        note_run(g, i, in_tail / 64);
    }
    g->counts.slots.live++;
    g->counts.tail_bytes += SLOT_WEIGHT + c->payload.size;
    if (c->kind == CHANGE_DELETE) {
        add_retired(&g->retired, &g->counts.slots, number);
    }
}

static status apply_change(task *t, const application *a, change *c) {
    generation *g = a->g;
    uint32_t in_tail = id_map_find(&g->ids, &g->slots, c->id);
    uint32_t previous =
        in_tail == NO_SLOT ? sealed_find(&g->sealed, c->id) : (uint32_t)g->first_slot + in_tail;
    bool exists =
        previous != NO_SLOT && (in_tail == NO_SLOT || !tail_slot(g, previous)->is_deletion);
    if (!exists && c->kind != CHANGE_PUT) {
        return c->kind == CHANGE_DELETE ? STATUS_OK : fail_missing_point(t, c->id);
    }
    span before = exists ? generation_point(g, previous).payload : (span){0};
    TRY(reserve_slot(t, g));
    TRY(resolve_payload(t, g, before, c));
    for (size_t i = 0; i < g->layout->count; i++) {
        a->old_rows[i] = exists ? generation_row(g, i, previous) : NO_ROW;
        c->rows[i] = c->kind == CHANGE_DELETE ? ROW_ABSENT : c->rows[i];
        if (!resolve_row(a, i, &c->rows[i])) {
            return fail_malformed(t);
        }
    }
    if (exists) {
        retire(a, previous, before, c->rows);
    }
    c->version = c->version ? c->version : a->version;
    add_slot(g, c, previous);
    return STATUS_OK;
}

static status apply_changes(task *t, const application *a, span changes, span payloads) {
    size_t field_count = a->g->layout->count;
    change next = {0};
    TRY(TASK_RESERVE(t, next.rows, field_count));
    while (changes.size > 0) {
        if (!record_next_change(&changes, &payloads, field_count, &next)) {
            return fail_malformed(t);
        }
        TRY(apply_change(t, a, &next));
    }
    for (size_t i = 0; i < field_count; i++) {
        TRY(a->next_rows[i] == a->g->fields[i].rows.total ? STATUS_OK : fail_malformed(t));
    }
    return STATUS_OK;
}

status apply_record(task *t, generation *g, const record *r) {
    application a = {.g = g, .version = r->version};
    span payloads = r->payloads;
    TRY(TASK_RESERVE(t, a.next_rows, g->layout->count));
    TRY(TASK_RESERVE(t, a.old_rows, g->layout->count));
    TRY(append_rows(t, &a, r));
    TRY(keep_text(t, g, &payloads));
    return apply_changes(t, &a, r->changes, payloads);
}
