/* Imports. A slice's rows take their place in the order when the slice is committed, but stay
 * hidden; its points appear, with those of every other slice, when the import is shown. */
#include <inttypes.h>

#include "core/base/bitmap.h"
#include "core/collection/collection_state.h"

struct import {
    collection *collection;
    import_mode mode;
    uint64_t number;
    slice_list slices; /* committed, and not yet shown */
    size_t rows, bytes;
    record_builder builder;
    uint32_t *scratch_rows;
};

typedef struct {
    record record;
    sealed_record sealed;
    hidden_slice *hidden;
} slice_job;

void forget_failed_imports(collection *c) {
    if (!c->has_failed_imports || c->running_imports > 0 || !c->db) {
        return;
    }
    task own;
    task_start(&own, c->runtime);
    c->has_failed_imports = collection_file_forget_unshown(&own, c->db) != STATUS_OK;
    task_finish(&own);
    database_trim(c->db);
}

static void stop_counting(import *running) {
    running->collection->importing_rows -= running->rows;
    running->collection->importing_bytes -= running->bytes;
    running->rows = running->bytes = 0;
    slice_list_free(&running->slices);
}

static void end_import(void *object) {
    import *running = object;
    collection *c = running->collection;
    turn_take(c);
    c->has_failed_imports |= running->slices.first != NULL;
    stop_counting(running);
    if (--c->running_imports == 0) {
        c->has_promised_ids = false;
    }
    if (c->db) {
        database_trim(c->db);
    }
    forget_failed_imports(c);
    turn_give_back(c);
}

status import_begin(task *t, collection *c, import_mode mode, import **out) {
    import *running = NULL;
    TRY(TASK_NEW(t, running, 1));
    TRY(TASK_RESERVE(t, running->scratch_rows, c->layout->count));
    TRY(record_builder_start(t, c->layout, &running->builder));
    TRY(compaction_pin(t, c));
    running->collection = c;
    running->mode = mode;
    turn_take(c);
    running->number = ++c->last_import;
    c->running_imports++;
    turn_give_back(c);
    *out = running;
    return task_defer(t, end_import, running);
}

static status find_highest_id(task *t, const snapshot *s, bool *found, uint64_t *highest) {
    *highest = s->counts.highest_id;
    *found = snapshot_find(s, point_id_of(*highest)) != NO_SLOT;
    if (*found) {
        return STATUS_OK;
    }
    const uint64_t *live = NULL;
    TRY(snapshot_live_slots(t, s, &live));
    for (uint32_t slot = 0; slot < snapshot_slot_count(s); slot++) {
        point_id id = snapshot_point(s, slot).id;
        if (bitmap_get(live, slot) && !id.is_uuid && (!*found || id.low > *highest)) {
            *found = true;
            *highest = id.low;
        }
    }
    return STATUS_OK;
}

static status promise_ids(task *t, collection *c, size_t count, uint64_t *first_id) {
    bool found = false;
    uint64_t highest = 0;
    TRY(find_highest_id(t, c->current, &found, &highest));
    if (c->has_promised_ids && (!found || c->highest_promised_id > highest)) {
        found = true;
        highest = c->highest_promised_id;
    }
    if (found && count > UINT64_MAX - highest) {
        return fail(t, STATUS_INVALID,
                    "%zu ids do not fit above the highest id, %" PRIu64 "; give first_id", count,
                    highest);
    }
    *first_id = found ? highest + 1 : 0;
    if (count > 0) {
        c->has_promised_ids = true;
        c->highest_promised_id = *first_id + count - 1;
    }
    return STATUS_OK;
}

status import_reserve_ids(task *t, import *running, size_t count, uint64_t *first_id) {
    turn_take(running->collection);
    status result = promise_ids(t, running->collection, count, first_id);
    turn_give_back(running->collection);
    return result;
}

static status stage_slice(task *t, write_job *job) {
    slice_job *slice = job->context;
    TRY(apply_slice(t, job->collection->generation, &slice->record, &slice->hidden));
    return writer_log(t, job, &slice->sealed);
}

static status commit_slice(task *t, import *running, size_t rows) {
    collection *c = running->collection;
    size_t bytes = record_builder_bytes(&running->builder);
    slice_job slice = {0};
    TRY(record_builder_take(t, &running->builder, RECORD_SLICE, &slice.record));
    slice.record.import = running->number;
    task_mark mark = task_take_mark(t);
    TRY(record_seal(t, c->layout, &slice.record, &slice.sealed));

    /* Counted first, so that the slice is never taken for waste. */
    c->importing_bytes += bytes;
    running->bytes += bytes;
    write_job job = {.stage = stage_slice, .context = &slice, .is_hidden = true};
    status result = writer_submit(t, c, &job);
    task_rewind(t, mark);
    if (result != STATUS_OK) {
        memory_free(slice.hidden);
        return result;
    }
    slice_list_add(&running->slices, slice.hidden);
    c->importing_rows += rows;
    running->rows += rows;
    return STATUS_OK;
}

/* Showing checks again; this spares a doomed import its remaining slices. */
static status check_points_exist(task *t, collection *c, const point_input *points, size_t count) {
    const snapshot *s = NULL;
    task_mark mark = task_take_mark(t);
    TRY(collection_snapshot(t, c, &s));
    for (size_t i = 0; i < count; i++) {
        if (snapshot_find(s, points[i].id) == NO_SLOT) {
            return fail_missing_point(t, points[i].id);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status import_add(task *t, import *running, const point_input *points, size_t count) {
    change_kind kind = running->mode == IMPORT_MERGE ? CHANGE_MERGE : CHANGE_PUT;
    if (kind == CHANGE_MERGE) {
        TRY(check_points_exist(t, running->collection, points, count));
    }
    for (size_t done = 0, end = 1; end <= count; end++) {
        record_add_point(&running->builder, &points[end - 1], kind, running->scratch_rows);
        if (end == count || record_builder_bytes(&running->builder) >= 2 * (size_t)RECORD_BYTES) {
            TRY(commit_slice(t, running, end - done));
            done = end;
        }
    }
    return STATUS_OK;
}

static status stage_show(task *t, write_job *job) {
    const import *running = job->context;
    sealed_record marker;
    TRY(apply_show(t, job->collection->generation, &running->slices, job->version));
    TRY(record_seal(t, job->collection->layout,
                    &(record){.kind = RECORD_SHOW, .import = running->number}, &marker));
    return writer_log(t, job, &marker);
}

status import_commit(task *t, import *running) {
    write_job job = {.stage = stage_show, .context = running};
    TRY(writer_submit(t, running->collection, &job));
    stop_counting(running);
    return STATUS_OK;
}
