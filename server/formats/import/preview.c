#include "server/formats/import/preview.h"

/* NULL if the row lacks that vector. */
static const void *find_cells(const slice_vectors *vectors, size_t row) {
    for (size_t i = 0; i < vectors->cells.rows && vectors->owners[i] <= row; i++) {
        if (vectors->owners[i] == row) {
            return matrix_row(&vectors->cells, i);
        }
    }
    return NULL;
}

/* Null for none, an array for one, and an object for several. */
static void put_vectors(json_writer *w, const import_plan *plan, const import_slice *slice,
                        size_t row) {
    size_t count = 0;
    for (size_t i = 0; i < plan->shape_count; i++) {
        count += find_cells(&slice->vectors[i], row) != NULL;
    }
    if (count != 1) {
        (count ? json_begin_object : json_put_null)(w);
    }
    for (size_t i = 0; i < plan->shape_count; i++) {
        const vector_shape *shape = &plan->shapes[i];
        const void *cells = find_cells(&slice->vectors[i], row);
        if (cells && count > 1) {
            json_name(w, shape->name);
        }
        if (cells && shape->is_ragged) {
            json_put_raw(w, *(const span *)cells);
        } else if (cells && shape->kind == NUMBERS_LEAF) {
            json_put_u32s(w, cells, shape->size);
        } else if (cells && shape->kind == NUMBERS_DOUBLE_OR_GAP) {
            json_put_doubles(w, cells, shape->size);
        } else if (cells) {
            json_put_floats(w, cells, shape->size);
        }
    }
    if (count > 1) {
        json_end_object(w);
    }
}

void preview_put_point(json_writer *w, const import_plan *plan, const import_slice *slice,
                       size_t row) {
    span payload = slice->rows[row].payload;
    json_begin_object(w);
    json_put_point_id(json_name(w, "id"), slice->rows[row].id);
    put_vectors(json_name(w, "vector"), plan, slice, row);
    json_put_raw(json_name(w, "payload"), payload.size > 0 ? payload : span_of("{}"));
    json_end_object(w);
}
