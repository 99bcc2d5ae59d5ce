/* A token bucket that holds a minute's operations. A zeroed one is full. Any thread may call. */
#pragma once

#include "core/base/common.h"

typedef struct {
    _Atomic size_t per_minute; /* the bucket is filled when this changes */
    _Atomic double full_at;    /* on clock_seconds() */
} rate_limit;

/* Zero if the operations may go ahead. Otherwise it takes nothing, and gives the seconds to wait.
 */
double rate_limit_take(rate_limit *bucket, size_t per_minute, size_t operations);
