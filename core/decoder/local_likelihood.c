#include "core/base/clock.h"
#include "core/decoder/likelihood.h"
#include "core/density/position_sum.h"

/* The positions at which terms are wanted: first those of the rows, then each electrode's spikes.
 * Those in gaps are left out, and their rows marked. */
typedef struct {
    const decoder *decoder;
    intensity_options options;
    schedule schedule;
    track path;
    size_t count, row_points;
    double *positions;
    double *bias;
    uint32_t *sources;    /* the row, or the spike's place among its electrode's */
    size_t *spike_points; /* for each electrode, how many */
    double *values;
} local_work;

/* Where the animal was at the time, unless the request has `given` that. */
static status add_point(task *t, local_work *w, double time, const double *given, size_t row,
                        size_t source) {
    const frame *f = &w->decoder->positions;
    double position[MOST_POSITION_AXES] = {0};
    double weight = 0;
    if (given) {
        memcpy(position, given, f->axes * sizeof *given);
    }
    if (given ? isnan(position[0] + position[1] + position[2])
              : !track_locate(&w->path, time, position, &weight)) {
        w->values[row] = NAN;
        return STATUS_OK;
    }
    double *placed = w->positions + w->count * f->axes;
    frame_place(f, position, placed);
    for (size_t axis = 0; axis < f->axes; axis++) {
        if (!(fabs(placed[axis]) < 2 * f->reach)) {
            return fail(t, STATUS_INVALID,
                        "position: extended to the time %.17g it is %g, which is out of range",
                        time, position[axis]);
        }
    }
    w->sources[w->count++] = (uint32_t)source;
    return STATUS_OK;
}

static status add_spike_points(task *t, local_work *w, const decoding_spikes *given,
                               const scheduled_spikes *spikes) {
    const frame *f = &w->decoder->positions;
    const double *times = given->spike_times.data;
    bool is_placed = given->positions.rows > 0;
    if (is_placed) {
        TRY(shape_check(t, &given->positions, "positions", given->spike_times.rows, f->axes));
        TRY(frame_check(t, f, &given->positions, "positions"));
    }
    for (size_t i = 0; i < spikes->count; i++) {
        size_t spike = spikes->indexes[i];
        TRY(add_point(t, w, times[spike], is_placed ? matrix_row(&given->positions, spike) : NULL,
                      spikes->rows[i], i));
    }
    return STATUS_OK;
}

static status find_points(task *t, local_work *w, const decoding_request *request) {
    const double *edges = request->time_bin_edges.data;
    const decoder *d = w->decoder;
    size_t most = w->schedule.rows;
    for (size_t e = 0; e < d->electrode_count; e++) {
        most += w->schedule.electrodes[e].count;
    }
    TRY(TASK_RESERVE(t, w->positions, most * d->positions.axes));
    TRY(TASK_RESERVE(t, w->bias, most));
    TRY(TASK_RESERVE(t, w->sources, most));
    TRY(TASK_NEW(t, w->spike_points, d->electrode_count));
    for (size_t row = 0; row < w->schedule.rows; row++) {
        TRY(add_point(t, w, edges[row], NULL, row, row));
    }
    w->row_points = w->count;
    for (size_t e = 0; e < d->electrode_count; e++) {
        size_t before = w->count;
        status result = add_spike_points(t, w, &request->electrodes[e], &w->schedule.electrodes[e]);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
        w->spike_points[e] = w->count - before;
    }
    return decoder_occupancy_bias(t, d, w->positions, w->count, w->bias);
}

static status subtract_ground(task *t, const local_work *w) {
    const decoder *d = w->decoder;
    task_mark mark = task_take_mark(t);
    position_source *sources = NULL;
    double *targets = NULL;
    double *sums = NULL;
    size_t axes = d->positions.axes;
    TRY(TASK_RESERVE(t, sources, d->electrode_count * MOST_PARTS));
    TRY(TASK_RESERVE(t, targets, w->row_points * axes));
    TRY(TASK_RESERVE(t, sums, w->row_points));
    position_sum_request request = {.sources = sources, .axes = axes, .targets = targets};
    for (const electrode *e = d->electrodes; e < d->electrodes + d->electrode_count; e++) {
        if (!electrode_is_silent(e)) {
            request.source_count +=
                series_sources(e->spikes, electrode_log2_rate(e), sources + request.source_count);
        }
    }
    for (size_t i = 0; i < w->row_points; i++) {
        memcpy(targets + request.target_count * axes, w->positions + i * axes, axes * sizeof *sums);
        request.target_count += w->bias[i] > -INFINITY;
    }
    TRY(position_sum(t, &request, sums));
    for (size_t i = 0; i < w->row_points; i++) {
        if (w->bias[i] > -INFINITY) {
            w->values[w->sources[i]] -= w->options.rate_scale * exp2(*sums++ + w->bias[i]);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status add_spikes(task *t, const local_work *w, size_t e, size_t first_point) {
    const electrode *source = &w->decoder->electrodes[e];
    const scheduled_spikes *spikes = &w->schedule.electrodes[e];
    size_t count = w->spike_points[e];
    size_t position_axes = w->decoder->positions.axes;
    size_t features = source->marks.axes;
    size_t axes = position_axes + features;
    task_mark mark = task_take_mark(t);
    double *targets = NULL;
    double *sums = NULL;
    TRY(TASK_RESERVE(t, targets, count * axes));
    TRY(TASK_NEW(t, sums, count));
    for (size_t i = 0; i < count; i++) {
        size_t point = first_point + i;
        memcpy(targets + i * axes, w->positions + point * position_axes,
               position_axes * sizeof *targets);
        memcpy(targets + i * axes + position_axes, spikes->marks + w->sources[point] * features,
               features * sizeof *targets);
    }
    if (!electrode_is_silent(source)) {
        TRY(series_sum(t, source->spikes, axes, targets, count, sums));
    }
    double log_scale = source->log_scale + log(w->options.rate_scale);
    for (size_t i = 0; i < count; i++) {
        size_t point = first_point + i;
        double value = log_scale + (sums[i] + w->bias[point]) * M_LN2;
        w->values[spikes->rows[w->sources[point]]] += fmax(value, intensity_floor(&w->options));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status local_likelihood_compute(task *t, const decoder *d, const decoding_request *request,
                                track path, local_likelihood *out) {
    double start = clock_seconds();
    local_work w = {.decoder = d, .options = request->options, .path = path};
    w.path.max_jump = d->max_jump;
    if (path.times.rows == 0 || path.positions.rows == 0) {
        return fail(t, STATUS_INVALID,
                    "position_time and position are required, with one or more samples");
    }
    TRY(track_check(t, &path, d->positions.axes));
    TRY(frame_check(t, &d->positions, &path.positions, "position"));
    TRY(schedule_make(t, d, request, &w.schedule));
    TRY(TASK_NEW(t, w.values, w.schedule.rows));
    TRY(find_points(t, &w, request));
    TRY(subtract_ground(t, &w));
    size_t first_point = w.row_points;
    for (size_t e = 0; e < d->electrode_count; e++) {
        TRY(add_spikes(t, &w, e, first_point));
        first_point += w.spike_points[e];
    }
    *out = (local_likelihood){w.schedule.rows, w.schedule.spike_counts, w.values};
    t->engine_seconds += clock_seconds() - start;
    return t->used_cpu || t->used_gpu ? STATUS_OK : compute_nothing(t);
}
