/* The spikes of a decoding request, checked and sorted into its time bins. */
#pragma once

#include "core/decoder/intensity.h"

/* Matrices of doubles, with a row for each spike. */
typedef struct {
    matrix spike_times, marks;
    matrix positions; /* optional, for the local likelihood */
} decoding_spikes;

typedef struct {
    matrix time_bin_edges;
    const decoding_spikes *electrodes;
    size_t electrode_count;
    bool half_open;
    bool has_rate_scale;
    intensity_options options;
} decoding_request;

/* One electrode's spikes, by rising row. */
typedef struct {
    size_t count;
    uint32_t *rows;
    uint32_t *indexes; /* in the request */
    double *marks;     /* placed in the electrode's frame */
} scheduled_spikes;

typedef struct {
    size_t rows;
    uint32_t *spike_counts; /* for each row */
    scheduled_spikes *electrodes;
    uint32_t *order; /* the electrode of each spike, row after row */
} schedule;

status schedule_make(task *t, const decoder *d, const decoding_request *request, schedule *out);
