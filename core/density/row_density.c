#include "core/density/row_density.h"

#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/payload/payload.h"
#include "core/segment/shards.h"
#include "core/vectors/dense/rows.h"

enum { LEAST_CALL_QUERIES = 256, MOST_CALL_QUERIES = 8192 };

/* Cells that one call may visit, so that short queries get their turn on the GPU. */
static const size_t CALL_CELLS = (size_t)1 << 32;

static status read_weight(task *t, point p, const char *key, double *weight) {
    task_mark mark = task_take_mark(t);
    span text;
    const json *value = NULL;
    TRY(payload_value(t, p.payload, key, &text));
    if (text.size > 0) {
        TRY(json_parse(t, text, &value));
    }
    TRY(json_as_double(t, value, key, weight));
    if (*weight < 0) {
        return json_refuse(t, value, key, "a weight of 0 or more");
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static double log2_of_sum(const double *exponents, size_t count) {
    double top = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        top = fmax(top, exponents[i]);
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp2(exponents[i] - top);
    }
    return top + log2(sum);
}

status row_samples_choose(task *t, row_samples *samples) {
    const vector_field *field = samples->field;
    const snapshot *s = field->snapshot;
    row_mask mask = samples->mask;
    const char *weight_key = samples->weight_key;
    samples->count = mask.count;
    samples->log2_weight = log2((double)mask.count);
    if (!mask.bits && !weight_key) {
        return STATUS_OK;
    }
    uint32_t *rows = NULL;
    double *bias = NULL;
    TRY(TASK_RESERVE(t, rows, mask.count));
    TRY(TASK_RESERVE(t, bias, weight_key ? mask.count : 0));
    size_t count = 0;
    for (size_t i = 0, row = 0; i < mask.count; i++, row++) {
        row = mask_next(mask, field->view->rows, row);
        double weight = 1;
        TRY(i % 4096 == 0 ? task_check(t) : STATUS_OK);
        if (weight_key) {
            point p = snapshot_point(s, snapshot_slot_of_row(s, field, (uint32_t)row));
            status result = read_weight(t, p, weight_key, &weight);
            if (result != STATUS_OK) {
                char id[POINT_ID_TEXT_BYTES];
                return fail_within(t, result, "weight_key: point %s", point_id_format(p.id, id));
            }
            bias[count] = log2(weight);
        }
        rows[count] = (uint32_t)row;
        count += weight > 0;
    }
    samples->rows = rows;
    samples->count = count;
    if (weight_key) {
        samples->bias = bias;
        samples->log2_weight = log2_of_sum(bias, count);
    }
    return STATUS_OK;
}

status row_samples_frame(task *t, const matrix *bandwidth, row_samples *samples) {
    frame *f = &samples->frame;
    size_t axes = samples->field->spec.size;
    TRY(bandwidth_check(t, bandwidth, "bandwidth", axes));
    TRY(frame_create(t, bandwidth, axes, REACH_OF_DOUBLES, f));
    size_t count = min_size(samples->count, FRAME_CENTRE_ROWS);
    uint32_t rows[FRAME_CENTRE_ROWS];
    float *read = NULL;
    double *cells = NULL;
    TRY(TASK_RESERVE(t, read, count * axes));
    TRY(TASK_RESERVE(t, cells, count * axes));
    for (size_t i = 0; i < count; i++) {
        size_t index = i * samples->count / count;
        rows[i] = samples->rows ? samples->rows[index] : (uint32_t)index;
    }
    TRY(field_read_rows(t, samples->field, rows, count, read));
    for (size_t i = 0; i < count * axes; i++) {
        cells[i] = read[i];
    }
    frame_centre(f, &(matrix){NUMBERS_DOUBLE, count, f->axes, cells});
    return STATUS_OK;
}

static status run_kernels(task *t, const row_samples *samples, const double *queries, size_t count,
                          bool summed, void *out) {
    if (samples->count == 0 || count == 0) {
        return compute_nothing(t);
    }
    double start = clock_seconds();
    const dense_layout *layout = &dense_view_of(samples->field->view)->layout;
    size_t axes = samples->frame.axes;
    task_mark mark = task_take_mark(t);
    block *blocks = NULL;
    TRY(TASK_RESERVE(t, blocks, layout->chunk_count));
    dense_cell_blocks(samples->field->view, blocks);
    size_t query_bytes = summed ? sizeof(double) : samples->count * sizeof(float);
    size_t most = min_size(max_size(CALL_CELLS / (samples->count * axes), LEAST_CALL_QUERIES),
                           MOST_CALL_QUERIES);
    for (size_t first = 0; first < count; first += most) {
        size_t here = min_size(most, count - first);
        row_kernels_arguments arguments = {
            .axes = axes,
            .chunk_shift = layout->chunk_shift,
            .datatype = layout->datatype,
            .rows = samples->rows,
            .bias = samples->bias,
            .row_count = samples->count,
            .origin = samples->frame.origin,
            .scale = samples->frame.scale,
            .queries = queries + first * axes,
            .query_count = here,
            .expand = method_expands(samples->method, axes, here),
            .summed = summed,
            .log_height = samples->frame.log_height,
        };
        TRY(compute_run(t, &(kernel_call){
                               .op = OP_ROW_KERNELS,
                               .blocks = blocks,
                               .block_count = layout->chunk_count,
                               .row_kernels = &arguments,
                               .output = (char *)out + first * query_bytes,
                               .output_bytes = here * query_bytes,
                               .queries = here,
                               .cpu_seconds = 1e-10 * (double)(here + 8) *
                                              (double)(samples->count * (axes + 4)),
                           }));
    }
    task_rewind(t, mark);
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

status row_log_densities(task *t, const row_samples *samples, const double *queries, size_t count,
                         double *out) {
    if (samples->field->shards) {
        return samples->field->shards->log_densities(t, samples, queries, count, out);
    }
    TRY(run_kernels(t, samples, queries, count, true, out));
    for (size_t i = 0; i < count; i++) {
        out[i] = samples->count == 0
                     ? -INFINITY
                     : samples->frame.log_height + (out[i] - samples->log2_weight) * M_LN2;
    }
    return STATUS_OK;
}

status row_log_kernels(task *t, const row_samples *samples, const double *queries, size_t count,
                       float *out) {
    const shard_functions *shards = samples->field->shards;
    return shards ? shards->log_kernels(t, samples, queries, count, out)
                  : run_kernels(t, samples, queries, count, false, out);
}
