/* The exact median step of a list of times that grows. It keeps only the steps near the median, and
 * goes through them all again when the median has drifted out of those. */
#pragma once

#include "core/base/task.h"

enum { MEDIAN_WINDOW = 1024 };

/* Zeroed, it has seen no times. A copy is independent of the original. */
typedef struct {
    size_t steps;
    size_t below; /* the rank of window[0] */
    size_t count;
    double window[MEDIAN_WINDOW]; /* sorted */
} running_median;

/* `times` begins with those of the last call. The median is zero for fewer than two. */
status running_median_update(task *t, running_median *m, const double *times, size_t count,
                             double *median);
