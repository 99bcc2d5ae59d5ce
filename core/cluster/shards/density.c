/* Each shard sums its own kernels in the caller's frame, and divides by the weight of all shards.
 * So their densities simply add up. */
#include "core/cluster/shards/operations.h"

static status ask_shards(task *t, call_kind kind, const row_samples *samples, const double *queries,
                         size_t count, wire_reader **replies) {
    const frame *f = &samples->frame;
    buffer *request = NULL;
    double start = clock_seconds();
    TRY(shard_request(t, kind, samples->field, &request));
    wire_put(request, samples->weight_key != NULL);
    wire_put_text(request, samples->weight_key ? samples->weight_key : "");
    wire_put_double(request, samples->log2_weight);
    wire_put(request, samples->method);
    wire_put_array(request, f->origin, f->axes, sizeof(double));
    wire_put_array(request, f->scale, f->axes, sizeof(double));
    wire_put_double(request, f->log_height);
    wire_put_array(request, queries, count * f->axes, sizeof(double));
    TRY(put_row_set(t, samples->field, samples->mask, request));
    TRY(scatter(t, samples->field, request, replies));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

typedef struct {
    const vector_field *field;
    row_samples samples;
    const double *queries;
    size_t count;
} density_call;

static status take_call(task *t, call *c, row_mask *own, density_call *out) {
    wire_reader *in = &c->in;
    TRY(take_field(t, c, &out->field));
    size_t axes = out->field->spec.size;
    row_samples *samples = &out->samples;
    *samples = (row_samples){out->field->held, .frame.axes = axes};
    bool is_weighted = wire_take(in);
    samples->weight_key = wire_take_text(in);
    samples->weight_key = is_weighted ? samples->weight_key : NULL;
    double log2_weight = wire_take_double(in);
    samples->method = (kernel_method)wire_take_below(in, METHOD_LOOP + 1);
    samples->frame.origin = (double *)wire_take_array(in, axes, sizeof(double));
    samples->frame.scale = (double *)wire_take_array(in, axes, sizeof(double));
    samples->frame.log_height = wire_take_double(in);
    out->queries = wire_take_list(in, axes * sizeof(double), &out->count);
    TRY(vector_kind_of(&out->field->spec) == &dense_vectors ? STATUS_OK
                                                            : fail_malformed_message(t));
    TRY(take_held_rows(t, out->field, in, &samples->mask, own));
    TRY(row_samples_choose(t, samples));
    samples->log2_weight = log2_weight;
    return STATUS_OK;
}

static double log_of_sum(double a, double b) {
    double high = fmax(a, b);
    return high == -INFINITY ? high : high + log1p(exp(fmin(a, b) - high));
}

status gather_densities(task *t, const row_samples *samples, const double *queries, size_t count,
                        double *out) {
    wire_reader *replies = NULL;
    task_mark mark = task_take_mark(t);
    TRY(ask_shards(t, CALL_DENSITIES, samples, queries, count, &replies));
    for (size_t shard = 0; shard < shard_count(samples->field); shard++) {
        const double *part = wire_take_array(&replies[shard], count, sizeof *part);
        TRY(wire_status(t, &replies[shard]));
        for (size_t i = 0; i < count; i++) {
            out[i] = shard == 0 ? part[i] : log_of_sum(out[i], part[i]);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status serve_densities(task *t, call *c) {
    density_call asked;
    double *densities = NULL;
    TRY(take_call(t, c, NULL, &asked));
    TRY(TASK_RESERVE(t, densities, asked.count));
    TRY(row_log_densities(t, &asked.samples, asked.queries, asked.count, densities));
    wire_put_array(c->out, densities, asked.count, sizeof *densities);
    return STATUS_OK;
}

status gather_kernels(task *t, const row_samples *samples, const double *queries, size_t count,
                      float *out) {
    const vector_field *field = samples->field;
    uint32_t *columns = NULL;
    wire_reader *replies = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_NEW(t, columns, field->view->rows));
    for (uint32_t i = 0; i < samples->count; i++) {
        columns[samples->rows ? samples->rows[i] : i] = i;
    }
    TRY(ask_shards(t, CALL_KERNELS, samples, queries, count, &replies));
    for (size_t shard = 0; shard < shard_count(field); shard++) {
        TRY(take_columns(t, field, &replies[shard],
                         &(float_table){count, samples->count, .columns = columns, .cells = out}));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status serve_kernels(task *t, call *c) {
    density_call asked;
    row_mask own;
    float *kernels = NULL;
    TRY(take_call(t, c, &own, &asked));
    TRY(TASK_RESERVE(t, kernels, multiply_sizes(asked.count, asked.samples.count)));
    TRY(row_log_kernels(t, &asked.samples, asked.queries, asked.count, kernels));
    TRY(put_row_set(t, asked.field, own, c->out));
    wire_put_array(c->out, kernels, asked.count * asked.samples.count, sizeof *kernels);
    return STATUS_OK;
}
