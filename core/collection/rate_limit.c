#include "core/collection/rate_limit.h"

#include <math.h>
#include <stdatomic.h>

#include "core/base/clock.h"

enum { MINUTE_SECONDS = 60 };

double rate_limit_take(rate_limit *bucket, size_t per_minute, size_t operations) {
    if (atomic_exchange(&bucket->per_minute, per_minute) != per_minute) {
        bucket->full_at = 0;
    }
    double cost = MINUTE_SECONDS * (double)operations / (double)per_minute;
    for (double full_at = bucket->full_at;;) {
        double now = clock_seconds();
        double owed = fmax(full_at - now, 0) + cost;
        if (owed > MINUTE_SECONDS) {
            return owed - MINUTE_SECONDS;
        }
        if (atomic_compare_exchange_weak(&bucket->full_at, &full_at, now + owed)) {
            return 0;
        }
    }
}
