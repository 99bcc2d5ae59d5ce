/* The kernel between an electrode's spikes and the position bins, cut into patches. */
#pragma once

#include "core/density/cloud.h"

typedef struct {
    size_t count, axes;
    const double *centers; /* placed in the position frame */
    /* log2 of the kernel's height over the occupancy. Finite. */
    const double *bias;
    size_t strip_count;
    block strips;
} position_bins;

/* Sets `strips` and `strip_count` from the rest. */
status position_bins_cut(task *t, arena *home, position_bins *bins);
/* A copy of bins that are cut already, with another bias. It borrows their centres. */
status position_bins_copy(task *t, arena *home, const position_bins *bins, const double *bias,
                          position_bins *out);

typedef struct {
    double least_exponent; /* a patch that stays below this is not worth keeping */
    size_t bytes;
} kernel_budget;

/* Fills the blocks that OP_INTENSITY reads. Patches are cached from the highest down, as far as
 * the budget goes; kernels recompute the others when they need them. */
status position_kernel_build(task *t, arena *home, const cloud *spikes, const position_bins *bins,
                             kernel_budget budget, block out[INTENSITY_BLOCKS]);
