#include "core/decoder/recording.h"

#include <stdlib.h>

#include "core/base/limit.h"
#include "core/compute/operations/density.h"
#include "core/density/frame.h"
#include "core/density/select.h"

/* Appended spikes may wait for this many samples before they seem to be on another clock. */
enum { MOST_SAMPLES_AHEAD = 1000 };

static double cell_or_only(const matrix *m, size_t index) {
    return ((const double *)m->data)[m->rows * m->columns == 1 ? 0 : index];
}

/* An append may repeat what the first input fixed, but not change it. */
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

static status check_reach(task *t, const matrix *bandwidth, const matrix *rows, const char *what) {
    frame f;
    if (rows->rows == 0) {
        return STATUS_OK;
    }
    TRY(frame_create(t, bandwidth, rows->columns, REACH_OF_FLOATS, &f));
    return frame_check(t, &f, rows, what);
}

static status check_number(task *t, const matrix *m, const char *what, double least) {
    TRY(shape_check(t, m, what, min_size(m->rows, 1), 1));
    if (!(number_or(m, least) >= least)) {
        return fail(t, STATUS_INVALID, "%s: expected %g or more, received %g", what, least,
                    number_or(m, least));
    }
    return STATUS_OK;
}

static status check_setting(task *t, const matrix *given, const matrix *fixed, const char *what,
                            double least) {
    TRY(check_number(t, given, what, least));
    if (given->rows > fixed->rows) {
        return fail(t, STATUS_INVALID, "%s cannot change: the decoder was made without it", what);
    }
    return check_unchanged(t, given, fixed, what, 1);
}

status marks_check(task *t, const matrix *marks, size_t spikes, size_t features) {
    if (features == 0 && marks->columns > 0) {
        return fail(t, STATUS_INVALID,
                    "marks: expected none, as this is a sorted unit, received %zu features",
                    marks->columns);
    }
    return features > 0 ? shape_check(t, marks, "marks", spikes, features) : STATUS_OK;
}

static status check_marks(task *t, const electrode_recording *e, const electrode_recording *first) {
    size_t features = first->marks.columns;
    if (features == 0 && first->mark_std.rows > 0) {
        return fail(t, STATUS_INVALID,
                    "n_features is required where there are no marks; for a sorted unit, leave "
                    "out mark_std");
    }
    if (features == 0) {
        return marks_check(t, &e->marks, 0, 0);
    }
    TRY(limit_check(t, LIMIT_DIMENSIONS, features));
    if (e->marks.columns != features && (e->marks.rows > 0 || e->marks.columns > 0)) {
        return fail(t, STATUS_INVALID, "marks: expected %zu features, received %zu", features,
                    e->marks.columns);
    }
    TRY(check_bandwidth(t, &e->mark_std, &first->mark_std, "mark_std", features));
    TRY(marks_check(t, &e->marks, e->marks.rows > 0 ? e->marks.rows : spike_count(e), features));
    return check_reach(t, &first->mark_std, &e->marks, "marks");
}

static status check_electrode(task *t, const electrode_recording *e,
                              const electrode_recording *first, const recording *fixed) {
    size_t spikes = e->marks.rows > 0 ? e->marks.rows : spike_count(e);
    bool is_placed = e->positions.rows > 0;
    TRY(check_marks(t, e, first));
    TRY(check_number(t, &e->mean_rate, "mean_rate", 0));
    if (spikes > 0 && is_placed == (e->spike_times.rows > 0)) {
        return fail(t, STATUS_INVALID,
                    "expected either spike_times or positions for the %zu spikes, received %s",
                    spikes, is_placed ? "both" : "neither");
    }
    if (spikes > 0 && spike_count(first) > 0 && is_placed != (first->positions.rows > 0)) {
        return fail(t, STATUS_INVALID,
                    "spike_times and positions cannot be mixed; expected the form that the "
                    "electrode has");
    }
    if (!is_placed && e->weights.rows > 0) {
        return fail(t, STATUS_INVALID,
                    "weights go with positions; a spike given by its time has the samples' weight");
    }
    if (!is_placed) {
        return shape_check(t, &e->spike_times, "spike_times", spikes, 1);
    }
    TRY(shape_check(t, &e->positions, "positions", spikes, fixed->bin_centers.columns));
    TRY(check_reach(t, &fixed->position_std, &e->positions, "positions"));
    return weights_check(t, &e->weights, spikes);
}

static status check_settings(task *t, const recording *more, const recording *fixed) {
    size_t bins = fixed->bin_centers.rows;
    size_t axes = fixed->bin_centers.columns;
    if (bins == 0 || axes == 0 || axes > MOST_POSITION_AXES) {
        return fail(t, STATUS_INVALID,
                    "position_bin_centers: expected one or more rows of 1 to %d numbers, received "
                    "%zu rows of %zu",
                    MOST_POSITION_AXES, bins, axes);
    }
    if (more->bin_centers.rows > 0) {
        TRY(shape_check(t, &more->bin_centers, "position_bin_centers", bins, axes));
    }
    TRY(check_unchanged(t, &more->bin_centers, &fixed->bin_centers, "position_bin_centers",
                        bins * axes));
    TRY(check_bandwidth(t, &more->position_std, &fixed->position_std, "position_std", axes));
    TRY(check_reach(t, &fixed->position_std, &more->bin_centers, "position_bin_centers"));
    TRY(check_setting(t, &more->max_jump, &fixed->max_jump, "max_jump", 0));
    return check_setting(t, &more->max_spikes, &fixed->max_spikes, "max_spikes", 1);
}

static status check_seam(task *t, const recording *more, const recording *earlier) {
    bool has_times = earlier->position_time.rows > 0;
    if (more->position.rows == 0 || earlier->position.rows == 0) {
        return STATUS_OK;
    }
    if ((more->position_time.rows > 0) != has_times) {
        return fail(t, STATUS_INVALID, "position_time: expected %s, as the decoder has %s",
                    has_times ? "a time for each sample" : "none",
                    has_times ? "times" : "no times");
    }
    if (has_times && cell_or_only(&more->position_time, 0) < recording_last_time(earlier)) {
        return fail(t, STATUS_INVALID,
                    "position_time[0]: expected a time at or after the decoder's last, %.17g, "
                    "received %.17g",
                    recording_last_time(earlier), cell_or_only(&more->position_time, 0));
    }
    return STATUS_OK;
}

static status check_times_are_known(task *t, const recording *spikes, const recording *samples) {
    bool lacks_times = samples->position.rows > 0 && samples->position_time.rows == 0;
    for (size_t e = 0; lacks_times && e < spikes->electrode_count; e++) {
        if (spikes->electrodes[e].spike_times.rows > 0) {
            return fail(t, STATUS_INVALID,
                        "position_time is required: electrodes[%zu] has spike_times", e);
        }
    }
    return STATUS_OK;
}

status recording_check(task *t, const recording *more, const recording *earlier) {
    const recording *fixed = earlier ? earlier : more;
    TRY(check_settings(t, more, fixed));
    track path = recording_track(more);
    TRY(track_check(t, &path, fixed->bin_centers.columns));
    TRY(check_reach(t, &fixed->position_std, &more->position, "position"));
    if (fixed->electrode_count == 0) {
        return fail(t, STATUS_INVALID, "electrodes: expected one or more, received none");
    }
    if (more->electrode_count != fixed->electrode_count && more->electrode_count > 0) {
        return fail(t, STATUS_INVALID, "electrodes: expected %zu, received %zu",
                    fixed->electrode_count, more->electrode_count);
    }
    for (size_t e = 0; e < more->electrode_count; e++) {
        status result = check_electrode(t, &more->electrodes[e], &fixed->electrodes[e], fixed);
        if (result != STATUS_OK) {
            return fail_within(t, result, "electrodes[%zu]", e);
        }
    }
    if (earlier) {
        TRY(check_seam(t, more, earlier));
        TRY(check_times_are_known(t, more, earlier));
        TRY(check_times_are_known(t, earlier, more));
    }
    return check_times_are_known(t, more, more);
}

static status check_some_sample_counts(task *t, const recording *input) {
    track path = recording_track(input);
    for (size_t i = 0; i < path.positions.rows; i++) {
        if (track_weight(&path, i) > 0) {
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_INVALID,
                "position: expected a sample that is not a gap and has some weight, received none "
                "in %zu rows",
                path.positions.rows);
}

/* Refuses timed spikes of which none comes within `slack` of the sampled times. */
static status check_clock(task *t, const recording *input, double start, double end, double slack) {
    double first = INFINITY;
    double last = -INFINITY;
    for (size_t e = 0; e < input->electrode_count; e++) {
        const matrix *spikes = &input->electrodes[e].spike_times;
        for (size_t i = 0; i < spikes->rows; i++) {
            double time = cell_or_only(spikes, i);
            if (time >= start - slack && time <= end + slack) {
                return STATUS_OK;
            }
            first = fmin(first, time);
            last = fmax(last, time);
        }
    }
    if (first > last) {
        return STATUS_OK;
    }
    if (input->position_time.rows == 0) {
        return fail(t, STATUS_INVALID, "position and position_time are required with spike_times");
    }
    return fail(t, STATUS_INVALID,
                "spike_times: every spike lies outside position_time, which runs from %.15g to "
                "%.15g, while the spikes run from %.15g to %.15g; are they on another clock?",
                start, end, first, last);
}

status recording_check_sense(task *t, const recording *more, const recording *earlier) {
    double start = number_or(&more->position_time, INFINITY);
    double end = recording_last_time(more);
    if (!earlier) {
        TRY(more->position.rows > 0 ? check_some_sample_counts(t, more) : STATUS_OK);
        return check_clock(t, more, start, end, 0);
    }
    start = number_or(&earlier->position_time, start);
    if (!(end > start)) {
        return STATUS_OK;
    }
    double steps = (double)(earlier->position_time.rows + more->position_time.rows - 1);
    return check_clock(t, more, start, end, (end - start) * fmax(1, MOST_SAMPLES_AHEAD / steps));
}

static int compare_spikes(const void *a, const void *b) {
    const keyed *first = a;
    const keyed *second = b;
    if (first->key != second->key) {
        return first->key < second->key ? -1 : 1;
    }
    return (first->index > second->index) - (first->index < second->index);
}

static status reorder(task *t, const keyed *order, matrix *m) {
    double *cells = NULL;
    TRY(TASK_RESERVE(t, cells, m->rows * m->columns));
    for (size_t i = 0; m->columns > 0 && i < m->rows; i++) {
        memcpy(cells + i * m->columns, matrix_row(m, order[i].index), m->columns * sizeof *cells);
    }
    m->data = cells;
    return STATUS_OK;
}

static status sort_electrode(task *t, electrode_recording *e) {
    const double *times = e->spike_times.data;
    size_t count = e->spike_times.rows;
    size_t sorted = 1;
    while (sorted < count && times[sorted] >= times[sorted - 1]) {
        sorted++;
    }
    if (sorted >= count) {
        return STATUS_OK;
    }
    keyed *order = NULL;
    TRY(TASK_RESERVE(t, order, count));
    for (size_t i = 0; i < count; i++) {
        order[i] = (keyed){times[i], (uint32_t)i};
    }
    qsort(order, count, sizeof *order, compare_spikes);
    TRY(reorder(t, order, &e->spike_times));
    return reorder(t, order, &e->marks);
}

status recording_sort(task *t, const recording *input, recording *out) {
    *out = *input;
    TRY(TASK_RESERVE(t, out->electrodes, input->electrode_count));
    for (size_t e = 0; e < input->electrode_count; e++) {
        out->electrodes[e] = input->electrodes[e];
        TRY(sort_electrode(t, &out->electrodes[e]));
    }
    return STATUS_OK;
}
