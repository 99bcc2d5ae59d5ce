/* The coordinates in which a Gaussian kernel is height * 2^-(squared distance). */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"

typedef struct {
    size_t axes;
    double *origin, *scale;
    double log_height;
    double reach; /* how many bandwidths from zero a value may lie before its logarithm overflows */
} frame;

#define REACH_OF_FLOATS 1e15
#define REACH_OF_DOUBLES 1e100

/* How squared distances are found. In the order of KERNEL_METHODS. */
typedef enum { METHOD_AUTO, METHOD_GEMM, METHOD_LOOP } kernel_method;
#define KERNEL_METHODS "auto gemm loop"

/* One positive number, or one for each axis. */
status bandwidth_check(task *t, const matrix *bandwidth, const char *what, size_t axes);

/* The caller provides `axes`, `reach` and zeroed arrays. The bandwidth has been checked. */
void frame_set_bandwidth(frame *f, const matrix *bandwidth);
/* A frame in the task with its origin at zero, which is enough for frame_check(). */
status frame_create(task *t, const matrix *bandwidth, size_t axes, double reach, frame *out);
/* Puts the origin among rows of doubles: at the median of a few, which no wild row can drag away.
 */
enum { FRAME_CENTRE_ROWS = 64 };
void frame_centre(frame *f, const matrix *rows);

void frame_place(const frame *f, const double *values, double *out);
status frame_place_rows(task *t, const frame *f, const matrix *rows, double **out);
/* Refuses rows of doubles beyond the reach. Gaps pass. */
status frame_check(task *t, const frame *f, const matrix *rows, const char *what);

/* Whether to expand the squares into a matrix product, where that is safe. */
bool method_expands(kernel_method method, size_t axes, size_t queries);
