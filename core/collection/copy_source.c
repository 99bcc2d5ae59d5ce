/* A snapshot's live rows, a step at a time. It may be a stranger's, so they are checked. */
#include "core/collection/copy.h"

enum { STEP_BYTES = 1 << 20, MOST_STEP_ROWS = 1024 };

typedef struct {
    const vector_field *field;
    row_mask live;
    size_t next_row, step;
    uint32_t *rows, *slots;
    char *cells;
    task own; /* holds the numbers of ragged rows, until the next step */
} vector_reader;

static status list_step(task *t, vector_reader *v, size_t *count) {
    const vector_field *field = v->field;
    size_t end = field->view->rows;
    for (; *count < v->step; v->next_row++) {
        v->next_row = mask_next(v->live, end, v->next_row);
        if (v->next_row == end) {
            break;
        }
        uint32_t row = v->rows[*count] = (uint32_t)v->next_row;
        uint32_t slot = v->slots[(*count)++] = snapshot_slot_of_row(field->snapshot, field, row);
        if (snapshot_row_of_slot(field->snapshot, field, slot) != row) {
            return fail(t, STATUS_DAMAGED, "the file is damaged: it has a row that no point names");
        }
    }
    return STATUS_OK;
}

static status read_rows(task *t, void *readers, size_t index, owned_rows *out) {
    vector_reader *v = (vector_reader *)readers + index;
    *out = (owned_rows){0, v->slots, v->cells};
    task_finish(&v->own);
    TRY(list_step(t, v, &out->count));
    status read = field_read_rows(&v->own, v->field, v->rows, out->count, v->cells);
    TRY(read == STATUS_OK ? read : fail(t, read, "%s", v->own.message));
    if (!vector_rows_are_sound(&v->field->spec, v->cells, out->count)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: a vector is not finite");
    }
    return STATUS_OK;
}

static void finish_reader(void *v) {
    task_finish(&((vector_reader *)v)->own);
}

status copy_source_of(task *t, const snapshot *s, database *db, uint64_t version,
                      copy_source *out) {
    size_t fields = snapshot_field_count(s);
    vector_reader *readers = NULL;
    TRY(TASK_NEW(t, readers, fields));
    for (size_t i = 0; i < fields; i++) {
        vector_reader *v = &readers[i];
        v->field = snapshot_field_at(s, i);
        size_t bytes = row_bytes(&v->field->spec);
        v->step = min_size(min_size(divide_up(STEP_BYTES / fields, bytes), MOST_STEP_ROWS),
                           v->field->view->rows);
        task_start(&v->own, t->runtime);
        TRY(task_defer(t, finish_reader, v));
        TRY(snapshot_live_rows(t, s, v->field, &v->live));
        TRY(TASK_RESERVE(t, v->rows, v->step));
        TRY(TASK_RESERVE(t, v->slots, v->step));
        TRY(TASK_RESERVE(t, v->cells, v->step * bytes));
    }
    *out = (copy_source){s, read_rows, readers, db, version};
    return STATUS_OK;
}
