#include "core/decoder/track.h"

#include <math.h>

static const double MOST_WEIGHT = 1e100;

status shape_check(task *t, const matrix *m, const char *what, size_t rows, size_t columns) {
    if (m->rows != rows) {
        return fail(t, STATUS_INVALID, "%s: expected %zu rows, received %zu", what, rows, m->rows);
    }
    if (rows > 0 && m->columns != columns) {
        return fail(t, STATUS_INVALID, "%s: expected rows of %zu numbers, received %zu", what,
                    columns, m->columns);
    }
    return STATUS_OK;
}

status times_check(task *t, const matrix *times, const char *what, bool may_repeat) {
    TRY(shape_check(t, times, what, times->rows, 1));
    const double *values = times->data;
    for (size_t i = 1; i < times->rows; i++) {
        if (!(values[i] > values[i - 1] || (may_repeat && values[i] == values[i - 1]))) {
            return fail(t, STATUS_INVALID,
                        "%s[%zu]: expected increasing times, received %.17g after %.17g", what, i,
                        values[i], values[i - 1]);
        }
    }
    return STATUS_OK;
}

status weights_check(task *t, const matrix *weights, size_t count) {
    if (weights->rows > 0) {
        TRY(shape_check(t, weights, "weights", count, 1));
    }
    const double *values = weights->data;
    for (size_t i = 0; i < weights->rows; i++) {
        if (!(values[i] >= 0 && values[i] <= MOST_WEIGHT)) {
            return fail(t, STATUS_INVALID,
                        "weights[%zu]: expected a number from 0 to %g, received %g", i, MOST_WEIGHT,
                        values[i]);
        }
    }
    return STATUS_OK;
}

status track_check(task *t, const track *path, size_t axes) {
    size_t count = path->positions.rows;
    TRY(shape_check(t, &path->positions, "position", count, axes));
    if (path->times.rows > 0) {
        TRY(shape_check(t, &path->times, "position_time", count, 1));
        TRY(times_check(t, &path->times, "position_time", true));
    }
    return weights_check(t, &path->weights, count);
}

static bool is_gap(const track *path, size_t sample) {
    const double *position = matrix_row(&path->positions, sample);
    bool gap = false;
    for (size_t axis = 0; axis < path->positions.columns; axis++) {
        gap |= isnan(position[axis]) != 0;
    }
    return gap;
}

double track_weight(const track *path, size_t sample) {
    if (is_gap(path, sample)) {
        return 0;
    }
    return path->weights.rows > 0 ? ((const double *)path->weights.data)[sample] : 1;
}

double track_step(const track *path, size_t sample) {
    const double *from = matrix_row(&path->positions, sample - 1);
    const double *to = matrix_row(&path->positions, sample);
    double square = 0;
    for (size_t axis = 0; axis < path->positions.columns; axis++) {
        square += (to[axis] - from[axis]) * (to[axis] - from[axis]);
    }
    return sqrt(square);
}

/* Times are mostly even, so the search gallops from where even ones would put it. */
size_t times_find_interval(const matrix *times, double time) {
    const double *values = times->data;
    size_t last = times->rows - 1;
    if (last < 2 || time < values[1] || time >= values[last - 1]) {
        return last < 2 || time < values[1] ? 0 : last - 1;
    }
    double share = (time - values[0]) / (values[last] - values[0]);
    size_t low = share > 0 && share < 1 ? (size_t)(share * (double)(last - 1)) : 0;
    size_t end = low + 1;
    for (size_t step = 1; values[low] > time; step *= 2) {
        end = low;
        low -= min_size(step, low);
    }
    for (size_t step = 1; values[end] <= time; step *= 2) {
        low = end;
        end = min_size(end + step, last);
    }
    while (end - low > 1) {
        size_t middle = low + (end - low) / 2;
        *(values[middle] <= time ? &low : &end) = middle;
    }
    return low;
}

bool track_locate(const track *path, double time, double *position, double *weight) {
    const double *times = path->times.data;
    size_t before = times_find_interval(&path->times, time);
    size_t after = min_size(before + 1, path->times.rows - 1);
    /* A time on a sample needs neither neighbour. */
    before = time == times[after] ? after : before;
    after = time == times[before] ? before : after;
    if (is_gap(path, before) || is_gap(path, after)) {
        return false;
    }
    if (before != after &&
        (times[before] == times[after] || track_step(path, after) > path->max_jump)) {
        bool is_later = time - times[before] > times[after] - time;
        before = after = is_later ? after : before;
    }
    double share = before == after ? 0 : (time - times[before]) / (times[after] - times[before]);
    const double *from = matrix_row(&path->positions, before);
    const double *to = matrix_row(&path->positions, after);
    for (size_t axis = 0; axis < path->positions.columns; axis++) {
        position[axis] = from[axis] + share * (to[axis] - from[axis]);
    }
    double first_weight = track_weight(path, before);
    *weight = first_weight + share * (track_weight(path, after) - first_weight);
    return true;
}
