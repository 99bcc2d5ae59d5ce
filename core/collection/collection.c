/* Reading a collection: its snapshot, its file and its gauges. */
#include "core/collection/collection_state.h"
#include "core/compute/compute.h"

const char *collection_name(const collection *c) {
    return c->name;
}

status collection_snapshot(task *t, collection *c, const snapshot **out) {
    pthread_mutex_lock(&c->lock);
    *out = c->current;
    snapshot_retain(*out);
    pthread_mutex_unlock(&c->lock);
    return snapshot_defer_release(t, *out);
}

status collection_open_reader(task *t, collection *c, database **out) {
    TRY(compaction_pin(t, c));
    turn_take(c);
    status result = turn_check(t, c);
    if (result == STATUS_OK) {
        result = database_open_reader(t, c->db, out);
    }
    turn_give_back(c);
    return result;
}

static void add_vector_usage(const collection *c, const snapshot_vector *vector,
                             collection_usage *out) {
    const vector_view *view = vector->field.view;
    out->dead_rows += vector->rows.total - vector->rows.live;
    out->vector_bytes += view->kind->host_bytes(view);
    out->gpu_bytes += compute_resident_bytes(c->runtime->compute, view->table_id);
    for (size_t slot = 0; slot < ATTACHMENT_COUNT; slot++) {
        const void *object = vector->field.attachments[slot];
        out->attachment_bytes += object ? c->options->attachments[slot]->host_bytes(object) : 0;
    }
}

status collection_read_usage(task *t, collection *c, collection_usage *out) {
    const snapshot *s = NULL;
    TRY(collection_snapshot(t, c, &s));
    *out = (collection_usage){.points = snapshot_point_count(s),
                              .held_snapshots = c->layout->snapshots - 1,
                              .importing_rows = c->importing_rows,
                              .point_bytes = s->point_bytes,
                              .payload_bytes = s->counts.payload_bytes,
                              .column_bytes = column_set_bytes(snapshot_columns(s)),
                              .disk_bytes = c->disk_bytes};
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        add_vector_usage(c, &s->vectors[i], out);
    }
    return STATUS_OK;
}
