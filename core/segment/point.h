#pragma once

#include "core/segment/point_id.h"

#define NO_SLOT UINT32_MAX
#define NO_ROW UINT32_MAX
/* The highest numbers stand for "none" and the like. */
#define MOST_SLOTS (UINT32_MAX - 16)

typedef struct {
    point_id id;
    uint64_t version; /* the write that made it */
    span payload;     /* a JSON object, as it arrived; empty if there is none */
} point;
