/* An animal's positions over time. A sample with a NaN in it is a gap. */
#pragma once

#include "core/base/matrix.h"
#include "core/base/task.h"

/* Matrices of doubles, with a row for each sample. Times and weights may have no rows. */
typedef struct {
    matrix positions, times, weights;
    double max_jump; /* samples farther apart are not interpolated between */
} track;

status track_check(task *t, const track *path, size_t axes);
/* Refuses doubles that fall, and those that repeat unless they may. */
status times_check(task *t, const matrix *times, const char *what, bool may_repeat);
/* Refuses weights that are out of range, or not `count` of them. Having none is allowed. */
status weights_check(task *t, const matrix *weights, size_t count);
/* The last interval between rising times that starts at or before `time`, or else the first. */
size_t times_find_interval(const matrix *times, double time);
/* Refuses a matrix of another shape, unless it rightly has no rows. */
status shape_check(task *t, const matrix *m, const char *what, size_t rows, size_t columns);

/* Zero in a gap. */
double track_weight(const track *path, size_t sample);
/* The distance from the sample before. NaN next to a gap. */
double track_step(const track *path, size_t sample);
/* Interpolates, or extends the first or last segment. Of samples that share a time, the last stands
 * for that time. False next to a gap. */
bool track_locate(const track *path, double time, double *position, double *weight);
