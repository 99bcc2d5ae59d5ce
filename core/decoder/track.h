/* An animal's positions over time. A sample with a NaN in it is a gap. */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"

/* Matrices of doubles, with a row for each sample. Times and weights may have no rows. */
typedef struct {
    matrix positions, times, weights;
} track;

status track_check(task *t, const track *path, size_t axes);
/* Refuses doubles that do not rise strictly. */
status times_check(task *t, const matrix *times, const char *what);
/* The last interval between rising times that starts at or before `time`, or else the first. */
size_t times_find_interval(const matrix *times, double time);
/* Refuses a matrix of another shape, unless it rightly has no rows. */
status shape_check(task *t, const matrix *m, const char *what, size_t rows, size_t columns);

/* Zero in a gap. */
double track_weight(const track *path, size_t sample);
/* Interpolates, or extends the first or last segment. False next to a gap. */
bool track_locate(const track *path, double time, double *position, double *weight);
