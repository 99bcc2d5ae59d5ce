/* A fitted decoder. It never changes, so any thread reads it without locks; appending fits a new
 * one. docs/density.md has the mathematics. */
#pragma once

#include "core/decoder/recording.h"
#include "core/density/frame.h"
#include "core/density/position_kernel.h"

#define LEAST_INTENSITY 1e-15
#define LOG_FLOOR (-34.538776394910684)

typedef struct {
    frame marks;
    cloud spikes; /* those kept: inside the sampled times, in no gap, and of some weight */
    double mean_rate;
    /* An intensity's logarithm less that of its sum of terms; minus infinity if it is silent. */
    double log_scale;
    double *ground; /* for each bin */
    block blocks[INTENSITY_BLOCKS];
} electrode;

typedef struct decoder {
    _Atomic size_t holders;
    arena memory;
    frame positions;
    position_bins bins;
    double *occupancy;
    cloud samples;
    double sample_interval; /* the median; zero without times */
    electrode *electrodes;
    size_t electrode_count;
} decoder;

/* From a joined recording. The caller holds the result. */
status decoder_fit(task *t, const recording *input, size_t cache_bytes, decoder **out);
void decoder_retain(decoder *d);
void decoder_release(decoder *d);
/* Makes it resident on the GPU, if there is one. */
void decoder_warm(task *t, const decoder *d);

/* At placed positions, what `bins.bias` is at the bins. */
status decoder_occupancy_bias(task *t, const decoder *d, const double *positions, size_t count,
                              double *out);
/* The sum over electrodes, each scaled and then raised to LEAST_INTENSITY, for each bin. */
status decoder_summed_ground(task *t, const decoder *d, double rate_scale, double **out);

static inline bool electrode_is_silent(const electrode *e) {
    return e->log_scale == -INFINITY;
}

/* log2 of the mean rate over the spikes' weight. */
static inline double electrode_log2_rate(const electrode *e) {
    return log2(e->mean_rate) - log2(e->spikes.weight);
}
