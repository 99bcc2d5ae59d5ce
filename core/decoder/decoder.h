/* A fitted decoder. It never changes, so any thread reads it without locks. Appending makes a new
 * one, which shares most of its memory with the old. docs/decoders.md has the mathematics. */
#pragma once

#include "core/decoder/median.h"
#include "core/decoder/recording.h"
#include "core/decoder/series.h"
#include "core/density/frame.h"

#define LEAST_INTENSITY 1e-15
#define LOG_FLOOR (-34.538776394910684)

/* A step between samples of more bandwidths than this looks like a jump. */
enum { JUMP_BANDWIDTHS = 4 };

typedef struct {
    arena *spike_memory, *ground_memory;
    frame marks; /* without axes for a sorted unit */
    const series *spikes;
    double mean_rate;
    /* An intensity's logarithm less that of its sum of terms; minus infinity if it is silent. */
    double log_scale;
    const double *ground; /* for each bin */
} electrode;

typedef struct decoder {
    arena *memory; /* holds the decoder itself, and the other arenas */
    arena *bin_memory, *sample_memory;
    frame positions;
    const double *bin_centers; /* as they were given */
    position_bins bins;        /* parts take their strips from here, and fill in the bias */
    const double *occupancy;
    size_t unvisited_bins; /* where the occupancy is zero */
    const series *samples;
    const running_median *steps;
    double sample_interval; /* the median; zero without times */
    double last_time;
    double max_jump, max_spikes; /* infinite if there is none */
    size_t jump_count;
    double longest_jump;
    electrode *electrodes;
    size_t electrode_count;
    size_t cached_bytes; /* of position kernels */
} decoder;

typedef struct {
    const decoder *old;     /* NULL for a first fit, which adds the whole */
    const recording *added; /* to what `old` was fitted to */
    const recording *whole;
    size_t cache_bytes; /* of position kernels */
} decoder_change;

/* The task holds the result, through its `memory`. */
status decoder_fit(task *t, const decoder_change *change, const decoder **out);
/* Makes it resident on the GPU, if there is one. */
void decoder_warm(task *t, const decoder *d);

/* At placed positions, log2 of the kernel's height over the occupancy, or minus infinity where
 * there is no occupancy. */
status decoder_occupancy_bias(task *t, const decoder *d, const double *positions, size_t count,
                              double *out);
/* The sum over electrodes, each scaled and then raised to LEAST_INTENSITY, for each bin. */
status decoder_summed_ground(task *t, const decoder *d, double rate_scale, double **out);

enum { MOST_WARNINGS = 2 };

/* Sentences on what looks wrong with the recording. */
status decoder_warnings(task *t, const decoder *d, const char *out[MOST_WARNINGS], size_t *count);

static inline bool electrode_is_silent(const electrode *e) {
    return e->log_scale == -INFINITY;
}

/* log2 of the mean rate over the spikes' weight. */
static inline double electrode_log2_rate(const electrode *e) {
    return log2(e->mean_rate) - log2(e->spikes->weight);
}

/* Those that are held, and do not count. */
static inline size_t electrode_dropped_spikes(const electrode *e) {
    return e->spikes->end - e->spikes->first - e->spikes->kept;
}

/* The bias beyond which the occupancy underflows. */
static inline double decoder_highest_bias(const decoder *d) {
    return 1075 + d->positions.log_height * M_LOG2E;
}
