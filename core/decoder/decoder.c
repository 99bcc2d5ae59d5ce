#include "core/decoder/decoder.h"

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/density/position_sum.h"
#include "core/density/select.h"

typedef struct {
    const recording *input;
    decoder *decoder;
    double sample_weight;
    double cache_bytes_a_spike;
} fitting;

static status make_frame(task *t, arena *home, const matrix *bandwidth, const matrix *rows,
                         const char *what, frame *out) {
    out->axes = rows->columns;
    out->reach = REACH_OF_FLOATS;
    TRY(ARENA_NEW(t, home, out->origin, out->axes));
    TRY(ARENA_NEW(t, home, out->scale, out->axes));
    frame_set_bandwidth(out, bandwidth);
    TRY(frame_check(t, out, rows, what));
    frame_centre(out, rows);
    return STATUS_OK;
}

static status reserve_samples(task *t, size_t most, size_t position_axes, size_t mark_axes,
                              sample_set *out) {
    *out = (sample_set){.axes = position_axes + mark_axes, .position_axes = position_axes};
    TRY(TASK_RESERVE(t, out->coordinates, most * out->axes));
    return TASK_RESERVE(t, out->weights, most);
}

static status fit_samples(task *t, fitting *f) {
    decoder *d = f->decoder;
    track path = recording_track(f->input);
    sample_set samples;
    TRY(frame_check(t, &d->positions, &path.positions, "position"));
    TRY(reserve_samples(t, path.positions.rows, d->positions.axes, 0, &samples));
    for (size_t i = 0; i < path.positions.rows; i++) {
        double weight = track_weight(&path, i);
        if (weight > 0) {
            frame_place(&d->positions, matrix_row(&path.positions, i),
                        samples.coordinates + samples.count * samples.axes);
            samples.weights[samples.count++] = weight;
            f->sample_weight += weight;
        }
    }
    if (samples.count == 0) {
        return fail(t, STATUS_INVALID,
                    "position: expected a sample that is not a gap and has some weight, received "
                    "none in %zu rows",
                    path.positions.rows);
    }
    if (path.times.rows > 1) {
        TRY(median_step(t, path.times.data, path.times.rows, &d->sample_interval));
    }
    return cloud_build(t, &d->memory, &samples, &d->samples);
}

static double occupancy_of(const decoder *d, double bias) {
    return exp(d->positions.log_height - bias * M_LN2);
}

status decoder_occupancy_bias(task *t, const decoder *d, const double *positions, size_t count,
                              double *out) {
    position_source mean = {&d->samples, -log2(d->samples.weight)};
    TRY(position_sum(t, &(position_sum_request){&mean, 1, d->positions.axes, positions, count},
                     out));
    for (size_t i = 0; i < count; i++) {
        bool underflows = d->positions.log_height + out[i] * M_LN2 < -1075 * M_LN2;
        out[i] = underflows ? -INFINITY : -out[i];
    }
    return STATUS_OK;
}

static status fit_bins(task *t, const fitting *f) {
    decoder *d = f->decoder;
    size_t count = f->input->bin_centers.rows;
    size_t axes = d->positions.axes;
    double *centers = NULL;
    double *bias = NULL;
    TRY(ARENA_NEW(t, &d->memory, centers, count * axes));
    TRY(ARENA_NEW(t, &d->memory, bias, count));
    TRY(ARENA_NEW(t, &d->memory, d->occupancy, count));
    for (size_t bin = 0; bin < count; bin++) {
        frame_place(&d->positions, matrix_row(&f->input->bin_centers, bin), centers + bin * axes);
    }
    TRY(decoder_occupancy_bias(t, d, centers, count, bias));
    for (size_t bin = 0; bin < count; bin++) {
        d->occupancy[bin] = bias[bin] > -INFINITY ? occupancy_of(d, bias[bin]) : 0;
    }
    d->bins = (position_bins){.count = count, .axes = axes, .centers = centers, .bias = bias};
    return position_bins_cut(t, &d->memory, &d->bins);
}

/* Returns the spike's weight: zero if it is left out. */
static double locate_spike(const electrode_recording *input, const track *path, size_t spike,
                           double *position) {
    if (input->positions.rows > 0) {
        track given = {.positions = input->positions};
        memcpy(position, matrix_row(&input->positions, spike),
               input->positions.columns * sizeof *position);
        return track_weight(&given, spike);
    }
    const double *times = path->times.data;
    double time = ((const double *)input->spike_times.data)[spike];
    double weight = 0;
    bool is_sampled = time >= times[0] && time <= times[path->times.rows - 1];
    return is_sampled && track_locate(path, time, position, &weight) ? weight : 0;
}

static status fit_spikes(task *t, const fitting *f, const electrode_recording *input,
                         electrode *out) {
    decoder *d = f->decoder;
    track path = recording_track(f->input);
    sample_set spikes;
    TRY(make_frame(t, &d->memory, &input->mark_std, &input->marks, "marks", &out->marks));
    TRY(frame_check(t, &d->positions, &input->positions, "positions"));
    TRY(reserve_samples(t, input->marks.rows, d->positions.axes, out->marks.axes, &spikes));
    double total_weight = 0;
    for (size_t i = 0; i < input->marks.rows; i++) {
        double position[MOST_POSITION_AXES] = {0};
        double weight = locate_spike(input, &path, i, position);
        if (weight > 0) {
            double *row = spikes.coordinates + spikes.count * spikes.axes;
            frame_place(&d->positions, position, row);
            frame_place(&out->marks, matrix_row(&input->marks, i), row + spikes.position_axes);
            spikes.weights[spikes.count++] = weight;
            total_weight += weight;
        }
    }
    out->mean_rate = input->mean_rate.rows > 0 ? *(const double *)input->mean_rate.data
                                               : total_weight / f->sample_weight;
    if (!isfinite(out->mean_rate)) {
        return fail(t, STATUS_INVALID, "the mean rate overflows: the weights sum to only %g",
                    f->sample_weight);
    }
    return cloud_build(t, &d->memory, &spikes, &out->spikes);
}

static status fit_electrode(task *t, const fitting *f, const electrode_recording *input,
                            electrode *out) {
    decoder *d = f->decoder;
    const position_bins *bins = &d->bins;
    TRY(fit_spikes(t, f, input, out));
    TRY(ARENA_NEW(t, &d->memory, out->ground, bins->count));
    if (out->spikes.count == 0 || out->mean_rate == 0) {
        out->log_scale = -INFINITY;
        return STATUS_OK;
    }
    position_source rate = {&out->spikes, electrode_log2_rate(out)};
    out->log_scale = rate.log2_weight * M_LN2 + out->marks.log_height;
    TRY(position_sum(t, &(position_sum_request){&rate, 1, bins->axes, bins->centers, bins->count},
                     out->ground));
    for (size_t bin = 0; bin < bins->count; bin++) {
        out->ground[bin] = exp2(out->ground[bin] + bins->bias[bin]);
    }
    /* All that a clamped query can need, and some for unclamped ones where the floor is high. */
    double at_floor = fmin((LOG_FLOOR - out->log_scale) * M_LOG2E, -12);
    kernel_budget budget = {
        .least_exponent = at_floor - 2 - negligible_below(out->spikes.shape.tiles, INTENSITY_BITS),
        .bytes = (size_t)(f->cache_bytes_a_spike * (double)input->marks.rows),
    };
    return position_kernel_build(t, &d->memory, &out->spikes, bins, budget, out->blocks);
}

static status fit(task *t, const recording *input, size_t cache_bytes, decoder *d) {
    size_t spikes = 1;
    for (size_t e = 0; e < input->electrode_count; e++) {
        spikes += input->electrodes[e].marks.rows;
    }
    fitting f = {input, d, .cache_bytes_a_spike = (double)cache_bytes / (double)spikes};
    task_mark mark = task_take_mark(t);
    TRY(make_frame(t, &d->memory, &input->position_std, &input->bin_centers, "position_bin_centers",
                   &d->positions));
    TRY(fit_samples(t, &f));
    TRY(fit_bins(t, &f));
    task_rewind(t, mark);
    d->electrode_count = input->electrode_count;
    TRY(ARENA_NEW(t, &d->memory, d->electrodes, d->electrode_count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        status result = fit_electrode(t, &f, &input->electrodes[e], &d->electrodes[e]);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status decoder_fit(task *t, const recording *input, size_t cache_bytes, decoder **out) {
    decoder *d = memory_allocate_zeroed(1, sizeof *d);
    if (!d) {
        return fail_memory(t);
    }
    atomic_init(&d->holders, 1);
    arena_start(&d->memory, t);
    status result = fit(t, input, cache_bytes, d);
    if (result != STATUS_OK) {
        decoder_release(d);
        return result;
    }
    *out = d;
    return STATUS_OK;
}

void decoder_retain(decoder *d) {
    d->holders++;
}

void decoder_release(decoder *d) {
    if (d && --d->holders == 0) {
        arena_finish(&d->memory);
        memory_free(d);
    }
}

void decoder_warm(task *t, const decoder *d) {
    for (size_t e = 0; e < d->electrode_count; e++) {
        if (!electrode_is_silent(&d->electrodes[e])) {
            compute_warm(t, d->electrodes[e].blocks, INTENSITY_BLOCKS);
        }
    }
}

status decoder_summed_ground(task *t, const decoder *d, double rate_scale, double **out) {
    double *sums = NULL;
    TRY(TASK_NEW(t, sums, d->bins.count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        for (size_t bin = 0; bin < d->bins.count; bin++) {
            double ground = rate_scale * d->electrodes[e].ground[bin];
            sums[bin] += ground > LEAST_INTENSITY ? ground : LEAST_INTENSITY;
        }
    }
    *out = sums;
    return STATUS_OK;
}
