/* One version of a point in the tail. A deletion takes a slot too, so that an id's history is one
 * chain. */
#pragma once

#include "core/base/stable_array.h"
#include "core/segment/point.h"

enum { PAYLOAD_SIZE_BITS = 30 };

/* Aligned to four bytes, so that an odd number of vectors needs no padding. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t id_high, id_low, version;
    const char *payload;
    uint32_t previous; /* the id's slot before this one, or NO_SLOT */
    uint32_t payload_size : PAYLOAD_SIZE_BITS, is_uuid : 1, is_deletion : 1;
    uint32_t rows[]; /* one for each vector, or NO_ROW */
} point_slot;

static inline point_slot *slot_at(const stable_array *slots, size_t number) {
    return stable_array_at(slots, number);
}

static inline point_id slot_id(const point_slot *s) {
    return (point_id){s->id_high, s->id_low, s->is_uuid};
}
