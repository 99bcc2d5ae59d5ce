/* Counts of positive values in buckets 2^(1/4) apart, from a millionth up. Any thread may add or
 * read at any time. A zeroed histogram is empty and ready. */
#pragma once

#include <stdatomic.h>

#include "core/base/common.h"

enum { HISTOGRAM_BUCKETS = 176 };

typedef struct {
    _Atomic uint64_t buckets[HISTOGRAM_BUCKETS];
    _Atomic uint64_t millionths;
} histogram;

void histogram_add(histogram *h, double value);
uint64_t histogram_count(const histogram *h);
double histogram_sum(const histogram *h);
/* Within 10% of the true quantile; zero when empty. */
double histogram_quantile(const histogram *h, double share);
/* How many values are at most `bound`. Exact where `bound` is a power of two. */
uint64_t histogram_count_to(const histogram *h, double bound);
