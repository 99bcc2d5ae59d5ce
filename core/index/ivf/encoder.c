#include "core/index/ivf/encoder.h"

#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/index/kmeans/sample.h"

/* Small enough that a slice is still in the cache for its second pass. */
enum { SLICE_CELLS = 1 << 19, STEP_ROWS = 256 };

status encoder_create(task *t, const index_model *model, encoder *out) {
    *out = (encoder){.model = model};
    TRY(centroid_table_create(t, &model->centroids, NULL, NEAR_BY_DISTANCE, &out->lists));
    return centroid_table_create(t, &model->codebooks, NULL, NEAR_BY_DISTANCE, &out->words);
}

double encoder_seconds_a_row(const encoder *e) {
    return (double)(centroid_table_floats(e->lists.shape) +
                    4 * centroid_table_floats(e->words.shape)) *
           SECONDS_A_CENTROID_PRODUCT;
}

typedef struct {
    const index_model *model;
    const row_batch *rows, *residuals;
    const uint32_t *labels;
    uint8_t *codes;
} slice;

static void subtract_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const slice *s = context;
    for (size_t row = index * STEP_ROWS; row < min_size((index + 1) * STEP_ROWS, s->rows->rows);
         row++) {
        code_target(s->model->shape, row_batch_at(s->rows, row),
                    centroid_at(&s->model->centroids, 0, s->labels[row]),
                    row_batch_at(s->residuals, row));
    }
}

status encoder_residuals(task *t, const encoder *e, const row_batch *batch, uint32_t *lists,
                         row_batch *out) {
    TRY(find_nearest_centroids(t, &e->lists, batch, 0, batch->rows, lists));
    TRY(row_batch_create(t, batch->rows, e->model->shape.parts * e->model->shape.part_size, out));
    parallel_for(t, divide_up(batch->rows, STEP_ROWS), subtract_step,
                 &(slice){e->model, batch, out, lists, NULL});
    return STATUS_OK;
}

static void pack_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const slice *s = context;
    code_shape shape = s->model->shape;
    size_t rows = s->rows->rows;
    size_t bytes = code_bytes(shape);
    size_t first = index * STEP_ROWS;
    size_t end = min_size(first + STEP_ROWS, rows);
    memset(s->codes + first * bytes, 0, (end - first) * bytes);
    for (size_t part = 0, bit = 0; part < shape.parts; part++, bit += shape.bits) {
        for (size_t row = first; row < end; row++) {
            s->codes[row * bytes + bit / 8] |= s->labels[part * rows + row] << bit % 8;
        }
    }
}

static status encode_slice(task *t, const encoder *e, const vector_view *view,
                           const encoded_rows *out) {
    row_batch batch;
    row_batch residuals;
    uint32_t *words = NULL;
    TRY(gather_rows(t, view, out->rows, out->count, &batch));
    TRY(encoder_residuals(t, e, &batch, out->lists, &residuals));
    if (e->model->shape.parts > 0) {
        TRY(TASK_RESERVE(t, words, e->model->shape.parts * out->count));
        TRY(find_nearest_centroids(t, &e->words, &residuals, 0, out->count, words));
        parallel_for(t, divide_up(out->count, STEP_ROWS), pack_step,
                     &(slice){e->model, &batch, NULL, words, out->codes});
    }
    return STATUS_OK;
}

status encode_rows(task *t, const encoder *e, const vector_view *view, const encoded_rows *out,
                   progress stage) {
    task_mark mark = task_take_mark(t);
    size_t step = divide_up(SLICE_CELLS, view->size);
    for (size_t done = 0; done < out->count; done += step) {
        TRY(encode_slice(t, e, view,
                         &(encoded_rows){out->rows + done, min_size(step, out->count - done),
                                         out->lists + done,
                                         out->codes + done * code_bytes(e->model->shape)}));
        task_rewind(t, mark);
        progress_report(stage, done, out->count);
    }
    return STATUS_OK;
}
