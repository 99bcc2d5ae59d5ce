/* Making and reading snapshots. Making one costs the same whatever the collection's size. */
#include "core/compute/compute.h"
#include "core/segment/snapshot_state.h"

static status view_vector(task *t, snapshot *s, size_t index, const collection_parts *parts) {
    const generation *g = s->generation;
    const layout *whole = g->layout->whole;
    size_t named = index % whole->count;
    shared *const *attachments = parts->attachments[named];
    snapshot_vector *out = &s->vectors[index];
    vector_table *table = g->fields[index].table;
    vector_view *view = NULL;
    TRY(table->kind->view(t, table, &view));
    out->field = (vector_field){s, index, .spec = whole->specs[named], .view = view};
    out->field.held = &s->vectors[g->layout->count - whole->count + named].field;
    out->field.shards = out->field.held == &out->field ? NULL : parts->shards;
    out->rows = g->fields[index].rows;
    out->field.live_rows = out->mask.count = out->rows.live;
    for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
        out->attachments[slot] = shared_retain(attachments[slot]);
        out->field.attachments[slot] = shared_object(attachments[slot]);
    }
    return STATUS_OK;
}

static size_t point_bytes(const generation *g) {
    size_t bytes = stable_array_bytes(&g->slots) + stable_array_bytes(&g->retired) +
                   g->ids.capacity * sizeof *g->ids.buckets + g->first_slot / 8;
    for (size_t i = 0; i < g->layout->count; i++) {
        bytes += g->fields[i].first_row / 8 + stable_array_bytes(&g->fields[i].owners) +
                 stable_array_bytes(&g->fields[i].retired);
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
    s->folder = parts->folder;
    s->head = parts->head;
    s->name = shared_retain(parts->name);
    s->directory = shared_retain(parts->directory);
    s->payload_schema = shared_retain(parts->payload_schema);
    s->settings = shared_retain(parts->settings);
    pthread_mutex_init(&s->lock, NULL);
    atomic_fetch_add(&g->layout->snapshots, 1);
    for (size_t i = 0; i < g->layout->count; i++) {
        status result = view_vector(t, s, i, parts);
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
    shared_release(s->name);
    shared_release(s->directory);
    shared_release(s->payload_schema);
    shared_release(s->settings);
    memory_free(s->live_slots);
    pthread_mutex_destroy(&unconst(s)->lock);
    memory_free(unconst(s));
    atomic_fetch_sub(&g->layout->snapshots, 1);
    generation_release(g);
}

static void release_deferred(void *s) {
    snapshot_release(s);
}

static const char *find_damage(const void *s) {
    return sealed_damage(&((const snapshot *)s)->generation->sealed);
}

status snapshot_defer_release(task *t, const snapshot *s) {
    TRY(task_defer(t, release_deferred, unconst(s)));
    return task_watch(t, find_damage, s);
}

status snapshot_check(task *t, const snapshot *s) {
    const char *damage = find_damage(s);
    return damage ? fail(t, STATUS_DAMAGED, "a file is damaged: %s", damage) : STATUS_OK;
}

void snapshot_warm(task *t, const snapshot *s) {
    compute_health health;
    compute_read_health(s->generation->compute, &health);
    for (size_t i = 0; health.on_gpu && i < snapshot_field_count(s); i++) {
        const vector_view *view = s->vectors[i].field.held->view;
        view->kind->warm(t, view);
    }
}

size_t snapshot_field_count(const snapshot *s) {
    return s->generation->layout->whole->count;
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
    /* Qdrant's words come first, since applications look for those. */
    if (name[0]) {
        task_describe(t,
                      "Not existing vector name error: there is no vector named \"%.200s\"; the "
                      "collection has",
                      name);
    } else {
        task_describe(
            t, "Not existing vector name error: a vector name is required; the collection has");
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
    return generation_point(s->generation, slot);
}

point_id snapshot_point_id(const snapshot *s, uint32_t slot) {
    return generation_point_id(s->generation, slot);
}

uint32_t snapshot_find(const snapshot *s, point_id id) {
    return generation_find(s->generation, &s->counts, id);
}

uint32_t snapshot_row_of_slot(const snapshot *s, const vector_field *field, uint32_t slot) {
    return generation_row(s->generation, field->index, slot);
}

uint32_t snapshot_slot_of_row(const snapshot *s, const vector_field *field, uint32_t row) {
    return generation_owner(s->generation, &s->counts, field->index, row);
}

size_t snapshot_range_count(const snapshot *s) {
    return s->generation->sealed.manifest->count + 1;
}

slot_range snapshot_range(const snapshot *s, size_t index) {
    generation *g = s->generation;
    const manifest *m = g->sealed.manifest;
    if (index == m->count) {
        return (slot_range){index, g->first_slot, snapshot_slot_count(s) - g->first_slot,
                            &g->columns};
    }
    segment *holder = m->entries[index]->segment;
    return (slot_range){index, g->sealed.first_slots[index], holder->slot_count, &holder->columns};
}

uint32_t snapshot_find_in(const snapshot *s, slot_range range, point_id id) {
    const manifest *m = s->generation->sealed.manifest;
    if (range.index == m->count) {
        uint32_t slot = snapshot_find(s, id);
        return slot >= range.first ? slot : NO_SLOT;
    }
    uint32_t slot = segment_find(m->entries[range.index]->segment, id);
    return slot == NO_SLOT ? NO_SLOT : (uint32_t)range.first + slot;
}

struct cache *snapshot_masks(const snapshot *s) {
    return &s->generation->masks;
}

uint64_t snapshot_generation(const snapshot *s) {
    return s->generation->id;
}

collection_home snapshot_home(const snapshot *s) {
    return (collection_home){s->folder, shared_object(s->directory),
                             s->generation->sealed.manifest->identity};
}

uint64_t snapshot_id(const snapshot *s) {
    return s->id;
}

log_head snapshot_head(const snapshot *s) {
    return s->head;
}

const char *snapshot_collection_name(const snapshot *s) {
    return shared_object(s->name);
}

span snapshot_payload_schema(const snapshot *s) {
    return span_of(s->payload_schema ? shared_object(s->payload_schema) : "{}");
}

span snapshot_settings(const snapshot *s) {
    return span_of(s->settings ? shared_object(s->settings) : "{}");
}
