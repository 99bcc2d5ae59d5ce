#include "core/collection/usage.h"

#include "core/compute/compute.h"
#include "core/index/index.h"
#include "core/segment/snapshot_state.h"

/* The snapshot, the generation and their caches. */
enum { FIXED_BYTES = 16 << 10 };

static void add_heap_bytes(const snapshot *s, const attachment_types types, collection_usage *out) {
    out->point_bytes = s->point_bytes;
    out->payload_bytes = s->counts.payload_bytes;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i)->held;
        out->vector_bytes += field->view->kind->host_bytes(field->view);
        for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
            const void *object = field->attachments[slot];
            out->attachment_bytes += object ? types[slot]->host_bytes(object) : 0;
        }
    }
}

size_t usage_heap_bytes(const snapshot *s, const attachment_types types) {
    collection_usage usage = {0};
    add_heap_bytes(s, types, &usage);
    return FIXED_BYTES + usage.vector_bytes + usage.point_bytes + usage.payload_bytes +
           usage.attachment_bytes;
}

bool usage_when_unloaded(const snapshot *s, collection_usage *out, buffer *indexes) {
    const generation *g = s->generation;
    *out = (collection_usage){.points = snapshot_point_count(s),
                              .segments = g->sealed.manifest->count,
                              .disk_bytes = g->sealed.bytes};
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i)->held;
        const vector_index *index = field->attachments[ATTACHMENT_INDEX];
        tally rows = s->vectors[field->index].rows;
        out->dead_rows += g->sealed.vectors[field->index].stored_rows + rows.total -
                          g->fields[field->index].first_row - rows.live;
        for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
            out->has_attachment[slot] |= field->attachments[slot] != NULL;
        }
        if (index) {
            const char *type = index_settings_of(index)->type;
            buffer_append(indexes, field->spec.name, strlen(field->spec.name) + 1);
            buffer_append(indexes, type, strlen(type) + 1);
            out->index_count++;
            out->disk_bytes += index_file_bytes(index);
        }
    }
    return !indexes->failed;
}

void usage_of_snapshot(const snapshot *s, const attachment_types types, collection_usage *out,
                       buffer *indexes) {
    const generation *g = s->generation;
    usage_when_unloaded(s, out, indexes);
    add_heap_bytes(s, types, out);
    out->mapped_bytes = out->disk_bytes;
    out->held_snapshots = g->layout->snapshots - 1;
    out->gpu_bytes = compute_resident_bytes(g->compute, g->layout->owner);
    out->damage = sealed_damage(&g->sealed);
    out->column_bytes = cache_bytes(snapshot_masks(s));
    for (size_t i = 0; i < snapshot_range_count(s); i++) {
        out->column_bytes += cache_bytes(snapshot_range(s, i).columns);
    }
}

status usage_list_indexes(task *t, span indexes, collection_usage *out) {
    const char *next = task_copy_text(t, indexes);
    TRY(next ? TASK_RESERVE(t, out->indexes, out->index_count) : STATUS_NO_MEMORY);
    for (size_t i = 0; i < out->index_count; i++) {
        const char *type = next + strlen(next) + 1;
        out->indexes[i] = (index_summary){next, type};
        next = type + strlen(type) + 1;
    }
    return STATUS_OK;
}
