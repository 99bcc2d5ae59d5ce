/* An animal's positions over time. A sample with a NaN in it is a gap. */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"

/* Matrices of doubles, with a row for each sample. Times and weights may have no rows. */
typedef struct {
    matrix positions, times, weights;
    size_t segment; /* the last one used, where the next search begins */
} track;

status track_check(task *t, const track *path, size_t axes);
/* Refuses doubles that do not rise strictly. */
status times_check(task *t, const matrix *times, const char *what);
/* Refuses a matrix of another shape, unless it rightly has no rows. */
status shape_check(task *t, const matrix *m, const char *what, size_t rows, size_t columns);

/* Zero in a gap. */
double track_weight(const track *path, size_t sample);
/* Interpolates, or extends the first or last segment. False next to a gap. */
bool track_locate(track *path, double time, double *position, double *weight);
