/* Fitting a decoder. A first fit is an append to nothing. */
#include "core/decoder/decoder.h"

typedef struct {
    const decoder_change *change;
    const decoder *old; /* zeroed for a first fit */
    decoder *decoder;
    track path;
    bool has_new_occupancy;
    double cache_bytes_a_spike;
} fitting;

/* A fit costs about rows x (bins + ROW_COST), and up to this much takes a fraction of a
 * millisecond. */
enum { ROW_COST = 100, TRIFLING_COST = 1 << 17 };

/* How far a kernel over the occupancy may rise before the intensity needs its slow path. */
enum { STEEP_BITS = 64 };

static const series EMPTY_SERIES;

static status make_frame(task *t, arena *home, const matrix *bandwidth, const matrix *rows,
                         frame *out) {
    *out = (frame){.axes = rows->columns, .reach = REACH_OF_FLOATS};
    TRY(ARENA_NEW(t, home, out->origin, out->axes));
    TRY(ARENA_NEW(t, home, out->scale, out->axes));
    frame_set_bandwidth(out, bandwidth);
    frame_centre(out, rows);
    return STATUS_OK;
}

static status fit_bins(task *t, const recording *input, decoder *d) {
    size_t count = input->bin_centers.rows;
    size_t axes = input->bin_centers.columns;
    double *given = NULL;
    double *centers = NULL;
    double *no_bias = NULL;
    TRY(arena_create(t, &d->bin_memory));
    TRY(make_frame(t, d->bin_memory, &input->position_std, &input->bin_centers, &d->positions));
    TRY(ARENA_NEW(t, d->bin_memory, given, count * axes));
    TRY(ARENA_NEW(t, d->bin_memory, centers, count * axes));
    TRY(ARENA_NEW(t, d->bin_memory, no_bias, count));
    memcpy(given, input->bin_centers.data, count * axes * sizeof *given);
    for (size_t bin = 0; bin < count; bin++) {
        frame_place(&d->positions, given + bin * axes, centers + bin * axes);
    }
    d->bin_centers = given;
    d->bins = (position_bins){.count = count, .axes = axes, .centers = centers, .bias = no_bias};
    d->max_jump = number_or(&input->max_jump, INFINITY);
    d->max_spikes = number_or(&input->max_spikes, INFINITY);
    d->electrode_count = input->electrode_count;
    return position_bins_cut(t, d->bin_memory, &d->bins);
}

static status reserve_rows(task *t, const part *p, size_t position_axes, size_t mark_axes,
                           sample_set *out) {
    *out = (sample_set){.axes = position_axes + mark_axes, .position_axes = position_axes};
    TRY(TASK_RESERVE(t, out->coordinates, (p->end - p->first) * out->axes));
    return TASK_RESERVE(t, out->weights, p->end - p->first);
}

static status build_samples(task *t, const fitting *f, part *p) {
    const decoder *d = f->decoder;
    sample_set rows;
    TRY(reserve_rows(t, p, d->positions.axes, 0, &rows));
    for (size_t i = p->first; i < p->end; i++) {
        double weight = track_weight(&f->path, i);
        if (weight > 0) {
            frame_place(&d->positions, matrix_row(&f->path.positions, i),
                        rows.coordinates + rows.count * rows.axes);
            rows.weights[rows.count++] = weight;
        }
    }
    return part_build(t, &rows, &d->bins, p);
}

static status fit_occupancy(task *t, decoder *d) {
    double *bias = NULL;
    double *occupancy = NULL;
    TRY(ARENA_NEW(t, d->sample_memory, bias, d->bins.count));
    TRY(ARENA_NEW(t, d->sample_memory, occupancy, d->bins.count));
    double log2_weight = log2(d->samples->weight);
    double highest = decoder_highest_bias(d);
    d->unvisited_bins = 0;
    for (size_t bin = 0; bin < d->bins.count; bin++) {
        double exact = d->samples->kept > 0 ? log2_weight - d->samples->log2_sums[bin] : INFINITY;
        /* An unvisited bin stays in the kernels, since the animal may yet come there. */
        bias[bin] = fmin(exact, highest);
        occupancy[bin] = exact < highest ? exp(d->positions.log_height - exact * M_LN2) : 0;
        d->unvisited_bins += occupancy[bin] == 0;
    }
    d->bins.bias = bias;
    d->occupancy = occupancy;
    return STATUS_OK;
}

static void count_jumps(const fitting *f, size_t first) {
    decoder *d = f->decoder;
    for (size_t i = max_size(first, 1); i < f->path.times.rows; i++) {
        const double *from = matrix_row(&f->path.positions, i - 1);
        const double *to = matrix_row(&f->path.positions, i);
        double square = 0;
        for (size_t axis = 0; axis < d->positions.axes; axis++) {
            double step = (to[axis] - from[axis]) * d->positions.scale[axis];
            square += step * step;
        }
        if (square > JUMP_BANDWIDTHS * JUMP_BANDWIDTHS * M_LOG2E / 2) {
            d->jump_count++;
            d->longest_jump = fmax(d->longest_jump, track_step(&f->path, i));
        }
    }
}

static status fit_samples(task *t, const fitting *f) {
    decoder *d = f->decoder;
    const series *old = f->old->samples ? f->old->samples : &EMPTY_SERIES;
    size_t rows = f->path.positions.rows;
    series *samples = NULL;
    running_median *steps = NULL;
    TRY(arena_create(t, &d->sample_memory));
    TRY(ARENA_NEW(t, d->sample_memory, samples, 1));
    TRY(ARENA_NEW(t, d->sample_memory, steps, 1));
    series_plan(old, &(series_change){rows - old->end, rows, .ready = rows}, samples);
    for (part *p = samples->parts; p < samples->parts + samples->part_count; p++) {
        TRY(p->memory ? STATUS_OK : build_samples(t, f, p));
    }
    TRY(series_finish(t, d->sample_memory, d->bins.count, samples));
    if (f->old->steps) {
        *steps = *f->old->steps;
    }
    TRY(running_median_update(t, steps, f->path.times.data, f->path.times.rows,
                              &d->sample_interval));
    count_jumps(f, old->end);
    d->samples = samples;
    d->steps = steps;
    d->last_time = recording_last_time(f->change->whole);
    return fit_occupancy(t, d);
}

/* Returns the spike's weight: zero if it is left out. */
static double locate_spike(const electrode_recording *input, const track *path, size_t spike,
                           double *position) {
    if (input->positions.rows > 0) {
        track given = {.positions = input->positions, .weights = input->weights};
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

static void note_times(const fitting *f, const matrix *spike_times, size_t first, part *p) {
    const double *times = spike_times->data;
    double start = number_or(&f->path.times, INFINITY);
    p->latest_time = -INFINITY;
    p->earliest_waiting_time = INFINITY;
    for (size_t i = first; spike_times->rows > 0 && i < first + p->end - p->first; i++) {
        bool is_waiting = times[i] > f->decoder->last_time;
        p->latest_time = fmax(p->latest_time, times[i]);
        p->earliest_waiting_time = fmin(p->earliest_waiting_time, is_waiting ? times[i] : INFINITY);
        p->outside_count += is_waiting || times[i] < start;
    }
}

static status build_spikes(task *t, const fitting *f, const electrode_recording *input,
                           const electrode *e, part *p) {
    const decoder *d = f->decoder;
    size_t first = p->first - e->spikes->first;
    sample_set rows;
    TRY(reserve_rows(t, p, d->positions.axes, e->marks.axes, &rows));
    for (size_t i = first; i < first + p->end - p->first; i++) {
        double position[MOST_POSITION_AXES] = {0};
        double weight = locate_spike(input, &f->path, i, position);
        double *row = rows.coordinates + rows.count * rows.axes;
        if (weight > 0) {
            frame_place(&d->positions, position, row);
            rows.weights[rows.count++] = weight;
        }
        if (weight > 0 && e->marks.axes > 0) {
            frame_place(&e->marks, matrix_row(&input->marks, i), row + rows.position_axes);
        }
    }
    TRY(part_build(t, &rows, &d->bins, p));
    note_times(f, &input->spike_times, first, p);
    return STATUS_OK;
}

/* Whether the new samples reach a spike that was waiting, repeat the time of one, or are so many
 * that a steep part may now be mild. */
static bool is_outdated(const fitting *f, const part *p) {
    double first_time = number_or(&f->change->added->position_time, INFINITY);
    return p->earliest_waiting_time <= f->decoder->last_time ||
           (first_time == f->old->last_time && p->latest_time >= first_time) ||
           (p->is_steep && f->decoder->samples->kept >= 2 * p->sample_count);
}

/* Returns whether anything differs from `old`. */
static bool plan_spikes(const fitting *f, size_t index, const series *old, series *out) {
    const recording *added = f->change->added;
    const electrode_recording *input = &f->change->whole->electrodes[index];
    series_change change = {
        .added = added->electrode_count > 0 ? spike_count(&added->electrodes[index]) : 0,
        .rows = spike_count(input),
        .ready = spike_count(input),
        .is_ring = f->decoder->max_spikes < INFINITY,
        /* Without a sample, there was no occupancy to build kernels with. */
        .refits_all = f->has_new_occupancy && (!f->old->samples || f->old->samples->kept == 0),
    };
    const double *times = input->spike_times.data;
    while (input->spike_times.rows > 0 && change.ready > 0 &&
           times[change.ready - 1] > f->decoder->last_time) {
        change.ready--;
    }
    series_plan(old, &change, out);
    bool differs = change.added > 0 || !f->change->old;
    for (part *p = out->parts; p < out->parts + out->part_count; p++) {
        p->memory = p->memory && !is_outdated(f, p) ? p->memory : NULL;
        differs |= !p->memory;
    }
    return differs;
}

static size_t cached_bytes(const series *s) {
    size_t bytes = 0;
    for (const part *p = s->parts; p < s->parts + s->part_count; p++) {
        bytes += p->memory ? p->blocks[INTENSITY_VALUES].bytes : 0;
    }
    return bytes;
}

/* The origin may move only while no part is placed by it. */
static status fit_mark_frame(task *t, const electrode_recording *input, electrode *e) {
    const double *origin = e->marks.origin;
    TRY(make_frame(t, e->spike_memory, &input->mark_std, &input->marks, &e->marks));
    for (size_t i = 0; i < e->spikes->part_count; i++) {
        if (e->spikes->parts[i].memory) {
            memcpy(e->marks.origin, origin, e->marks.axes * sizeof *origin);
        }
    }
    return STATUS_OK;
}

static status fit_spikes(task *t, const fitting *f, const electrode_recording *input,
                         const series *plan, electrode *e) {
    series *spikes = NULL;
    TRY(arena_create(t, &e->spike_memory));
    TRY(ARENA_NEW(t, e->spike_memory, spikes, 1));
    *spikes = *plan;
    f->decoder->cached_bytes -= cached_bytes(e->spikes) - cached_bytes(plan);
    e->spikes = spikes;
    TRY(fit_mark_frame(t, input, e));
    for (part *p = spikes->parts; p < spikes->parts + spikes->part_count; p++) {
        TRY(p->memory ? STATUS_OK : build_spikes(t, f, input, e, p));
    }
    return series_finish(t, e->spike_memory, f->decoder->bins.count, spikes);
}

static status fit_ground(task *t, const decoder *d, const electrode_recording *input,
                         electrode *e) {
    bool is_sampled = d->samples->kept > 0;
    e->mean_rate =
        number_or(&input->mean_rate, is_sampled ? e->spikes->weight / d->samples->weight : 0);
    if (!isfinite(e->mean_rate)) {
        return fail(t, STATUS_INVALID, "the mean rate overflows: the weights sum to only %g",
                    d->samples->weight);
    }
    double *ground = NULL;
    TRY(arena_create(t, &e->ground_memory));
    TRY(ARENA_NEW(t, e->ground_memory, ground, d->bins.count));
    e->ground = ground;
    e->log_scale = -INFINITY;
    if (!is_sampled || e->spikes->kept == 0 || e->mean_rate == 0) {
        return STATUS_OK;
    }
    double log2_rate = electrode_log2_rate(e);
    e->log_scale = log2_rate * M_LN2 + e->marks.log_height;
    for (size_t bin = 0; bin < d->bins.count; bin++) {
        double exponent = log2_rate + e->spikes->log2_sums[bin] + d->bins.bias[bin];
        ground[bin] = d->occupancy[bin] > 0 ? exp2(exponent) : 0;
    }
    return STATUS_OK;
}

static status build_kernel(task *t, const fitting *f, const electrode *e, part *p) {
    const decoder *d = f->decoder;
    p->sample_count = d->samples->kept;
    p->sample_weight = d->samples->weight;
    for (size_t bin = 0; bin < d->bins.count; bin++) {
        p->is_steep |= p->log2_sums[bin] + d->bins.bias[bin] - p->cloud.log2_unit > STEEP_BITS;
    }
    /* All that a clamped query can need, and some for unclamped ones where the floor is high. */
    double at_floor = fmin((LOG_FLOOR - e->log_scale) * M_LOG2E - p->cloud.log2_unit, -12);
    size_t tiles = divide_up(e->spikes->kept, TILE_SAMPLES);
    kernel_budget budget = {
        .least_exponent = at_floor - 2 - negligible_below(tiles, INTENSITY_BITS),
        .bytes = (size_t)fmin(f->cache_bytes_a_spike * (double)(p->end - p->first),
                              (double)(f->change->cache_bytes - f->decoder->cached_bytes)),
    };
    TRY(position_bins_copy(t, p->memory, &d->bins, d->bins.bias, &p->bins));
    TRY(position_kernel_build(t, p->memory, &p->cloud, &p->bins, budget, p->blocks));
    f->decoder->cached_bytes += p->blocks[INTENSITY_VALUES].bytes;
    return STATUS_OK;
}

static status fit_electrode(task *t, const fitting *f, size_t index) {
    decoder *d = f->decoder;
    const electrode_recording *input = &f->change->whole->electrodes[index];
    electrode *e = &d->electrodes[index];
    *e = f->change->old ? f->old->electrodes[index] : (electrode){.spikes = &EMPTY_SERIES};
    series plan;
    bool has_new_spikes = plan_spikes(f, index, e->spikes, &plan);
    TRY(has_new_spikes ? fit_spikes(t, f, input, &plan, e) : STATUS_OK);
    if (has_new_spikes || f->has_new_occupancy ||
        number_or(&input->mean_rate, e->mean_rate) != e->mean_rate) {
        TRY(fit_ground(t, d, input, e));
    }
    bool needs_kernels = has_new_spikes && e->marks.axes > 0 && d->samples->kept > 0;
    for (size_t i = 0; needs_kernels && i < plan.part_count; i++) {
        part *p = (part *)&e->spikes->parts[i];
        TRY(!plan.parts[i].memory && p->cloud.count > 0 ? build_kernel(t, f, e, p) : STATUS_OK);
    }
    TRY(arena_hold(t, d->memory, e->spike_memory));
    return arena_hold(t, d->memory, e->ground_memory);
}

static void divide_cache(fitting *f) {
    const recording *whole = f->change->whole;
    size_t spikes = 1;
    for (size_t e = 0; e < whole->electrode_count; e++) {
        spikes += whole->electrodes[e].marks.rows;
    }
    f->cache_bytes_a_spike = (double)f->change->cache_bytes / (double)spikes;
}

static status fit(task *t, const decoder_change *change, const decoder **out) {
    static const decoder nothing;
    arena *memory = NULL;
    decoder *d = NULL;
    TRY(arena_create(t, &memory));
    TRY(ARENA_NEW(t, memory, d, 1));
    fitting f = {change, change->old ? change->old : &nothing, d, recording_track(change->whole),
                 .has_new_occupancy = !change->old || change->added->position.rows > 0};
    *d = *f.old;
    d->memory = memory;

    task_mark mark = task_take_mark(t);
    TRY(change->old ? STATUS_OK : fit_bins(t, change->whole, d));
    TRY(f.has_new_occupancy ? fit_samples(t, &f) : STATUS_OK);
    TRY(arena_hold(t, memory, d->bin_memory));
    TRY(arena_hold(t, memory, d->sample_memory));
    task_rewind(t, mark);

    divide_cache(&f);
    TRY(ARENA_NEW(t, memory, d->electrodes, d->electrode_count));
    for (size_t e = 0; e < d->electrode_count; e++) {
        status result = fit_electrode(t, &f, e);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
        task_rewind(t, mark);
    }
    *out = d;
    return STATUS_OK;
}

status decoder_fit(task *t, const decoder_change *change, const decoder **out) {
    const recording *whole = change->whole;
    size_t rows = whole->position.rows;
    for (size_t e = 0; e < whole->electrode_count; e++) {
        rows += round_up(spike_count(&whole->electrodes[e]) + 1, TILE_SAMPLES);
    }
    decoder_change anew = {NULL, whole, whole, change->cache_bytes};
    return fit(t, rows * (whole->bin_centers.rows + ROW_COST) <= TRIFLING_COST ? &anew : change,
               out);
}
