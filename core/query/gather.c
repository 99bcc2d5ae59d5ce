#include "core/query/gather.h"

#include "core/base/pool.h"

enum { POINTS_A_STEP = 256 };

typedef struct {
    const snapshot *snapshot;
    const vector_field *field;
    point_list points;
    matrix *rows;
} gathering;

static uint32_t row_of(const gathering *g, size_t index) {
    return snapshot_row_of_slot(g->snapshot, g->field, g->points.points[index].slot);
}

/* Consecutive rows are read together, since leaves share each word of a plane. */
static void gather_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const gathering *g = context;
    const vector_view *view = g->field->view;
    size_t end = min_size((index + 1) * POINTS_A_STEP, g->points.count);
    for (size_t i = index * POINTS_A_STEP, count = 1; i < end; i += count, count = 1) {
        size_t row = row_of(g, i);
        while (i + count < end && row_of(g, i + count) == row + count) {
            count++;
        }
        view->kind->read(view, row, count, matrix_row(g->rows, i));
    }
}

status gather_vectors(task *t, const snapshot *s, const vector_field *field, point_list points,
                      matrix *out) {
    const vector_kind *kind = field->view->kind;
    size_t bytes = row_bytes(&field->spec);
    *out = (matrix){kind->cells, points.count, bytes / number_bytes(kind->cells),
                    task_allocate(t, points.count, bytes)};
    if (!out->data) {
        return STATUS_NO_MEMORY;
    }
    parallel_for(t, divide_up(points.count, POINTS_A_STEP), gather_step,
                 &(gathering){s, field, points, out});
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
