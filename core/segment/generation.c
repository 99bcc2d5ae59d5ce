/* Making, reading and rolling back a generation. apply.c adds to it. */
#include "core/segment/generation.h"

#include "core/base/bitmap.h"
#include "core/base/memory.h"
#include "core/compute/compute.h"

enum { MOST_MASKS = 32 };

static status start(task *t, generation *g, manifest *m) {
    TRY(sealed_start(t, m, &g->sealed));
    g->first_slot = sealed_slot_count(&g->sealed);
    g->counts.slots = (tally){g->first_slot, g->sealed.live_slots, 0};
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        field->owners.item_bytes = field->runs.item_bytes = sizeof(uint32_t);
        field->retired.item_bytes = sizeof(uint32_t);
        TRY(sealed_create_table(t, &g->sealed, i, &field->table));
        field->first_row = field->table->rows;
        field->rows = (tally){field->first_row, g->sealed.vectors[i].live_rows, 0};
    }
    return STATUS_OK;
}

status generation_create(task *t, manifest *m, generation **out) {
    layout *l = m->layout;
    generation *g = memory_allocate_zeroed(1, sizeof *g + l->count * sizeof *g->fields);
    if (!g) {
        manifest_destroy(m);
        return fail_memory(t);
    }
    g->references = 1;
    g->id = compute_new_id();
    g->layout = l;
    g->compute = t->runtime->compute;
    pthread_mutex_init(&g->lock, NULL);
    pthread_mutex_init(&g->order.lock, NULL);
    g->slots.item_bytes = sizeof(point_slot) + l->count * sizeof(uint32_t);
    g->retired.item_bytes = sizeof(uint32_t);
    cache_start(&g->columns, CACHE_MOST_ENTRIES);
    cache_start(&g->masks, MOST_MASKS);
    task_mark mark = task_take_mark(t);
    status result = start(t, g, m);
    task_rewind(t, mark);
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

static void free_payloads_after(generation *g, const payload_block *kept) {
    while (g->counts.payloads != kept) {
        payload_block *newest = g->counts.payloads;
        g->counts.payloads = newest->older;
        memory_free(newest);
    }
}

void generation_release(generation *g) {
    if (!g || atomic_fetch_sub(&g->references, 1) != 1) {
        return;
    }
    cache_finish(&g->columns);
    cache_finish(&g->masks);
    for (size_t i = 0; i < g->layout->count; i++) {
        generation_field *field = &g->fields[i];
        if (field->table) {
            field->table->kind->destroy(field->table);
        }
        stable_array_free(&field->owners);
        stable_array_free(&field->runs);
        stable_array_free(&field->retired);
    }
    free_payloads_after(g, NULL);
    stable_array_free(&g->slots);
    stable_array_free(&g->retired);
    id_map_free(&g->ids);
    memory_free(g->order.slots);
    pthread_mutex_destroy(&g->order.lock);
    pthread_mutex_destroy(&g->lock);
    sealed_finish(&g->sealed);
    memory_free(g);
}

static uint32_t step_back(const generation *g, uint32_t slot, size_t slot_count) {
    while (slot != NO_SLOT && slot >= slot_count) {
        slot = tail_slot(g, slot)->previous;
    }
    return slot;
}

/* Whatever retires a sealed slot puts one with the same id in the tail. */
uint32_t generation_find(generation *g, const generation_counts *counts, point_id id) {
    uint32_t newest = NO_SLOT;
    uint32_t slot = NO_SLOT;
    if (counts->slots.total > g->first_slot) {
        pthread_mutex_lock(&g->lock);
        newest = id_map_find(&g->ids, &g->slots, id);
        if (newest != NO_SLOT) {
            slot = step_back(g, (uint32_t)g->first_slot + newest, counts->slots.total);
        }
        pthread_mutex_unlock(&g->lock);
    }
    if (newest == NO_SLOT) {
        return sealed_find(&g->sealed, id);
    }
    return slot != NO_SLOT && slot >= g->first_slot && tail_slot(g, slot)->is_deletion ? NO_SLOT
                                                                                       : slot;
}

static uint32_t sealed_owner(generation *g, const generation_counts *counts, size_t field,
                             uint32_t row) {
    place home = sealed_home_of_row(&g->sealed, field, row);
    const manifest_entry *e = g->sealed.manifest->entries[home.entry];
    uint32_t slot = (uint32_t)(g->sealed.first_slots[home.entry] + home.index);
    if (!counts->keeps_sealed_rows && bitmap_get(e->live_slots, home.index)) {
        return slot;
    }
    uint32_t edited = generation_find(g, counts, segment_id(e->segment, home.index));
    if (edited == NO_SLOT) {
        mapped_file_report(e->segment->file, "it has a row that no point names");
    }
    return edited == NO_SLOT ? slot : edited;
}

uint32_t generation_owner(generation *g, const generation_counts *counts, size_t field,
                          uint32_t row) {
    if (row < g->fields[field].first_row) {
        return sealed_owner(g, counts, field, row);
    }
    _Atomic uint32_t *owner = tail_owner(g, field, row);
    uint32_t slot = atomic_load_explicit(owner, memory_order_relaxed);
    if (slot >= counts->slots.total) {
        pthread_mutex_lock(&g->lock);
        slot = step_back(g, atomic_load_explicit(owner, memory_order_relaxed), counts->slots.total);
        pthread_mutex_unlock(&g->lock);
    }
    return slot;
}

point generation_point(const generation *g, uint32_t slot) {
    if (slot < g->first_slot) {
        return sealed_point(&g->sealed, slot);
    }
    const point_slot *stored = tail_slot(g, slot);
    span payload = {stored->payload_size ? stored->payload : "", stored->payload_size};
    return (point){slot_id(stored), stored->version, payload};
}

point_id generation_point_id(const generation *g, uint32_t slot) {
    return slot < g->first_slot ? sealed_point_id(&g->sealed, slot) : slot_id(tail_slot(g, slot));
}

uint32_t generation_row(const generation *g, size_t field, uint32_t slot) {
    return slot < g->first_slot ? sealed_row_of_slot(&g->sealed, field, slot)
                                : tail_slot(g, slot)->rows[field];
}

uint64_t generation_ordinal(const generation *g, size_t field, uint32_t row) {
    size_t first = g->fields[field].first_row;
    return row < first ? sealed_ordinal(&g->sealed, field, sealed_row_place(&g->sealed, field, row))
                       : g->sealed.manifest->next_ordinals[field] + (row - first);
}

status generation_take_mark(task *t, const generation *g, generation_mark *out) {
    *out = (generation_mark){g->counts, NULL};
    TRY(TASK_RESERVE(t, out->rows, g->layout->count));
    for (size_t i = 0; i < g->layout->count; i++) {
        out->rows[i] = g->fields[i].rows;
    }
    return STATUS_OK;
}

static void unlink_slot(generation *g, uint32_t number) {
    const point_slot *slot = tail_slot(g, number);
    bool follows_tail = slot->previous != NO_SLOT && slot->previous >= g->first_slot;
    pthread_mutex_lock(&g->lock);
    id_map_put(&g->ids, &g->slots, slot_id(slot),
               follows_tail ? slot->previous - (uint32_t)g->first_slot : NO_SLOT);
    for (size_t i = 0; i < g->layout->count; i++) {
        if (slot->rows[i] != NO_ROW && slot->rows[i] >= g->fields[i].first_row) {
            bool was_kept = follows_tail && tail_slot(g, slot->previous)->rows[i] == slot->rows[i];
            *tail_owner(g, i, slot->rows[i]) = was_kept ? slot->previous : NO_SLOT;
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
    free_payloads_after(g, mark->counts.payloads);
    g->counts = mark->counts;
    if (g->filtered_slots > g->counts.slots.total) {
        g->filtered_slots = g->counts.slots.total;
        cache_clear(&g->columns);
    }
}
