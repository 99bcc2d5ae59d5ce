/* Many sums of kernels over positions at a cost of samples + targets, not their product. A Gaussian
 * is the convolution of two narrower ones: samples are spread on a lattice with one, and targets
 * read it with the other. All terms are positive, so the error is relative. */
#pragma once

#include "core/density/cloud.h"

enum { LATTICE_LEAST_TAPS = 24, LATTICE_MOST_TAPS = 96 };

/* Three axes always: unused ones come first, with one node each. */
typedef struct {
    size_t axes;
    size_t taps; /* nodes that a point touches along an axis */
    double corner[MOST_POSITION_AXES];
    size_t nodes[MOST_POSITION_AXES];
    double *values;
    double weight; /* spread so far */
} lattice;

/* The nodes needed for targets between `low` and `high`. */
double lattice_node_count(size_t axes, size_t taps, const double *low, const double *high);
status lattice_create(task *t, size_t axes, size_t taps, const double *low, const double *high,
                      lattice *out);
status lattice_spread(task *t, lattice *l, const cloud *c, double weight);
/* log2 of the sum, to 3e-7 of the sum; NaN where it is too small for these taps to vouch for. */
double lattice_read(const lattice *l, const double *target);
