#include "core/base/histogram.h"

#include <math.h>

/* Bucket b holds the values up to 2^((b - BUCKET_OF_ONE) / STEPS). */
enum { STEPS = 4, BUCKET_OF_ONE = 20 * STEPS };

static size_t bucket_of(double value) {
    double bucket = ceil(log2(value) * STEPS) + BUCKET_OF_ONE;
    return (size_t)fmin(fmax(bucket, 0), HISTOGRAM_BUCKETS - 1);
}

void histogram_add(histogram *h, double value) {
    atomic_fetch_add_explicit(&h->buckets[bucket_of(value)], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&h->millionths, (uint64_t)llround(value * 1e6), memory_order_relaxed);
}

uint64_t histogram_count_to(const histogram *h, double bound) {
    uint64_t count = 0;
    for (size_t bucket = 0, last = bucket_of(bound); bucket <= last; bucket++) {
        count += h->buckets[bucket];
    }
    return count;
}

uint64_t histogram_count(const histogram *h) {
    return histogram_count_to(h, INFINITY);
}

double histogram_sum(const histogram *h) {
    return (double)h->millionths * 1e-6;
}

double histogram_quantile(const histogram *h, double share) {
    double wanted = share * (double)histogram_count(h);
    uint64_t seen = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += h->buckets[bucket];
        if (seen > 0 && (double)seen >= wanted) {
            return exp2((bucket - BUCKET_OF_ONE - 0.5) / STEPS);
        }
    }
    return 0;
}
