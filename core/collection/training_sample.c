#include "core/collection/training_sample.h"

#include "core/collection/copy.h"

enum { SAMPLE_ROWS = 1 << 16, ROWS_A_STEP = 256 };

size_t training_sample_rows(const vector_field *field) {
    return field->shards && field->held->live_rows < SAMPLE_ROWS / 2
               ? min_size(field->live_rows, SAMPLE_ROWS)
               : 0;
}

/* Evenly spread, in order. */
static status choose_rows(task *t, const vector_field *field, size_t count, uint32_t **out) {
    row_mask live;
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    TRY(TASK_RESERVE(t, *out, count));
    for (size_t row = 0, rank = 0, taken = 0; taken < count; row++, rank++) {
        row = mask_next(live, field->view->rows, row);
        if (rank == taken * live.count / count) {
            (*out)[taken++] = (uint32_t)row;
        }
    }
    return STATUS_OK;
}

static status fill(task *t, const vector_field *field, collection *draft) {
    size_t count = min_size(field->live_rows, SAMPLE_ROWS);
    size_t bytes = row_bytes(&field->spec);
    uint32_t *rows = NULL;
    char *cells = NULL;
    import *running = NULL;
    TRY(choose_rows(t, field, count, &rows));
    TRY(TASK_RESERVE(t, cells, ROWS_A_STEP * bytes));
    TRY(import_begin(t, draft, IMPORT_REPLACE, &running));
    for (size_t i = 0; i < count; i++) {
        const void *row = cells + i % ROWS_A_STEP * bytes;
        TRY(i % ROWS_A_STEP
                ? STATUS_OK
                : field_read_rows(t, field, rows + i, min_size(ROWS_A_STEP, count - i), cells));
        TRY(import_add_copy(t, running, &(point_input){point_id_of(i), .vectors = &row}, 0));
    }
    return import_commit(t, running);
}

static status gather(task *t, collection *c, const vector_field *field, const vector_field **out) {
    span layout_bytes;
    collection *draft = NULL;
    const snapshot *sample = NULL;
    TRY(layout_encode(t, &field->spec, 1, &layout_bytes));
    TRY(draft_create(t, c->host, c->name, layout_bytes, 0, &draft));
    TRY(fill(t, field, draft));
    TRY(collection_snapshot(t, draft, &sample));
    *out = snapshot_field_at(sample, 0);
    return STATUS_OK;
}

status training_sample_gather(task *t, collection *c, size_t field, const vector_field **out) {
    const runtime *own = t->runtime;
    const snapshot *whole = NULL;
    runtime local;
    TRY(collection_snapshot(t, c, &whole));
    t->runtime = runtime_for_local(own, &local);
    status result = gather(t, c, snapshot_field_at(whole, field), out);
    t->runtime = own;
    return result;
}
