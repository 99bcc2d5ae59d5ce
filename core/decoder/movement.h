/* How the continuous state moves in one time bin: a matrix of weights from row to column, held in
 * the form that is cheapest to multiply by. Rows of bins are padded to whole panels. */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"
#include "core/compute/operations/density.h"
#include "core/cpu/density/posterior_loops.h"

/* Bins that follow each other in a grid too. */
typedef struct {
    size_t bin, cell, count;
} bin_run;

typedef struct {
    const posterior_loops *loops;
    size_t bins, padded;
    const double *row_sums; /* the weights of a row need not sum to 1 */
    /* Panels of the matrix and of its transpose. */
    const panel *forward, *backward;
    /* Or else a random walk on a grid, which is one kernel along each axis. */
    size_t axis_count, cell_count;
    grid_axis axes[MOST_POSITION_AXES];
    const bin_run *runs;
    size_t run_count;
    double *grids[MOST_POSITION_AXES + 1]; /* the input, whose holes stay zero, then each product */
} movement;

/* Weights below `least` may be left out. Both matrices are of doubles, with a row for each bin. */
status movement_of_walk(task *t, const matrix *centers, double variance, double least,
                        movement *out);
status movement_of_matrix(task *t, const matrix *weights, double least, movement *out);

/* Gives a copy of the struct scratch of its own. */
status movement_make_scratch(task *t, movement *m);

/* out = in times the matrix, plus `added`. */
void movement_forward(const movement *m, const double *in, double added, double *out);
/* out = the matrix times in. */
void movement_backward(const movement *m, const double *in, double *out);
