/* A .npy matrix as points: one vector a row. */
#include "server/formats/import/reader.h"
#include "server/formats/npy.h"

typedef struct {
    const import_plan *plan;
    npy_matrix array;
    size_t next_row;
} npy_reader;

static status open_npy(task *t, const import_plan *plan, void **state, size_t *most_rows) {
    npy_reader *reader = NULL;
    TRY(TASK_NEW(t, reader, 1));
    reader->plan = plan;
    TRY(npy_open(t, &plan->source, plan->chosen->size, &reader->array));
    *state = reader;
    *most_rows = reader->array.rows;
    return STATUS_OK;
}

static status read_npy(task *t, void *state, import_slice *slice) {
    npy_reader *reader = state;
    const import_plan *plan = reader->plan;
    size_t first = reader->next_row;
    while (slice->count < slice->capacity && reader->next_row < reader->array.rows) {
        slice_add_row(slice, reader->next_row++);
        slice_add_vector(plan, slice, plan->chosen);
    }
    const matrix *cells = &slice->vectors[plan->chosen - plan->shapes].cells;
    return npy_read_rows(t, &reader->array, first, cells);
}

const import_format npy_import = {
    .place_name = "row", .options = "", .open = open_npy, .read = read_npy};
