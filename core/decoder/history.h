/* All that a decoder has been given and still keeps, as one recording that grows in place. Only
 * the decoder's writer touches it. A zeroed history is empty and ready. */
#pragma once

#include "core/decoder/recording.h"

typedef struct {
    double *cells;
    size_t capacity;
} array_memory;

typedef struct {
    recording kept; /* has no bins before the first commit */
    array_memory arrays[RECORDING_ARRAYS];
    array_memory (*electrode_arrays)[ELECTRODE_ARRAYS];
    size_t bytes;
} history;

void history_free(history *h);

/* NULL before the first commit. */
static inline const recording *history_kept(const history *h) {
    return h->kept.bin_centers.rows > 0 ? &h->kept : NULL;
}

/* The recording as it would be with `more`, which has passed recording_check(), and without the
 * spikes that max_spikes then pushes out. It lasts until the next call. What is kept is unchanged.
 */
status history_extend(task *t, history *h, const recording *more, recording *whole);
/* Keeps the result of the last history_extend(). */
void history_commit(history *h, const recording *whole);
