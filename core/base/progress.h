/* How far long work has come, for another thread to read. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

/* A stage of the work, which moves `share` from `from` to `to`. A zeroed one reports nothing. */
typedef struct {
    _Atomic double *share;
    double from, to;
} progress;

static inline void progress_report(progress p, size_t done, size_t total) {
    if (p.share && total > 0) {
        *p.share = p.from + (p.to - p.from) * (double)done / (double)total;
    }
}
