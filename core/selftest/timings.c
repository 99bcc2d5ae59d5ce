#include "core/selftest/timings.h"

#include <math.h>

static double saving(const timing *at) {
    return at->cpu_seconds - at->gpu_seconds;
}

/* For small work, the GPU's time is all overhead and the CPU's is in proportion. */
static double against_fixed_cost(const timing *at) {
    return at->work * at->gpu_seconds / at->cpu_seconds;
}

/* Where the line through two savings reaches zero. */
static double break_even(const timing *less, const timing *more) {
    double growth = saving(more) - saving(less);
    return growth > 0 ? less->work - saving(less) * (more->work - less->work) / growth : INFINITY;
}

double timings_crossover(const timing *timings, size_t count) {
    size_t first_win = count;
    while (first_win > 0 && saving(&timings[first_win - 1]) > 0) {
        first_win--;
    }
    if (first_win == 0) {
        return against_fixed_cost(timings);
    }
    if (first_win < count) {
        return break_even(&timings[first_win - 1], &timings[first_win]);
    }
    const timing *largest = &timings[count - 1];
    bool is_overhead = largest->gpu_seconds < 2 * timings->gpu_seconds;
    return is_overhead ? against_fixed_cost(largest) : break_even(timings, largest);
}
