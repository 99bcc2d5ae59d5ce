/* Sums of Gaussian kernels. Coordinates are centred and scaled in double precision, so that a
 * sample's term is 2^(bias - squared distance); that power of two is its "exponent". */
#pragma once

#include <math.h>

#include "core/compute/block.h"
#include "core/compute/operations/datatype.h"

enum {
    MOST_POSITION_AXES = 3,
    TILE_SAMPLES = 32, /* near neighbours, which are skipped or summed together */
    STRIP_BINS = 16,   /* the same for position bins */
    PATCH_VALUES = TILE_SAMPLES * STRIP_BINS,
    /* A factor of a term is held as a float from 2^(LIFT - RANGE) to 2^LIFT, so that a product of
     * two is never subnormal and a tile's sum never overflows. Smaller factors are raised. */
    FACTOR_RANGE = 123,
    FACTOR_LIFT = 60
};

/* A cloud is one block of weighted samples, in tiles, with a box around each tile. */
typedef struct {
    size_t tiles, axes;
} cloud_shape;

/* Each array has a row for each axis. A last tile is padded with samples of no weight. */
typedef struct {
    size_t tiles, axes;
    size_t stride, box_stride;   /* doubles in a row of samples, and of boxes */
    const double *bias;          /* log2 of each weight; at most 0 */
    const double *expanded_bias; /* less the squared length of the sample's mark */
    const double *coordinates;
    const double *top_bias, *low, *high;
} cloud_view;

static inline size_t cloud_doubles(cloud_shape shape) {
    return (2 + shape.axes) * shape.tiles * TILE_SAMPLES +
           (1 + 2 * shape.axes) * round_up(shape.tiles, TILE_SAMPLES);
}

static inline cloud_view cloud_view_of(cloud_shape shape, const void *data) {
    cloud_view view;
    view.tiles = shape.tiles;
    view.axes = shape.axes;
    view.stride = shape.tiles * TILE_SAMPLES;
    view.box_stride = round_up(shape.tiles, TILE_SAMPLES);
    view.bias = (const double *)data;
    view.expanded_bias = view.bias + view.stride;
    view.coordinates = view.expanded_bias + view.stride;
    view.top_bias = view.coordinates + shape.axes * view.stride;
    view.low = view.top_bias + view.box_stride;
    view.high = view.low + shape.axes * view.box_stride;
    return view;
}

/* The same samples, seen along only some of their axes. */
static inline cloud_view cloud_view_axes(cloud_view view, size_t first, size_t count) {
    view.axes = count;
    view.coordinates += first * view.stride;
    view.low += first * view.box_stride;
    view.high += first * view.box_stride;
    return view;
}

/* Terms this many powers of two below a sum change it by under 2^-bits, all together. */
static inline double negligible_below(size_t tiles, double bits) {
    return bits + log2((double)tiles * TILE_SAMPLES);
}

enum { KERNEL_SUM_BITS = 24, INTENSITY_BITS = 16 };

/* The one block is a cloud. The output is a double for each target: log2 of the sum of all terms.
 */
typedef struct {
    cloud_shape shape;
    size_t axes; /* the cloud's first so many take part */
    const double *targets;
    size_t target_count;
} kernel_sum_arguments;

/* Position bins, in strips. A last strip is padded by repeating its last bin. */
typedef struct {
    double coordinates[MOST_POSITION_AXES][STRIP_BINS]; /* zero on unused axes */
    double bias[STRIP_BINS];     /* log2 of the kernel's height over the occupancy */
    uint32_t column[STRIP_BINS]; /* in the output */
} strip;

/* A tile's position kernel over a strip, divided by the occupancy. Its values are [sample][bin],
 * each a factor relative to 2^most. */
typedef struct {
    float most, least; /* bounds on the exponents; `most` is a whole number */
    uint32_t slot;     /* where its values are cached */
} patch;

#define PATCH_NOT_CACHED UINT32_MAX

enum {
    INTENSITY_SPIKES,  /* a cloud: position axes, then mark axes */
    INTENSITY_STRIPS,  /* strip[strips] */
    INTENSITY_PATCHES, /* patch[tiles][strips], then one for each tile with its highest `most` */
    INTENSITY_VALUES,  /* float[slots][PATCH_VALUES] */
    INTENSITY_BLOCKS
};

/* The output is floats, queries x columns: max(floor, log_scale + log(sum of terms)). Columns in no
 * strip are left undefined. Where a sum spans more than floats can hold, its entry is NaN. */
typedef struct {
    cloud_shape shape;
    size_t position_axes, strips, columns;
    const double *marks;
    size_t query_count;
    bool expand;             /* find mark distances by a matrix product */
    double log_scale, floor; /* natural logarithms; a floor of minus infinity is none */
    uint8_t *unsettled;      /* out, for each query: 1 if its row has a NaN, else 0 */
    double spare_bits;       /* with a floor: a back end may keep this many fewer INTENSITY_BITS */
    bool is_cold;            /* a hint: the values are too many to be in a processor's cache */
} intensity_arguments;

/* The exponent of a sum that lies at the floor, rounded down. */
static inline double intensity_floor_exponent(const intensity_arguments *arguments) {
    return floor((arguments->floor - arguments->log_scale) * M_LOG2E);
}

/* Kernels between queries and some of a dense table's rows, whose cells are the blocks. If
 * `summed`, the output is a double for each query: log2 of the sum of its terms. Otherwise it is
 * floats, queries x row_count: log_height plus each term's natural logarithm. */
typedef struct {
    size_t axes, chunk_shift;
    enum datatype datatype;
    const uint32_t *rows; /* NULL for the first row_count */
    const double *bias;   /* finite, for each of those rows; NULL for zeros */
    size_t row_count;
    const double *origin, *scale; /* what places a row; the queries are placed already */
    const double *queries;
    size_t query_count;
    bool expand, summed;
    double log_height;
} row_kernels_arguments;

/* Up to this squared length of a sample, expanding the square costs under 1e-5 in rounding. */
static inline double longest_to_expand(size_t axes) {
    return 1e10 / (double)(axes + 3);
}

#define DENSITY_OPERATIONS(X)                                                                      \
    X(KERNEL_SUM, kernel_sum) X(INTENSITY, intensity) X(ROW_KERNELS, row_kernels)
