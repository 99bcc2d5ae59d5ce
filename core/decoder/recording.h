/* The raw inputs of a decoder, as a client sends them and as they are stored. Every array is a
 * matrix of doubles: a list is one column, and an absent array has no rows. The order of the
 * arrays is part of the stored format. */
#pragma once

#include "core/decoder/track.h"

enum { ELECTRODE_ARRAYS = 5, RECORDING_ARRAYS = 5 };

typedef union {
    struct {
        matrix mark_std;
        matrix marks; /* its columns count the features, even with no rows */
        matrix spike_times, positions;
        matrix mean_rate;
    };
    matrix arrays[ELECTRODE_ARRAYS];
} electrode_recording;

typedef struct {
    union {
        struct {
            matrix bin_centers, position_std;
            matrix position, position_time, weights;
        };
        matrix arrays[RECORDING_ARRAYS];
    };
    electrode_recording *electrodes;
    size_t electrode_count;
} recording;

static inline track recording_track(const recording *r) {
    return (track){.positions = r->position, .times = r->position_time, .weights = r->weights};
}

/* Checks the first part and what was appended to it, and gives the recording they make together.
 * It may borrow the parts' arrays. */
status recording_join(task *t, const recording *parts, size_t count, recording *out);
