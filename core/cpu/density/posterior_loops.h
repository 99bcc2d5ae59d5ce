/* The inner loops of the filter and the smoother, once for each instruction set. All are in
 * doubles, since a lone random walk may reach a far bin only through a tail of 1e-300. Rows of bins
 * are padded to a whole number of panels. */
#pragma once

#include "core/base/runtime.h"

enum { PANEL_BINS = 16, GROUP_NODES = 8 };

/* The entries of a matrix that lead to one run of PANEL_BINS outputs. */
typedef struct {
    size_t count;
    const uint32_t *inputs;
    const double *weights; /* [input][PANEL_BINS]; consecutive panels may share them */
} panel;

/* A symmetric kernel along the middle axis of a grid [outer][nodes][inner]. Every axis of the grid
 * is padded to a whole number of groups, and there are two or more. */
typedef struct {
    size_t outer, nodes, inner;
    const double *kernel;       /* nodes x nodes */
    const uint32_t (*reach)[2]; /* for each group, the range of nodes outside which it is zero */
} grid_axis;

/* One time bin of the filter. Its causal posterior is prior * gain * scale, for each state. */
typedef struct {
    double *continuous;       /* the prior */
    const double *fragmented; /* the prior, over `level` */
    double level;
    double *gain; /* the likelihood, times any constant; zero in the padding */
    double scale;
} filter_row;

/* What the future multiplies a causal posterior by. */
typedef struct {
    const double *spread, *weights; /* the continuous state's: spread * weights + `continuous` */
    double continuous, fragmented;
} backward_factors;

/* A posterior before it is normalised. */
typedef struct {
    double *continuous, *fragmented;
    double masses[2];
} state_rows;

typedef struct {
    double (*highest)(const double *values, size_t count);
    /* Sets the gain to exp(logs - top), and each state's sum of prior * gain. `logs` is not padded.
     */
    void (*weigh)(const filter_row *row, const double *logs, size_t count, double top,
                  double masses[2]);
    /* The continuous state's causal posterior, times `weights`. */
    void (*depart)(const filter_row *row, const double *weights, size_t padded, double *out);
    void (*multiply_panels)(const panel *panels, size_t count, const double *in, double added,
                            double *out);
    void (*multiply_axis)(const grid_axis *axis, const double *in, double added, double *out);
    void (*combine)(const filter_row *row, const backward_factors *by, size_t padded,
                    state_rows *out);
    /* Writes both padded states, scaled, and returns the first bin with the highest sum of them. */
    uint32_t (*report)(const state_rows *states, double scale, size_t padded, float *out);
    /* out = scale * posterior / prior, or zero where the prior is. Returns its sum. */
    double (*divide)(const double *posterior, const double *prior, double scale, size_t padded,
                     double *out);
} posterior_loops;

extern const posterior_loops posterior_loops_portable, posterior_loops_avx2, posterior_loops_avx512,
    posterior_loops_neon;

const posterior_loops *posterior_loops_for(instruction_set isa);

/* Has this thread take subnormal numbers as zero, where they would be slow, and returns the mode
 * to restore. */
unsigned flush_subnormals(void);
void restore_subnormals(unsigned mode);
