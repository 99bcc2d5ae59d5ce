#include "server/formats/import/reader.h"

enum { SLICE_CELL_BYTES = 8 << 20, MOST_SLICE_ROWS = 32768 };

status slice_create(task *t, const import_plan *plan, size_t most_rows, import_slice *out) {
    size_t row_bytes = 1;
    for (size_t i = 0; i < plan->shape_count; i++) {
        row_bytes += plan->shapes[i].size * number_bytes(plan->shapes[i].kind);
    }
    size_t capacity = min_size(divide_up(SLICE_CELL_BYTES, row_bytes), MOST_SLICE_ROWS);
    *out = (import_slice){.capacity = min_size(capacity, max_size(most_rows, 1))};
    TRY(TASK_RESERVE(t, out->rows, out->capacity));
    TRY(TASK_NEW(t, out->vectors, plan->shape_count));
    for (size_t i = 0; i < plan->shape_count; i++) {
        const vector_shape *shape = &plan->shapes[i];
        void *cells = task_allocate(t, out->capacity * shape->size, number_bytes(shape->kind));
        if (!cells) {
            return STATUS_NO_MEMORY;
        }
        out->vectors[i].cells = (matrix){shape->kind, 0, shape->size, cells};
        TRY(TASK_RESERVE(t, out->vectors[i].owners, out->capacity));
    }
    return STATUS_OK;
}

void slice_clear(const import_plan *plan, import_slice *slice) {
    slice->count = 0;
    for (size_t i = 0; i < plan->shape_count; i++) {
        slice->vectors[i].cells.rows = 0;
    }
}

import_row *slice_add_row(import_slice *slice, size_t place) {
    slice->rows[slice->count] = (import_row){.place = place};
    return &slice->rows[slice->count++];
}

void *slice_add_vector(const import_plan *plan, import_slice *slice, const vector_shape *shape) {
    slice_vectors *vectors = &slice->vectors[shape - plan->shapes];
    matrix *cells = &vectors->cells;
    if (cells->rows == 0 || vectors->owners[cells->rows - 1] != slice->count - 1) {
        vectors->owners[cells->rows++] = slice->count - 1;
    }
    return matrix_row(cells, cells->rows - 1);
}
