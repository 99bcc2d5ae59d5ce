/* The only code that adds slots and rows: for writes, restarts and compaction alike. Records may
 * come from an uploaded file, so nothing in them is trusted. */
#include "core/collection/apply.h"

#include "core/payload/payload.h"

/* A merge must replay whatever the nesting limit has since been lowered to. */
enum { MERGE_NESTING = 512 };

typedef struct {
    generation *g;
    record_kind kind;
    uint64_t version;
    flip *unused; /* for each vector, the record's rows that no change has taken */
} application;

status fail_missing_point(task *t, point_id id) {
    char text[POINT_ID_TEXT_BYTES];
    return fail(t, STATUS_NOT_FOUND, "No point with id %s found", point_id_format(id, text));
}

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "the file is damaged: a record's changes are malformed");
}

/* Points `text` at a copy that lasts as long as the generation. */
static status keep_text(task *t, generation *g, span *text, size_t terminators) {
    if (text->size == 0) {
        return STATUS_OK;
    }
    char *copy = task_allocate(&g->payloads, text->size + terminators, 1);
    if (!copy) {
        return fail_memory(t);
    }
    memset(copy + text->size, 0, terminators);
    text->data = memcpy(copy, text->data, text->size);
    g->counts.payload_bytes += text->size + terminators;
    return STATUS_OK;
}

static status append_rows(task *t, generation *g, const record *r, flip *appended) {
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        size_t first = field->rows.total;
        size_t count = r->cells[i].size / row_bytes(&g->layout->specs[i]);
        appended[i] = (flip){(uint32_t)first, (uint32_t)count};
        if (count == 0) {
            continue;
        }
        TRY(stable_array_reserve(t, &field->owners, first + count));
        TRY(field->table->kind->append(t, field->table, r->cells[i].data, count));
        for (size_t row = first; row < first + count; row++) {
            atomic_init(generation_owner_at(g, i, row), NO_SLOT);
        }
        field->rows.total += count;
        field->rows.live += count;
        g->counts.unowned_rows += count;
    }
    return STATUS_OK;
}

static status reserve_row_flips(task *t, generation *g) {
    for (size_t i = 0; i < g->layout->count; i++) {
        TRY(stable_array_reserve(t, &g->fields[i].flips, g->fields[i].rows.flips + 1));
    }
    return STATUS_OK;
}

static status reserve_slot(task *t, generation *g) {
    size_t count = g->counts.slots.total;
    TRY(stable_array_reserve(t, &g->slots, count + 1));
    TRY(stable_array_reserve(t, &g->flips, g->counts.slots.flips + 2));
    TRY(reserve_row_flips(t, g));
    for (size_t i = 0; count % 64 == 63 && i < g->layout->count; i++) {
        TRY(stable_array_reserve(t, &g->fields[i].runs, count / 64 + 1));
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

static status merge_payload(task *t, generation *g, span old, span *fields) {
    const runtime *own = t->runtime;
    runtime lenient = *own;
    lenient.limits[LIMIT_NESTING] = max_size(own->limits[LIMIT_NESTING], MERGE_NESTING);
    task_mark mark = task_take_mark(t);
    t->runtime = &lenient;
    status result = payload_set(t, old, *fields, NULL, fields);
    t->runtime = own;
    TRY(result);
    TRY(keep_text(t, g, fields, 1));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status resolve_payload(task *t, generation *g, const point_slot *old, change *c) {
    span before = old ? (span){old->payload, old->payload_size} : (span){0};
    if (c->kind == CHANGE_DELETE) {
        c->payload = (span){0};
    } else if (c->kind == CHANGE_KEEP || (c->kind == CHANGE_MERGE && c->payload.size == 0)) {
        c->payload = before;
    } else if (c->kind == CHANGE_MERGE && before.size > 0) {
        TRY(merge_payload(t, g, before, &c->payload));
    }
    if (c->payload.size >> PAYLOAD_SIZE_BITS) {
        return fail(t, STATUS_TOO_LARGE, "a payload may take at most 1 GiB; this takes %zu bytes",
                    c->payload.size);
    }
    return STATUS_OK;
}

/* Turns what a change says of one vector into a row's number, or NO_ROW. */
static bool resolve_row(const application *a, size_t field, uint32_t old_row, uint32_t *row) {
    if (*row == ROW_ABSENT || *row == ROW_KEPT) {
        *row = *row == ROW_KEPT ? old_row : NO_ROW;
        return true;
    }
    if (*row == ROW_NEXT && a->unused[field].count > 0) {
        *row = a->unused[field].first++;
        a->unused[field].count--;
    } else if (a->kind != RECORD_BASE || *row >= a->g->fields[field].rows.total) {
        return false;
    }
    a->g->counts.unowned_rows--;
    return *generation_owner_at(a->g, field, *row) == NO_SLOT;
}

static void retire(generation *g, uint32_t number, const uint32_t *new_rows) {
    const point_slot *old = slot_at(&g->slots, number);
    liveness_retire(&g->flips, &g->counts.slots, number, 1);
    g->counts.live_payload_bytes -= old->payload_size;
    for (size_t i = 0; i < g->layout->count; i++) {
        if (old->rows[i] != NO_ROW && old->rows[i] != new_rows[i]) {
            liveness_retire(&g->fields[i].flips, &g->fields[i].rows, old->rows[i], 1);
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
    point_slot *slot = slot_at(&g->slots, number);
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
        if (c->rows[i] != NO_ROW) {
            atomic_store_explicit(generation_owner_at(g, i, c->rows[i]), number,
                                  memory_order_relaxed);
        }
    }
    id_map_put(&g->ids, &g->slots, c->id, number);
    pthread_mutex_unlock(&g->lock);

    for (size_t i = 0; number % 64 == 63 && i < g->layout->count; i++) {
        note_run(g, i, number / 64);
    }
    g->counts.slots.live++;
    g->counts.live_payload_bytes += c->payload.size;
    if (c->kind == CHANGE_DELETE) {
        liveness_retire(&g->flips, &g->counts.slots, number, 1);
    }
    if (!c->id.is_uuid && c->id.low > g->counts.highest_id) {
        g->counts.highest_id = c->id.low;
    }
}

static status apply_change(task *t, const application *a, change *c) {
    generation *g = a->g;
    uint32_t previous = id_map_find(&g->ids, &g->slots, c->id);
    const point_slot *old = previous == NO_SLOT ? NULL : slot_at(&g->slots, previous);
    old = old && old->is_deletion ? NULL : old;
    if (!old && c->kind != CHANGE_PUT) {
        return c->kind == CHANGE_DELETE ? STATUS_OK : fail_missing_point(t, c->id);
    }
    TRY(reserve_slot(t, g));
    TRY(resolve_payload(t, g, old, c));
    for (size_t i = 0; i < g->layout->count; i++) {
        c->rows[i] = c->kind == CHANGE_DELETE ? ROW_ABSENT : c->rows[i];
        if (!resolve_row(a, i, old ? old->rows[i] : NO_ROW, &c->rows[i])) {
            return fail_malformed(t);
        }
    }
    if (old) {
        retire(g, previous, c->rows);
    }
    c->version = c->version ? c->version : a->version;
    add_slot(g, c, previous);
    return STATUS_OK;
}

static status apply_changes(task *t, const application *a, span changes, span payloads) {
    size_t field_count = a->g->layout->count;
    change batch[ID_LOOKAHEAD];
    uint32_t *rows = NULL;
    TRY(TASK_RESERVE(t, rows, ID_LOOKAHEAD * field_count));
    while (changes.size > 0) {
        size_t count = 0;
        for (; count < ID_LOOKAHEAD && changes.size > 0; count++) {
            batch[count].rows = rows + count * field_count;
            if (!record_next_change(&changes, &payloads, field_count, &batch[count])) {
                return fail_malformed(t);
            }
            id_map_prefetch(&a->g->ids, batch[count].id);
        }
        for (size_t i = 0; i < count; i++) {
            TRY(apply_change(t, a, &batch[i]));
        }
    }
    return STATUS_OK;
}

status apply_record(task *t, generation *g, const record *r) {
    application a = {g, r->kind, r->version, NULL};
    span payloads = r->payloads;
    TRY(TASK_RESERVE(t, a.unused, g->layout->count));
    TRY(append_rows(t, g, r, a.unused));
    TRY(keep_text(t, g, &payloads, 0));
    return apply_changes(t, &a, r->changes, payloads);
}

static status hide(task *t, generation *g, const record *r, hidden_slice *slice) {
    TRY(append_rows(t, g, r, slice->rows));
    TRY(reserve_row_flips(t, g));
    for (size_t i = 0; i < g->layout->count; i++) {
        flip rows = slice->rows[i];
        liveness_retire(&g->fields[i].flips, &g->fields[i].rows, rows.first, rows.count);
        g->counts.unowned_rows -= rows.count;
    }
    return keep_text(t, g, &slice->payloads, 0);
}

status apply_slice(task *t, generation *g, const record *r, hidden_slice **out) {
    size_t header = sizeof(hidden_slice) + g->layout->count * sizeof(flip);
    hidden_slice *slice = memory_allocate(header + r->changes.size, 1);
    if (!slice) {
        return fail_memory(t);
    }
    char *changes = (char *)slice + header;
    *slice = (hidden_slice){.changes = {changes, r->changes.size}, .payloads = r->payloads};
    if (r->changes.size > 0) {
        memcpy(changes, r->changes.data, r->changes.size);
    }
    status result = hide(t, g, r, slice);
    if (result != STATUS_OK) {
        memory_free(slice);
        return result;
    }
    *out = slice;
    return STATUS_OK;
}

status apply_show(task *t, generation *g, const slice_list *slices, uint64_t version) {
    application a = {g, RECORD_SHOW, version, NULL};
    TRY(TASK_RESERVE(t, a.unused, g->layout->count));
    for (const hidden_slice *slice = slices->first; slice; slice = slice->next) {
        TRY(reserve_row_flips(t, g));
        for (size_t i = 0; i < g->layout->count; i++) {
            flip rows = a.unused[i] = slice->rows[i];
            liveness_revive(&g->fields[i].flips, &g->fields[i].rows, rows.first, rows.count);
            g->counts.unowned_rows += rows.count;
        }
        TRY(apply_changes(t, &a, slice->changes, slice->payloads));
    }
    return STATUS_OK;
}

void slice_list_add(slice_list *slices, hidden_slice *slice) {
    *(slices->last ? &slices->last->next : &slices->first) = slice;
    slices->last = slice;
}

void slice_list_free(slice_list *slices) {
    while (slices->first) {
        hidden_slice *next = slices->first->next;
        memory_free(slices->first);
        slices->first = next;
    }
    slices->last = NULL;
}
