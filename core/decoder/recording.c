#include "core/decoder/recording.h"

#include "core/base/limit.h"
#include "core/compute/operations/density.h"
#include "core/density/frame.h"

static double cell_or_only(const matrix *m, size_t index) {
    return ((const double *)m->data)[m->rows * m->columns == 1 ? 0 : index];
}

/* An appended part may repeat what the first part fixed, but not change it. */
static status check_unchanged(task *t, const matrix *given, const matrix *fixed, const char *what,
                              size_t count) {
    for (size_t i = 0; given->rows > 0 && i < count; i++) {
        if (cell_or_only(given, i) != cell_or_only(fixed, i)) {
            return fail(t, STATUS_INVALID,
                        "%s cannot change: expected %.17g as number %zu, received %.17g", what,
                        cell_or_only(fixed, i), i, cell_or_only(given, i));
        }
    }
    return STATUS_OK;
}

static status check_bandwidth(task *t, const matrix *given, const matrix *fixed, const char *what,
                              size_t axes) {
    if (given == fixed || given->rows > 0) {
        TRY(bandwidth_check(t, given, what, axes));
    }
    return check_unchanged(t, given, fixed, what, axes);
}

static status check_electrode(task *t, const electrode_recording *e,
                              const electrode_recording *first, size_t axes) {
    size_t spikes = e->marks.rows;
    size_t features = first->marks.columns;
    if (features == 0) {
        return fail(t, STATUS_INVALID, "n_features is required where there are no marks");
    }
    TRY(limit_check(t, LIMIT_DIMENSIONS, features));
    if (e->marks.columns != features && (spikes > 0 || e->marks.columns > 0)) {
        return fail(t, STATUS_INVALID, "marks: expected %zu features, received %zu", features,
                    e->marks.columns);
    }
    TRY(check_bandwidth(t, &e->mark_std, &first->mark_std, "mark_std", features));
    TRY(shape_check(t, &e->mean_rate, "mean_rate", min_size(e->mean_rate.rows, 1), 1));
    if (e->mean_rate.rows > 0 && !(cell_or_only(&e->mean_rate, 0) >= 0)) {
        return fail(t, STATUS_INVALID, "mean_rate: expected 0 or more, received %g",
                    cell_or_only(&e->mean_rate, 0));
    }
    if (spikes > 0 && (e->positions.rows > 0) == (e->spike_times.rows > 0)) {
        return fail(t, STATUS_INVALID,
                    "expected either spike_times or positions for the %zu marks, received %s",
                    spikes, e->positions.rows > 0 ? "both" : "neither");
    }
    return e->positions.rows > 0 ? shape_check(t, &e->positions, "positions", spikes, axes)
                                 : shape_check(t, &e->spike_times, "spike_times", spikes, 1);
}

static status check_part(task *t, const recording *part, const recording *first) {
    size_t bins = first->bin_centers.rows;
    size_t axes = first->bin_centers.columns;
    if (bins == 0 || axes == 0 || axes > MOST_POSITION_AXES) {
        return fail(t, STATUS_INVALID,
                    "position_bin_centers: expected one or more rows of 1 to %d numbers, received "
                    "%zu rows of %zu",
                    MOST_POSITION_AXES, bins, axes);
    }
    if (part->bin_centers.rows > 0) {
        TRY(shape_check(t, &part->bin_centers, "position_bin_centers", bins, axes));
    }
    TRY(check_unchanged(t, &part->bin_centers, &first->bin_centers, "position_bin_centers",
                        bins * axes));
    TRY(check_bandwidth(t, &part->position_std, &first->position_std, "position_std", axes));
    track path = recording_track(part);
    TRY(track_check(t, &path, axes));
    if (first->electrode_count == 0) {
        return fail(t, STATUS_INVALID, "electrodes: expected one or more, received none");
    }
    if (part->electrode_count != first->electrode_count && part->electrode_count > 0) {
        return fail(t, STATUS_INVALID, "electrodes: expected %zu, received %zu",
                    first->electrode_count, part->electrode_count);
    }
    for (size_t e = 0; e < part->electrode_count; e++) {
        status result = check_electrode(t, &part->electrodes[e], &first->electrodes[e], axes);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
    }
    return STATUS_OK;
}

static status check_seams(task *t, const recording *parts, size_t count) {
    const matrix *earlier = &parts[0].position_time;
    for (size_t i = 1; i < count; i++) {
        const matrix *times = &parts[i].position_time;
        if (parts[i].position.rows == 0) {
            continue;
        }
        if ((times->rows > 0) != (earlier->rows > 0)) {
            return fail(t, STATUS_INVALID, "position_time: expected %s, as the decoder has %s",
                        earlier->rows > 0 ? "a time for each sample" : "none",
                        earlier->rows > 0 ? "times" : "no times");
        }
        if (times->rows > 0 && cell_or_only(times, 0) <= cell_or_only(earlier, earlier->rows - 1)) {
            return fail(t, STATUS_INVALID,
                        "position_time[0]: expected a time after the decoder's last, %.17g, "
                        "received %.17g",
                        cell_or_only(earlier, earlier->rows - 1), cell_or_only(times, 0));
        }
        earlier = times;
    }
    return STATUS_OK;
}

/* Stacks the matrices on *out, which is the first of them. */
static status stack(task *t, const matrix *pieces, size_t count, matrix *out) {
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += pieces[i].rows;
        out->columns = pieces[i].rows > 0 ? pieces[i].columns : out->columns;
    }
    if (rows == out->rows) {
        return STATUS_OK;
    }
    double *cells = NULL;
    TRY(TASK_RESERVE(t, cells, rows * out->columns));
    out->rows = rows;
    out->data = cells;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].rows > 0) {
            memcpy(cells, pieces[i].data, pieces[i].rows * out->columns * sizeof *cells);
            cells += pieces[i].rows * out->columns;
        }
    }
    return STATUS_OK;
}

/* Where some parts have weights, the samples of the others weigh 1. */
static status join_weights(task *t, const recording *parts, size_t count, recording *out) {
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        any |= parts[i].weights.rows > 0;
    }
    if (!any) {
        return STATUS_OK;
    }
    double *cells = NULL;
    TRY(TASK_RESERVE(t, cells, out->position.rows));
    out->weights = (matrix){NUMBERS_DOUBLE, out->position.rows, 1, cells};
    for (size_t i = 0; i < count; i++) {
        for (size_t row = 0; row < parts[i].position.rows; row++) {
            *cells++ = parts[i].weights.rows > 0 ? cell_or_only(&parts[i].weights, row) : 1;
        }
    }
    return STATUS_OK;
}

/* `pieces` has room for three arrays of each part. */
static status join_electrode(task *t, const recording *parts, size_t count, size_t e,
                             matrix *pieces, recording *out) {
    electrode_recording *joined = &out->electrodes[e];
    *joined = parts[0].electrodes[e];
    for (size_t i = 0; i < count; i++) {
        electrode_recording part = {0};
        part = parts[i].electrode_count > 0 ? parts[i].electrodes[e] : part;
        pieces[i] = part.marks;
        pieces[count + i] = part.spike_times;
        pieces[2 * count + i] = part.positions;
        joined->mean_rate = part.mean_rate.rows > 0 ? part.mean_rate : joined->mean_rate;
    }
    TRY(stack(t, pieces, count, &joined->marks));
    TRY(stack(t, pieces + count, count, &joined->spike_times));
    TRY(stack(t, pieces + 2 * count, count, &joined->positions));
    if (joined->spike_times.rows > 0 && joined->positions.rows > 0) {
        return fail(t, STATUS_INVALID,
                    "electrodes[%zu]: spike_times and positions cannot be mixed; expected the form "
                    "that the electrode has",
                    e);
    }
    if (joined->spike_times.rows > 0 && out->position_time.rows == 0) {
        return fail(t, STATUS_INVALID, "position_time is required: electrodes[%zu] has spike_times",
                    e);
    }
    return STATUS_OK;
}

status recording_join(task *t, const recording *parts, size_t count, recording *out) {
    matrix *pieces = NULL;
    TRY(TASK_NEW(t, pieces, 3 * count));
    for (size_t i = 0; i < count; i++) {
        TRY(check_part(t, &parts[i], &parts[0]));
        pieces[i] = parts[i].position;
        pieces[count + i] = parts[i].position_time;
    }
    TRY(check_seams(t, parts, count));
    *out = parts[0];
    TRY(stack(t, pieces, count, &out->position));
    TRY(stack(t, pieces + count, count, &out->position_time));
    TRY(join_weights(t, parts, count, out));
    TRY(TASK_NEW(t, out->electrodes, out->electrode_count));
    for (size_t e = 0; e < out->electrode_count; e++) {
        TRY(join_electrode(t, parts, count, e, pieces, out));
    }
    return STATUS_OK;
}
