/* Making, reading and rolling back a generation. apply.c adds to it. */
#include "core/collection/generation.h"

#include "core/filter/filter.h"

/* A slot, its share of the id map, and its change on disk. */
enum { SLOT_WEIGHT = 64 };

static status start_fields(task *t, generation *g) {
    for (size_t i = 0; i < g->layout->count; i++) {
        const vector_spec *spec = &g->layout->specs[i];
        generation_field *field = &g->fields[i];
        field->owners.item_bytes = field->runs.item_bytes = sizeof(uint32_t);
        field->flips.item_bytes = sizeof(flip);
        vector_table *table = NULL;
        TRY(vector_kind_of(spec->distance)->create(t, spec, &table));
        field->table = table;
    }
    return column_set_create(t, &g->columns);
}

status generation_create(task *t, layout *l, generation **out) {
    generation *g = memory_allocate_zeroed(1, sizeof *g + l->count * sizeof *g->fields);
    if (!g) {
        return fail_memory(t);
    }
    g->references = 1;
    g->layout = layout_retain(l);
    g->compute = t->runtime->compute;
    pthread_mutex_init(&g->lock, NULL);
    pthread_mutex_init(&g->order.lock, NULL);
    g->slots.item_bytes = sizeof(point_slot) + l->count * sizeof(uint32_t);
    g->flips.item_bytes = sizeof(flip);
    task_start(&g->payloads, t->runtime);
    status result = start_fields(t, g);
    if (result != STATUS_OK) {
        generation_release(g);
        return result;
    }
    *out = g;
    return STATUS_OK;
}

generation *generation_retain(generation *g) {
    atomic_fetch_add(&g->references, 1);
    return g;
}

void generation_release(generation *g) {
    if (!g || atomic_fetch_sub(&g->references, 1) != 1) {
        return;
    }
    column_set_destroy(g->columns);
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        if (field->table) {
            field->table->kind->destroy(field->table);
        }
        stable_array_free(&field->owners);
        stable_array_free(&field->runs);
        stable_array_free(&field->flips);
    }
    task_finish(&g->payloads);
    stable_array_free(&g->slots);
    stable_array_free(&g->flips);
    id_map_free(&g->ids);
    memory_free(g->order.slots);
    pthread_mutex_destroy(&g->order.lock);
    pthread_mutex_destroy(&g->lock);
    layout_release(g->layout);
    memory_free(g);
}

static uint32_t step_back(const generation *g, uint32_t slot, size_t slot_count) {
    while (slot != NO_SLOT && slot >= slot_count) {
        slot = slot_at(&g->slots, slot)->previous;
    }
    return slot;
}

uint32_t generation_find(generation *g, size_t slot_count, point_id id) {
    pthread_mutex_lock(&g->lock);
    uint32_t slot = step_back(g, id_map_find(&g->ids, &g->slots, id), slot_count);
    pthread_mutex_unlock(&g->lock);
    return slot == NO_SLOT || slot_at(&g->slots, slot)->is_deletion ? NO_SLOT : slot;
}

uint32_t generation_owner(generation *g, size_t slot_count, size_t field, uint32_t row) {
    _Atomic uint32_t *owner = generation_owner_at(g, field, row);
    uint32_t slot = atomic_load_explicit(owner, memory_order_relaxed);
    if (slot >= slot_count) {
        pthread_mutex_lock(&g->lock);
        slot = step_back(g, atomic_load_explicit(owner, memory_order_relaxed), slot_count);
        pthread_mutex_unlock(&g->lock);
    }
    return slot;
}

void generation_weigh(const generation *g, size_t *live_bytes, size_t *dead_bytes) {
    const generation_counts *counts = &g->counts;
    *live_bytes = counts->slots.live * SLOT_WEIGHT + counts->live_payload_bytes;
    size_t all_bytes = counts->slots.total * SLOT_WEIGHT + counts->payload_bytes;
    for (size_t i = 0; i < g->layout->count; i++) {
        *live_bytes += g->fields[i].rows.live * row_bytes(&g->layout->specs[i]);
        all_bytes += g->fields[i].rows.total * row_bytes(&g->layout->specs[i]);
    }
    *dead_bytes = all_bytes - *live_bytes;
}

status generation_take_mark(task *t, const generation *g, generation_mark *out) {
    *out = (generation_mark){g->counts, task_take_mark(&g->payloads), NULL};
    TRY(TASK_RESERVE(t, out->rows, g->layout->count));
    for (size_t i = 0; i < g->layout->count; i++) {
        out->rows[i] = g->fields[i].rows;
    }
    return STATUS_OK;
}

static void unlink_slot(generation *g, uint32_t number) {
    const point_slot *slot = slot_at(&g->slots, number);
    const point_slot *before =
        slot->previous == NO_SLOT ? NULL : slot_at(&g->slots, slot->previous);
    pthread_mutex_lock(&g->lock);
    id_map_put(&g->ids, &g->slots, slot_id(slot), slot->previous);
    for (size_t i = 0; i < g->layout->count; i++) {
        if (slot->rows[i] != NO_ROW) {
            bool was_kept = before && before->rows[i] == slot->rows[i];
            *generation_owner_at(g, i, slot->rows[i]) = was_kept ? slot->previous : NO_SLOT;
        }
    }
    pthread_mutex_unlock(&g->lock);
}

void generation_roll_back(generation *g, const generation_mark *mark) {
    for (size_t number = g->counts.slots.total; number > mark->counts.slots.total; number--) {
        unlink_slot(g, (uint32_t)number - 1);
    }
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        field->rows = mark->rows[i];
        if (field->table->rows > field->rows.total) {
            field->table->kind->truncate(field->table, field->rows.total);
        }
    }
    g->counts = mark->counts;
    task_rewind(&g->payloads, mark->payloads);
    if (g->filtered_slots > g->counts.slots.total) {
        g->filtered_slots = g->counts.slots.total;
        column_set_truncate(g->columns, g->filtered_slots);
    }
}
