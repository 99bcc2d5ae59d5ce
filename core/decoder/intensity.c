#include "core/decoder/intensity.h"

#include "core/base/clock.h"
#include "core/compute/batcher.h"
#include "core/cpu/density/loops.h"

enum { MOST_JOINED_SPIKES = 16, MOST_JOINED_VALUES = 1 << 15 };
/* Parts that are added up are clamped this far below the floor, so that their floors add nothing.
 */
enum { PART_FLOOR_BITS = 20 };
/* About what stays in a last-level cache between requests. */
enum { COLD_FROM_BYTES = 12 << 20 };

/* One part's share of a request, against the occupancy that its kernel was built with. */
typedef struct {
    const intensity_request *request;
    const part *part;
    double log_scale, floor, spare_bits;
    float *out;
} part_request;

static double log_scale_of(const intensity_request *request) {
    return request->electrode->log_scale + log(request->options.rate_scale);
}

static void leave_unvisited_at_floor(const intensity_request *request, float *out, double lowest) {
    const decoder *d = request->decoder;
    for (size_t bin = 0; d->unvisited_bins > 0 && bin < d->bins.count; bin++) {
        for (size_t row = 0; d->occupancy[bin] == 0 && row < request->count; row++) {
            out[row * d->bins.count + bin] = (float)lowest;
        }
    }
}

/* Replaces a row's NaNs by a true log-sum-exp over position and mark together. */
static status settle_row(task *t, const part_request *share, size_t row) {
    const position_bins *bins = &share->part->bins;
    const cloud *spikes = &share->part->cloud;
    size_t axes = spikes->shape.axes;
    size_t features = axes - bins->axes;
    const double *marks = share->request->marks + row * features;
    float *values = share->out + row * bins->count;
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
            memcpy(target + bins->axes, marks, features * sizeof *target);
            target += axes;
        }
    }
    TRY(cloud_sum(t, spikes, axes, targets, count, sums));
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (isnan(values[bin])) {
            double value = share->log_scale + (*sums++ + bins->bias[bin]) * M_LN2;
            values[bin] = (float)fmax(value, share->floor);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status run_kernel(task *t, const part_request *share, uint8_t *unsettled) {
    const intensity_request *request = share->request;
    const position_bins *bins = &share->part->bins;
    const cloud *spikes = &share->part->cloud;
    size_t features = request->electrode->marks.axes;
    intensity_arguments arguments = {
        .shape = spikes->shape,
        .position_axes = bins->axes,
        .strips = bins->strip_count,
        .columns = bins->count,
        .marks = request->marks,
        .query_count = request->count,
        .expand = method_expands(request->options.method, features, request->count) &&
                  spikes->longest_mark <= longest_to_expand(features),
        .log_scale = share->log_scale,
        .floor = share->floor,
        .spare_bits = share->spare_bits,
        .is_cold = request->decoder->cached_bytes > COLD_FROM_BYTES,
    };
    arguments.unsettled = unsettled;
    size_t query_work = spikes->shape.tiles * (bins->strip_count + 4 * features);
    return compute_run(t, &(kernel_call){
                              .op = OP_INTENSITY,
                              .blocks = share->part->blocks,
                              .block_count = INTENSITY_BLOCKS,
                              .intensity = &arguments,
                              .output = share->out,
                              .output_bytes = request->count * bins->count * sizeof(float),
                              .queries = request->count,
                              .cpu_seconds = (request->options.clamp ? 5e-10 : 5e-9) *
                                             (double)query_work * (double)request->count,
                          });
}

static status compute_part(task *t, const part_request *share) {
    uint8_t *unsettled = NULL;
    TRY(TASK_NEW(t, unsettled, share->request->count));
    TRY(run_kernel(t, share, unsettled));
    /* Before settling, which would be wasted there. Any finite value will do until the end. */
    leave_unvisited_at_floor(share->request, share->out, LOG_FLOOR);
    for (size_t row = 0; row < share->request->count; row++) {
        TRY(unsettled[row] ? settle_row(t, share, row) : STATUS_OK);
    }
    return STATUS_OK;
}

/* Samples only add to a bin's sum of kernels. So a part's values need only to be lowered, and what
 * its kernel left out as too small still is. */
static status add_part(task *t, const intensity_request *request, const part *p, float *scratch,
                       float *shifts) {
    const decoder *d = request->decoder;
    const series *spikes = request->electrode->spikes;
    size_t bins = d->bins.count;
    double growth = log2(d->samples->weight) - log2(p->sample_weight);
    double share = log2((double)p->cloud.count / (double)spikes->kept);
    double lowest = intensity_floor(&request->options);
    TRY(compute_part(
        t, &(part_request){
               .request = request,
               .part = p,
               .log_scale = log_scale_of(request) + (p->cloud.log2_unit + growth) * M_LN2,
               .floor = lowest - PART_FLOOR_BITS * M_LN2,
               .spare_bits = request->options.clamp ? fmax(PART_FLOOR_BITS + share, 0) : 0,
               .out = scratch,
           }));
    for (size_t bin = 0; bin < bins; bin++) {
        shifts[bin] = (float)((d->bins.bias[bin] - p->bins.bias[bin] - growth) * M_LN2);
    }
    const density_loops *loops = density_loops_for(t->runtime->isa);
    bool is_last = p == series_last_kept(spikes);
    for (size_t row = 0; row < request->count; row++) {
        loops->add_logarithms(request->out + row * bins, scratch + row * bins, shifts,
                              is_last ? (float)lowest : -INFINITY, bins);
    }
    return STATUS_OK;
}

static void fill(const intensity_request *request, float value) {
    for (size_t i = 0; i < request->count * request->decoder->bins.count; i++) {
        request->out[i] = value;
    }
}

static status compute_parts(task *t, const intensity_request *request) {
    const decoder *d = request->decoder;
    const series *spikes = request->electrode->spikes;
    const part *last = series_last_kept(spikes);
    if (last->cloud.count == spikes->kept && last->sample_count == d->samples->kept) {
        return compute_part(t,
                            &(part_request){
                                .request = request,
                                .part = last,
                                .log_scale = log_scale_of(request) + last->cloud.log2_unit * M_LN2,
                                .floor = intensity_floor(&request->options),
                                .out = request->out,
                            });
    }
    float *scratch = NULL;
    float *shifts = NULL;
    TRY(TASK_RESERVE(t, scratch, request->count * d->bins.count));
    TRY(TASK_RESERVE(t, shifts, d->bins.count));
    fill(request, -INFINITY);
    for (const part *p = spikes->parts; p <= last; p++) {
        TRY(p->cloud.count > 0 ? add_part(t, request, p, scratch, shifts) : STATUS_OK);
    }
    return STATUS_OK;
}

/* Every spike of a sorted unit has the unit's ground intensity. */
static void fill_from_ground(const intensity_request *request) {
    const position_bins *bins = &request->decoder->bins;
    const double *sums = request->electrode->spikes->log2_sums;
    double log_scale = log_scale_of(request);
    for (size_t bin = 0; bin < bins->count; bin++) {
        request->out[bin] = (float)larger(log_scale + (sums[bin] + bins->bias[bin]) * M_LN2,
                                          intensity_floor(&request->options));
    }
    for (size_t row = 1; row < request->count; row++) {
        memcpy(request->out + row * bins->count, request->out, bins->count * sizeof(float));
    }
}

status intensity_compute(task *t, const intensity_request *request) {
    double lowest = intensity_floor(&request->options);
    if (request->count == 0 || electrode_is_silent(request->electrode)) {
        fill(request, (float)lowest);
        return compute_nothing(t);
    }
    task_mark mark = task_take_mark(t);
    if (request->electrode->marks.axes == 0) {
        fill_from_ground(request);
        TRY(compute_nothing(t));
    } else {
        TRY(compute_parts(t, request));
    }
    leave_unvisited_at_floor(request, request->out, lowest);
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
