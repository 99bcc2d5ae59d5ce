/* A decoder's samples, or one electrode's spikes, as a few immutable parts. The parts shrink
 * geometrically towards the newest row, and in a ring also towards the oldest. So a row that comes
 * or goes rebuilds only a small part, a larger one now and then, and no sum is ever subtracted
 * from.
 */
#pragma once

#include "core/density/position_kernel.h"
#include "core/density/position_sum.h"

enum { PART_SIZES = 5, MOST_PARTS = 2 * PART_SIZES + 1 };

typedef struct {
    arena *memory;     /* NULL until it is built */
    size_t first, end; /* rows, counted from the first that the series ever had */
    cloud cloud;       /* those that count: in the sampled times, in no gap, and of some weight */
    double weight;
    const double *log2_sums; /* of the weighted position kernels at each bin, if any row counts */
    /* For spikes given by their times: which later samples could move them. */
    double latest_time, earliest_waiting_time;
    size_t outside_count; /* of the sampled times */
    /* For spikes with marks: the position kernel, and the samples that it was divided by. */
    position_bins bins;
    block blocks[INTENSITY_BLOCKS];
    size_t sample_count;
    double sample_weight;
    bool is_steep; /* it has spikes where there were hardly any samples, which makes it slow */
} part;

/* Zeroed, it is empty. */
typedef struct {
    size_t first, end;      /* the rows that the history holds */
    size_t base, base_end;  /* the rows at the last fit of them all; parts are aligned to these */
    part parts[MOST_PARTS]; /* consecutive; spikes after the last one wait for their samples */
    size_t part_count;
    size_t kept;
    double weight;
    const double *log2_sums;
} series;

typedef struct {
    size_t added;
    size_t rows;  /* held from now on */
    size_t ready; /* the first so many of them belong in parts */
    bool is_ring;
    bool refits_all;
} series_change;

/* Sets the rows and the parts of `out`, with every part of `old` that can stay. */
void series_plan(const series *old, const series_change *change, series *out);
/* Builds a planned part from its rows that count. The task holds its memory. */
status part_build(task *t, const sample_set *rows, const position_bins *bins, part *p);
/* Once the parts are built: sets the totals, and has `home` hold the parts. */
status series_finish(task *t, arena *home, size_t bins, series *s);

/* The newest part in which a row counts. There must be one. */
const part *series_last_kept(const series *s);
/* Fills up to MOST_PARTS sources for position_sum(), with weights scaled, and counts them. */
size_t series_sources(const series *s, double log2_scale, position_source *out);
/* Like cloud_sum(), with the rows' own weights. */
status series_sum(task *t, const series *s, size_t axes, const double *targets, size_t count,
                  double *out);
