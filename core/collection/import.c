/* Imports. A small one is a record in the log. A large one is written into hidden segments while
 * other writes go on. Either takes its place in the order when it is committed. */
#include <inttypes.h>

#include "core/collection/collection_state.h"
#include "core/collection/compaction.h"
#include "core/collection/import_segments.h"
#include "core/collection/logged_writes.h"
#include "core/collection/replica.h"
#include "core/collection/staging.h"
#include "core/segment/apply.h"
#include "core/segment/placement.h"

enum { SLICE_BYTES = 2 << 20 };

struct import {
    collection *collection;
    task own; /* holds the rest, since the caller rewinds its task between slices */
    import_mode mode;
    size_t rows, log_limit;
    record_builder builder;
    uint32_t *scratch_rows;
    size_t slices; /* none while it fits the log */
    import_segments *segments;
    uint64_t cluster_id; /* in a cluster, where the node that follows the log has the segments */
};

static void end_import(void *object) {
    import *running = object;
    collection *c = running->collection;
    task_finish(&running->own);
    c->importing_rows -= running->rows;
    pthread_mutex_lock(&c->writer.mutex);
    c->has_promised_ids &= --c->running_imports > 0;
    pthread_mutex_unlock(&c->writer.mutex);
}

static status prepare(task *t, import *running) {
    const snapshot *s = NULL;
    task_mark mark = task_take_mark(t);
    TRY(collection_local_snapshot(t, running->collection, &s));
    running->log_limit = min_size(tail_limit(s->generation), 4 * (size_t)RECORD_BYTES);
    task_rewind(t, mark);
    const layout *whole = running->collection->layout->whole;
    TRY(TASK_RESERVE(t, running->scratch_rows, whole->count));
    return record_builder_start(t, whole, &running->builder);
}

status import_begin(task *t, collection *c, import_mode mode, import **out) {
    import *running = NULL;
    TRY(TASK_NEW(t, running, 1));
    *running = (import){.collection = c, .mode = mode};
    task_start(&running->own, t->runtime);
    TRY(prepare(t, running));
    pthread_mutex_lock(&c->writer.mutex);
    c->running_imports++;
    pthread_mutex_unlock(&c->writer.mutex);
    *out = running;
    TRY(task_defer(t, end_import, running));
    const replicator *cluster = t->runtime->replicator;
    return cluster ? cluster->begin_import(t, c, mode == IMPORT_MERGE, &running->cluster_id)
                   : STATUS_OK;
}

typedef struct {
    collection *collection;
    size_t count;
    uint64_t first_id;
} id_promise;

status import_ids_above(task *t, const uint64_t *highest, size_t count, uint64_t *first_id) {
    *first_id = highest ? *highest + 1 : 0;
    return !highest || count <= UINT64_MAX - *highest
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "%zu ids do not fit above the highest id, %" PRIu64 "; give first_id", count,
                      *highest);
}

static status promise_ids(task *t, writer *w, void *context) {
    id_promise *promise = context;
    collection *c = promise->collection;
    bool found = false;
    uint64_t highest = 0;
    TRY(snapshot_highest_id(t, w->current, &found, &highest));
    pthread_mutex_lock(&w->mutex);
    if (c->has_promised_ids && (!found || c->highest_promised_id > highest)) {
        found = true;
        highest = c->highest_promised_id;
    }
    status result =
        import_ids_above(t, found ? &highest : NULL, promise->count, &promise->first_id);
    if (result == STATUS_OK && promise->count > 0) {
        c->has_promised_ids = true;
        c->highest_promised_id = promise->first_id + promise->count - 1;
    }
    pthread_mutex_unlock(&w->mutex);
    return result;
}

status import_reserve_ids(task *t, import *running, size_t count, uint64_t *first_id) {
    if (t->runtime->replicator) {
        return t->runtime->replicator->reserve_ids(t, running->collection, running->cluster_id,
                                                   count, first_id);
    }
    id_promise promise = {running->collection, count, 0};
    TRY(writer_run(t, &running->collection->writer, promise_ids, &promise));
    *first_id = promise.first_id;
    return STATUS_OK;
}

/* The snapshot is held for the parts that the new rows are coded like. */
static status start_segments(task *own, import *running) {
    const snapshot *beside = NULL;
    TRY(collection_local_snapshot(own, running->collection, &beside));
    return import_segments_create(own, beside, running->mode == IMPORT_MERGE, &running->segments);
}

static status store_slice(task *t, import *running, record r) {
    if (!running->segments) {
        status started = start_segments(&running->own, running);
        TRY(started == STATUS_OK ? started : fail(t, started, "%s", running->own.message));
    }
    TRY(record_for_shard(t, running->collection->layout, &r));
    return import_segments_add(t, running->segments, &r);
}

static status propose_slice(task *t, const import *running, record r) {
    packed_record packed = {.changes = r.changes, .payloads = r.payloads};
    buffer *slice = NULL;
    task_mark mark = task_take_mark(t);
    TRY(record_pack_cells(t, running->builder.layout, r.cells, &packed.cells));
    TRY(buffer_create(t, &slice));
    logged_writes_put(slice, &packed, true);
    TRY(buffer_status(t, slice));
    TRY(t->runtime->replicator->add_slice(t, running->cluster_id, running->slices,
                                          buffer_span(slice)));
    task_rewind(t, mark);
    return STATUS_OK;
}

static status write_slice(task *t, import *running) {
    record r;
    TRY(record_builder_take(t, &running->builder, &r));
    TRY(t->runtime->replicator ? propose_slice(t, running, r) : store_slice(t, running, r));
    running->slices++;
    return STATUS_OK;
}

status import_add_logged(task *t, import *running, span slice) {
    wire_reader in = {.rest = slice};
    packed_record packed = logged_writes_take(&in, &(bool){0});
    record r;
    TRY(wire_status(t, &in));
    TRY(logged_record_unpack(t, running->builder.layout, &packed, &r));
    return store_slice(t, running, r);
}

/* Showing checks again; this spares a doomed import its remaining slices. */
static status check_doom(task *t, const import *running, const point_input *points, size_t count) {
    const snapshot *s = NULL;
    task_mark mark = task_take_mark(t);
    TRY(collection_check_open(t, running->collection));
    TRY(collection_local_snapshot(t, running->collection, &s));
    for (size_t i = 0; running->mode == IMPORT_MERGE && i < count; i++) {
        if (snapshot_find(s, points[i].id) == NO_SLOT) {
            return fail_missing_point(t, points[i].id);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status import_add_copy(task *t, import *running, const point_input *p, uint64_t version) {
    change_kind kind = running->mode == IMPORT_MERGE ? CHANGE_MERGE : CHANGE_PUT;
    record_add_point(&running->builder, p, kind, version, running->scratch_rows);
    size_t limit = running->slices > 0 ? SLICE_BYTES : running->log_limit;
    return record_builder_bytes(&running->builder) < limit ? STATUS_OK : write_slice(t, running);
}

status import_add(task *t, import *running, const point_input *points, size_t count) {
    TRY(check_doom(t, running, points, count));
    for (size_t i = 0; i < count; i++) {
        TRY(import_add_copy(t, running, &points[i], 0));
    }
    running->collection->importing_rows += count;
    running->rows += count;
    return STATUS_OK;
}

static status stage_whole(task *t, write_job *job) {
    const record *r = job->context;
    return r->changes.size > 0 ? writer_apply(t, job, *r) : STATUS_OK;
}

static status commit_whole(task *t, import *running) {
    record r;
    TRY(record_builder_take(t, &running->builder, &r));
    return writer_submit(t, &running->collection->writer,
                         &(write_job){.stage = stage_whole, .context = &r});
}

typedef struct {
    import_segments *segments;
    log_head head;
} import_end;

/* Segments are in the order of their ordinals, so the tail is sealed first. */
static status show(task *t, writer *w, void *context) {
    const import_end *end = context;
    snapshot *next = NULL;
    TRY(writer_seal(t, w));
    w->contents->parts.head = end->head;
    status result = import_segments_show(t, end->segments, w->contents, &next);
    if (result == STATUS_OK) {
        writer_publish(w, next);
    }
    w->contents->parts.head = snapshot_head(w->current);
    return result;
}

status import_show_at(task *t, import *running, log_head head) {
    collection *c = running->collection;
    TRY(import_segments_finish(t, running->segments));
    TRY(writer_run(t, &c->writer, show, &(import_end){running->segments, head}));
    collection_warm(t, c);
    return STATUS_OK;
}

static status commit_slices(task *t, import *running) {
    const replicator *cluster = t->runtime->replicator;
    TRY(write_slice(t, running));
    return cluster
               ? cluster->show_import(t, running->cluster_id, running->collection, running->slices)
               : import_show_at(t, running, (log_head){0});
}

status import_commit(task *t, import *running) {
    collection *c = running->collection;
    collection_pace(t, c);
    TRY(running->slices > 0 ? commit_slices(t, running) : commit_whole(t, running));
    c->importing_rows -= running->rows;
    running->rows = 0;
    running->segments = NULL;
    task_finish(&running->own);
    collection_host_trim(c->host);
    return STATUS_OK;
}
