/* The log joint mark intensity of decoding spikes at every position bin. */
#pragma once

#include "core/decoder/decoder.h"

typedef struct {
    bool clamp;
    kernel_method method;
    double rate_scale;
} intensity_options;

typedef struct {
    const decoder *decoder;
    const electrode *electrode;
    intensity_options options;
    const double *marks; /* placed in the electrode's frame */
    size_t count;
    float *out; /* count x bins */
} intensity_request;

/* What an intensity of zero is reported as. */
static inline double intensity_floor(const intensity_options *options) {
    return options->clamp ? LOG_FLOOR : -INFINITY;
}

status intensity_compute(task *t, const intensity_request *request);
/* The same, sharing a pass with concurrent small requests, and timed as the task's engine. */
status intensity_compute_joined(task *t, intensity_request *request);

/* The rows with nothing above LOG_FLOOR. */
size_t intensity_rows_at_floor(const float *values, size_t rows, size_t bins);
