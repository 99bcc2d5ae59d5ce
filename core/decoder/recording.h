/* The raw inputs of a decoder, as a client sends them and as they are stored. Every array is a
 * matrix of doubles: a list is one column, and an absent array has no rows. The order of the
 * arrays is part of the stored format. */
#pragma once

#include <math.h>

#include "core/decoder/track.h"

enum { ELECTRODE_ARRAYS = 6, RECORDING_ARRAYS = 7 };

typedef union {
    struct {
        matrix mark_std;
        matrix
            marks; /* its columns count the features, even with no rows; a sorted unit has none */
        matrix spike_times, positions;
        matrix mean_rate;
        matrix weights;
    };
    matrix arrays[ELECTRODE_ARRAYS];
} electrode_recording;

typedef struct {
    union {
        struct {
            matrix bin_centers, position_std;
            matrix position, position_time, weights;
            matrix max_jump, max_spikes;
        };
        matrix arrays[RECORDING_ARRAYS];
    };
    electrode_recording *electrodes;
    size_t electrode_count;
} recording;

/* The value of an array that holds one number or none. */
static inline double number_or(const matrix *m, double absent) {
    return m->rows > 0 && m->columns > 0 ? *(const double *)m->data : absent;
}

static inline track recording_track(const recording *r) {
    return (track){r->position, r->position_time, r->weights, number_or(&r->max_jump, INFINITY)};
}

/* Minus infinity without times. */
static inline double recording_last_time(const recording *r) {
    const double *times = r->position_time.data;
    return r->position_time.rows > 0 ? times[r->position_time.rows - 1] : -INFINITY;
}

static inline size_t spike_count(const electrode_recording *e) {
    return max_size(e->spike_times.rows, e->positions.rows);
}

/* Refuses what is not a row of features for each spike. A sorted unit's spikes need no rows. */
status marks_check(task *t, const matrix *marks, size_t spikes, size_t features);

/* Refuses what cannot follow `earlier`, which is NULL for a decoder's first input. */
status recording_check(task *t, const recording *more, const recording *earlier);
/* Refuses a checked input that is valid but surely a mistake. Stored ones are exempt. */
status recording_check_sense(task *t, const recording *more, const recording *earlier);
/* Puts each electrode's spikes in the order of their times. The caller's arrays are not changed. */
status recording_sort(task *t, const recording *input, recording *out);
