#include "core/index/kmeans/sample.h"

#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/base/random.h"
#include "core/vectors/dense/rows.h"

enum { STEP_ROWS = 1024 };

status shuffle_rows_from(task *t, const row_mask *mask, size_t first_row, size_t count,
                         size_t shuffled, uint64_t seed, uint32_t **out) {
    uint32_t *rows = NULL;
    TRY(TASK_NEW(t, rows, count));
    for (size_t row = first_row, found = 0; found < count; row++) {
        if (!mask->bits || bitmap_get(mask->bits, row)) {
            rows[found++] = (uint32_t)row;
        }
    }
    random_source random = {mix_bits(seed)};
    for (size_t i = 0; i < min_size(shuffled, count); i++) {
        uint32_t *other = &rows[i + random_below(&random, count - i)];
        uint32_t drawn = *other;
        *other = rows[i];
        rows[i] = drawn;
    }
    *out = rows;
    return STATUS_OK;
}

typedef struct {
    const vector_view *view;
    const uint32_t *rows;
    const row_batch *batch;
} gathering;

static void gather_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const gathering *g = context;
    for (size_t i = index * STEP_ROWS; i < min_size((index + 1) * STEP_ROWS, g->batch->rows); i++) {
        dense_copy_row(g->view, g->rows[i], row_batch_at(g->batch, i));
    }
}

status gather_rows(task *t, const vector_view *view, const uint32_t *rows, size_t count,
                   row_batch *out) {
    TRY(row_batch_create(t, count, view->size, out));
    parallel_for(t, divide_up(count, STEP_ROWS), gather_step, &(gathering){view, rows, out});
    return STATUS_OK;
}
