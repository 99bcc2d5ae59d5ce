/* Partial sorting. */
#pragma once

#include "core/base/task.h"

typedef struct {
    double key;
    uint32_t index;
} keyed;

/* Leaves no higher key before items[rank], and no lower one after it. No key may be NaN. */
void select_rank(keyed *items, size_t count, size_t rank);

/* Each step between times, of which there is one more than `steps`. */
status list_steps(task *t, const double *times, size_t steps, keyed **out);
/* The median step between two or more times. */
status median_step(task *t, const double *times, size_t count, double *out);
