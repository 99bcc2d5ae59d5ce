#include "core/query/gather.h"

status gather_vectors(task *t, const snapshot *s, const vector_field *field, point_list points,
                      matrix *out) {
    const vector_kind *kind = field->view->kind;
    size_t bytes = row_bytes(&field->spec);
    *out = (matrix){kind->cells, points.count, bytes / number_bytes(kind->cells),
                    task_allocate(t, points.count, bytes)};
    if (!out->data) {
        return STATUS_NO_MEMORY;
    }
    for (size_t i = 0; i < points.count; i++) {
        uint32_t row = snapshot_row_of_slot(s, field, points.points[i].slot);
        kind->read(field->view, row, 1, matrix_row(out, i));
    }
    return STATUS_OK;
}

static void release_view(void *view) {
    ((vector_view *)view)->kind->release(view);
}

status gather_table(task *t, const vector_field *field, const matrix *rows,
                    const vector_view **out) {
    const vector_kind *kind = field->view->kind;
    vector_table *table = NULL;
    vector_view *view = NULL;
    TRY(kind->create(t, &field->spec, &table));
    status result = kind->append(t, table, rows->data, rows->rows);
    if (result == STATUS_OK) {
        result = kind->view(t, table, &view);
    }
    kind->destroy(table);
    *out = view;
    return result == STATUS_OK ? task_defer(t, release_view, view) : result;
}
