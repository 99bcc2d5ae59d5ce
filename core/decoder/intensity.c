#include "core/decoder/intensity.h"

#include "core/base/clock.h"
#include "core/compute/batcher.h"

enum { MOST_JOINED_SPIKES = 16, MOST_JOINED_VALUES = 1 << 15 };

static double log_scale_of(const intensity_request *request) {
    return request->electrode->log_scale + log(request->options.rate_scale);
}

/* Replaces a row's NaNs by a true log-sum-exp over position and mark together. */
static status settle_row(task *t, const intensity_request *request, size_t row) {
    const position_bins *bins = &request->decoder->bins;
    const cloud *spikes = &request->electrode->spikes;
    size_t axes = spikes->shape.axes;
    size_t features = axes - bins->axes;
    float *values = request->out + row * bins->count;
    size_t count = 0;
    for (size_t bin = 0; bin < bins->count; bin++) {
        count += isnan(values[bin]) != 0;
    }
    task_mark mark = task_take_mark(t);
    double *targets = NULL;
    double *sums = NULL;
    TRY(TASK_RESERVE(t, targets, count * axes));
    TRY(TASK_RESERVE(t, sums, count));
    double *target = targets;
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (isnan(values[bin])) {
            memcpy(target, bins->centers + bin * bins->axes, bins->axes * sizeof *target);
            memcpy(target + bins->axes, request->marks + row * features, features * sizeof *target);
            target += axes;
        }
    }
    TRY(cloud_sum(t, spikes, axes, targets, count, sums));
    double log_scale = log_scale_of(request);
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (isnan(values[bin])) {
            double value = log_scale + (*sums++ + bins->bias[bin]) * M_LN2;
            values[bin] = (float)fmax(value, intensity_floor(&request->options));
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static void fill_column(const intensity_request *request, size_t bin) {
    float lowest = (float)intensity_floor(&request->options);
    for (size_t row = 0; row < request->count; row++) {
        request->out[row * request->decoder->bins.count + bin] = lowest;
    }
}

static status run_kernel(task *t, const intensity_request *request, uint8_t *unsettled) {
    const position_bins *bins = &request->decoder->bins;
    const electrode *e = request->electrode;
    intensity_arguments arguments = {
        .shape = e->spikes.shape,
        .position_axes = bins->axes,
        .strips = bins->strip_count,
        .columns = bins->count,
        .marks = request->marks,
        .query_count = request->count,
        .expand = method_expands(request->options.method, e->marks.axes, request->count) &&
                  e->spikes.longest_mark <= longest_to_expand(e->marks.axes),
        .log_scale = log_scale_of(request),
        .floor = intensity_floor(&request->options),
    };
    arguments.unsettled = unsettled;
    size_t query_work = e->spikes.shape.tiles * (bins->strip_count + 4 * e->marks.axes);
    return compute_run(t, &(kernel_call){
                              .op = OP_INTENSITY,
                              .blocks = e->blocks,
                              .block_count = INTENSITY_BLOCKS,
                              .intensity = &arguments,
                              .output = request->out,
                              .output_bytes = request->count * bins->count * sizeof(float),
                              .queries = request->count,
                              .cpu_seconds = (request->options.clamp ? 5e-10 : 5e-9) *
                                             (double)query_work * (double)request->count,
                          });
}

status intensity_compute(task *t, const intensity_request *request) {
    const position_bins *bins = &request->decoder->bins;
    bool is_empty =
        request->count == 0 || electrode_is_silent(request->electrode) || bins->strip_count == 0;
    task_mark mark = task_take_mark(t);
    uint8_t *unsettled = NULL;
    TRY(TASK_NEW(t, unsettled, request->count));
    TRY(is_empty ? compute_nothing(t) : run_kernel(t, request, unsettled));
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (is_empty || bins->bias[bin] == -INFINITY) {
            fill_column(request, bin);
        }
    }
    for (size_t row = 0; row < request->count; row++) {
        if (unsettled[row]) {
            TRY(settle_row(t, request, row));
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

/* The requests differ only in their marks. */
static status run_together(task *t, void *const *items, size_t count) {
    intensity_request whole = *(const intensity_request *)items[0];
    if (count == 1) {
        return intensity_compute(t, &whole);
    }
    size_t features = whole.electrode->marks.axes;
    size_t bins = whole.decoder->bins.count;
    double *marks = NULL;
    TRY(TASK_RESERVE(t, marks, count * MOST_JOINED_SPIKES * features));
    whole.marks = marks;
    whole.count = 0;
    for (size_t i = 0; i < count; i++) {
        const intensity_request *one = items[i];
        memcpy(marks + whole.count * features, one->marks, one->count * features * sizeof *marks);
        whole.count += one->count;
    }
    TRY(TASK_RESERVE(t, whole.out, whole.count * bins));
    TRY(intensity_compute(t, &whole));
    for (size_t i = 0; i < count; i++) {
        const intensity_request *one = items[i];
        memcpy(one->out, whole.out, one->count * bins * sizeof *whole.out);
        whole.out += one->count * bins;
    }
    return STATUS_OK;
}

status intensity_compute_joined(task *t, intensity_request *request) {
    const electrode *e = request->electrode;
    bool joins = request->count <= MOST_JOINED_SPIKES &&
                 request->count * request->decoder->bins.count <= MOST_JOINED_VALUES &&
                 request->options.method == METHOD_AUTO && request->options.rate_scale == 1;
    /* Two addresses within the electrode keep clamped and unclamped requests apart. */
    const void *key = (const char *)e + request->options.clamp;
    double start = clock_seconds();
    status result =
        joins ? batch_join(t, key, run_together, request) : intensity_compute(t, request);
    t->engine_seconds += clock_seconds() - start;
    return result;
}

size_t intensity_rows_at_floor(const float *values, size_t rows, size_t bins) {
    size_t at_floor = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t bin = 0;
        while (bin < bins && values[row * bins + bin] <= (float)LOG_FLOOR) {
            bin++;
        }
        at_floor += bin == bins;
    }
    return at_floor;
}
