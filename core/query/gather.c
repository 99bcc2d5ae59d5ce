#include "core/query/gather.h"

status gather_vectors(task *t, const snapshot *s, const vector_field *field, point_list points,
                      matrix *out) {
    number_kind cells = vector_kind_of(&field->spec)->cells;
    size_t bytes = row_bytes(&field->spec);
    uint32_t *rows = NULL;
    *out = (matrix){cells, points.count, bytes / number_bytes(cells),
                    task_allocate(t, points.count, bytes)};
    TRY(out->data ? TASK_RESERVE(t, rows, points.count) : STATUS_NO_MEMORY);
    for (size_t i = 0; i < points.count; i++) {
        rows[i] = snapshot_row_of_slot(s, field, points.points[i].slot);
    }
    return field_read_rows(t, field, rows, points.count, out->data);
}

static void release_view(void *view) {
    ((vector_view *)view)->kind->release(view);
}

status gather_table(task *t, const vector_field *field, const matrix *rows,
                    const vector_view **out) {
    const vector_kind *kind = vector_kind_of(&field->spec);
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
