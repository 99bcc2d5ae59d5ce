/* One operation's times on the CPU and the GPU at several sizes, and what follows from them. */
#pragma once

#include "core/compute/backend.h"

typedef struct {
    double work; /* the call's cpu_seconds */
    double cpu_seconds;
    double gpu_seconds;
} timing;

/* The work from which the GPU is faster; infinity if it never will be. There is at least one
 * timing, and they are in rising order of work. */
double timings_crossover(const timing *timings, size_t count);
