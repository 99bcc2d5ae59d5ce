/* The log likelihood of a recording's spikes in each time bin. */
#pragma once

#include "core/decoder/schedule.h"

/* At every position bin, a few rows at a time. */
typedef struct {
    size_t rows, bins;
    const uint32_t *spike_counts;
    uint32_t *most_likely_bins; /* set for the rows made so far */
    struct likelihood_state *state;
} likelihood;

status likelihood_begin(task *t, const decoder *d, const decoding_request *request,
                        likelihood *out);
/* Makes the next `count` rows. With `out` NULL, only their most likely bins are kept. */
status likelihood_continue(task *t, likelihood *l, size_t count, float *out);
/* In place of that: gives the next row, which lasts until the next call. */
status likelihood_next_row(task *t, likelihood *l, const double **out);
/* Goes to the row `first`. Nothing is computed ahead for the rows from `end` on. */
void likelihood_seek(likelihood *l, size_t first, size_t end);

/* At the animal's own position. A row that needs a position from a gap is NaN. */
typedef struct {
    size_t rows;
    const uint32_t *spike_counts;
    double *values;
} local_likelihood;

status local_likelihood_compute(task *t, const decoder *d, const decoding_request *request,
                                track path, local_likelihood *out);
