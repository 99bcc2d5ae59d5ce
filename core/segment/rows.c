/* Copies of a field's rows, from wherever they are held. */
#include "core/base/pool.h"
#include "core/segment/shards.h"

enum { ROWS_A_STEP = 256 };

typedef struct {
    const vector_field *field;
    const uint32_t *rows;
    size_t count;
    char *cells;
} row_copy;

/* Consecutive rows are read together, since leaves share each word of a plane. */
static void read_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const row_copy *copy = context;
    const vector_view *view = copy->field->view;
    size_t end = min_size((index + 1) * ROWS_A_STEP, copy->count);
    for (size_t i = index * ROWS_A_STEP, run = 1; i < end; i += run, run = 1) {
        while (i + run < end && copy->rows[i + run] == copy->rows[i] + run) {
            run++;
        }
        view->kind->read(view, copy->rows[i], run, copy->cells + i * row_bytes(&copy->field->spec));
    }
}

status field_read_rows(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                       void *cells) {
    if (field->shards) {
        return field->shards->read(t, field, rows, count, cells);
    }
    parallel_for(t, divide_up(count, ROWS_A_STEP), read_step,
                 &(row_copy){field, rows, count, cells});
    return STATUS_OK;
}
