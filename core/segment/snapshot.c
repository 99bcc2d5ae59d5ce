/* Making and reading snapshots. Making one costs the same whatever the collection's size. */
#include "core/base/bitmap.h"
#include "core/collection/snapshot_state.h"
#include "core/compute/compute.h"

static status view_vector(task *t, generation *g, size_t index, shared *const *attachments,
                          snapshot_vector *out) {
    vector_table *table = g->fields[index].table;
    vector_view *view = NULL;
    TRY(table->kind->view(t, table, &view));
    out->field = (vector_field){.index = index, .spec = g->layout->specs[index], .view = view};
    out->rows = g->fields[index].rows;
    out->field.live_rows = out->mask.count = out->rows.live;
    for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
        out->attachments[slot] = shared_retain(attachments[slot]);
        out->field.attachments[slot] = shared_object(attachments[slot]);
    }
    return STATUS_OK;
}

static size_t point_bytes(const generation *g) {
    size_t bytes = stable_array_bytes(&g->slots) + stable_array_bytes(&g->flips) +
                   g->ids.capacity * sizeof *g->ids.buckets;
    for (size_t i = 0; i < g->layout->count; i++) {
        bytes += stable_array_bytes(&g->fields[i].owners) + stable_array_bytes(&g->fields[i].flips);
    }
    return bytes;
}

status snapshot_create(task *t, generation *g, const collection_parts *parts, snapshot **out) {
    snapshot *s = memory_allocate_zeroed(1, sizeof *s + g->layout->count * sizeof *s->vectors);
    if (!s) {
        return fail_memory(t);
    }
    s->references = 1;
    s->id = compute_new_id();
    s->generation = generation_retain(g);
    s->counts = g->counts;
    s->point_bytes = point_bytes(g);
    s->payload_schema = shared_retain(parts->payload_schema);
    pthread_mutex_init(&s->lock, NULL);
    atomic_fetch_add(&g->layout->snapshots, 1);
    for (size_t i = 0; i < g->layout->count; i++) {
        status result = view_vector(t, g, i, parts->attachments[i], &s->vectors[i]);
        if (result != STATUS_OK) {
            snapshot_release(s);
            return result;
        }
    }
    *out = s;
    return STATUS_OK;
}

/* Only the count of references and the bitmaps made on demand ever change. */
static snapshot *unconst(const snapshot *s) {
    return (snapshot *)s;
}

void snapshot_retain(const snapshot *s) {
    atomic_fetch_add(&unconst(s)->references, 1);
}

static void release_vector(const generation *g, const snapshot_vector *vector) {
    if (vector->mask.bits) {
        compute_forget_block(g->compute, vector->mask.id);
        memory_free((void *)vector->mask.bits);
    }
    for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
        shared_release(vector->attachments[slot]);
    }
    if (vector->field.view) {
        vector->field.view->kind->release((vector_view *)vector->field.view);
    }
}

void snapshot_release(const snapshot *s) {
    if (!s || atomic_fetch_sub(&unconst(s)->references, 1) != 1) {
        return;
    }
    generation *g = s->generation;
    for (size_t i = 0; i < g->layout->count; i++) {
        release_vector(g, &s->vectors[i]);
    }
    shared_release(s->payload_schema);
    memory_free(s->live_slots);
    pthread_mutex_destroy(&unconst(s)->lock);
    memory_free(unconst(s));
    atomic_fetch_sub(&g->layout->snapshots, 1);
    generation_release(g);
}

static void release_deferred(void *s) {
    snapshot_release(s);
}

status snapshot_defer_release(task *t, const snapshot *s) {
    return task_defer(t, release_deferred, unconst(s));
}

void snapshot_warm(task *t, const snapshot *s) {
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_view *view = s->vectors[i].field.view;
        view->kind->warm(t, view);
    }
}

size_t snapshot_field_count(const snapshot *s) {
    return s->generation->layout->count;
}

const vector_field *snapshot_field_at(const snapshot *s, size_t index) {
    return &s->vectors[index].field;
}

status snapshot_field(task *t, const snapshot *s, const char *name, const vector_field **out) {
    name = name ? name : "";
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        if (strcmp(s->vectors[i].field.spec.name, name) == 0) {
            *out = &s->vectors[i].field;
            return STATUS_OK;
        }
    }
    if (name[0]) {
        task_describe(t, "there is no vector named \"%.200s\"; the collection has", name);
    } else {
        task_describe(t, "a vector name is required; the collection has");
    }
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const char *known = s->vectors[i].field.spec.name;
        task_describe(t, known[0] ? "%s%s \"%s\"" : "%s%s an unnamed vector%s", t->message,
                      i ? "," : "", known);
    }
    return fail(t, STATUS_INVALID, "%s%s", t->message, snapshot_field_count(s) ? "" : " none");
}

size_t snapshot_point_count(const snapshot *s) {
    return s->counts.slots.live;
}

size_t snapshot_slot_count(const snapshot *s) {
    return s->counts.slots.total;
}

point snapshot_point(const snapshot *s, uint32_t slot) {
    const point_slot *stored = slot_at(&s->generation->slots, slot);
    span payload = {stored->payload_size ? stored->payload : "", stored->payload_size};
    return (point){slot_id(stored), stored->version, payload};
}

uint32_t snapshot_find(const snapshot *s, point_id id) {
    return generation_find(s->generation, snapshot_slot_count(s), id);
}

uint32_t snapshot_row_of_slot(const snapshot *s, const vector_field *field, uint32_t slot) {
    return slot_at(&s->generation->slots, slot)->rows[field->index];
}

uint32_t snapshot_slot_of_row(const snapshot *s, const vector_field *field, uint32_t row) {
    return generation_owner(s->generation, snapshot_slot_count(s), field->index, row);
}

void snapshot_rows_of_slots(const snapshot *s, const vector_field *field, const uint64_t *slots,
                            uint64_t *rows) {
    const stable_array *runs = &s->generation->fields[field->index].runs;
    size_t total = snapshot_slot_count(s);
    for (size_t word = 0; word < bitmap_words(total); word++) {
        uint64_t bits = slots[word];
        uint32_t first =
            bits && word < total / 64 ? *(uint32_t *)stable_array_at(runs, word) : NO_ROW;
        if (first != NO_ROW) {
            rows[first / 64] |= bits << (first % 64);
            rows[(first + 63) / 64] |= bits >> ((64 - first % 64) % 64);
            continue;
        }
        for (; bits != 0; bits &= bits - 1) {
            uint32_t row = snapshot_row_of_slot(s, field, word * 64 + __builtin_ctzll(bits));
            if (row != NO_ROW) {
                bitmap_set(rows, row);
            }
        }
    }
}

status snapshot_live_slots(task *t, const snapshot *s, const uint64_t **out) {
    pthread_mutex_lock(&unconst(s)->lock);
    if (!s->live_slots) {
        unconst(s)->live_slots = liveness_bitmap(&s->generation->flips, s->counts.slots);
    }
    *out = s->live_slots;
    pthread_mutex_unlock(&unconst(s)->lock);
    return *out ? STATUS_OK : fail_memory(t);
}

status snapshot_live_rows(task *t, const snapshot *s, const vector_field *field, row_mask *out) {
    snapshot_vector *vector = &unconst(s)->vectors[field->index];
    if (vector->rows.live == vector->rows.total) {
        *out = vector->mask;
        return STATUS_OK;
    }
    pthread_mutex_lock(&unconst(s)->lock);
    if (!vector->mask.bits) {
        const stable_array *flips = &s->generation->fields[field->index].flips;
        vector->mask.bits = liveness_bitmap(flips, vector->rows);
        vector->mask.id = compute_new_id();
    }
    *out = vector->mask;
    pthread_mutex_unlock(&unconst(s)->lock);
    return out->bits ? STATUS_OK : fail_memory(t);
}

struct column_set *snapshot_columns(const snapshot *s) {
    return s->generation->columns;
}

uint64_t snapshot_id(const snapshot *s) {
    return s->id;
}

span snapshot_payload_schema(const snapshot *s) {
    return span_of(s->payload_schema ? shared_object(s->payload_schema) : "{}");
}
