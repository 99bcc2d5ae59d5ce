/* What a segment's sections hold. docs/storage.md describes them. */
#pragma once

#include "core/segment/segment.h"

enum {
    SECTION_HEADER, /* a segment_header, then a vector_header for each vector there was */
    SECTION_SLOTS,
    SECTION_PAYLOADS, /* each that is not empty, followed by a NUL */
    SECTION_ID_ORDER, /* slots by rising id, less the stubs */
    SECTION_ID_HASH,
    SECTIONS_BEFORE_VECTORS
};

/* Each vector's sections, from first_section_of(). */
enum {
    SECTION_LINKS,    /* for each slot */
    SECTION_RUNS,     /* for each 64 slots, their first link if the rest count up from it */
    SECTION_ORDINALS, /* for each row, rising */
    SECTION_OWNERS,   /* for each row, a slot with the id of its point */
    SECTION_OF_KIND,
    SECTIONS_A_VECTOR = SECTION_OF_KIND + VECTOR_SECTIONS
};

static inline size_t first_section_of(size_t field) {
    return SECTIONS_BEFORE_VECTORS + field * SECTIONS_A_VECTOR;
}

typedef struct {
    uint64_t slots, hash_seed;
} segment_header;

typedef struct {
    uint64_t rows, key;
} vector_header;

#define SLOT_HAS_UUID (UINT64_C(1) << 63)

typedef struct stored_slot {
    uint64_t id_high, id_low, version;
    uint64_t payload_end; /* and SLOT_HAS_UUID; the payload starts where the slot before ends */
} stored_slot;

/* A bucket of the id hash is zero, or a slot plus one under some bits of its id's hash. */
enum { BUCKET_SLOT_BITS = 25, BUCKET_SLOT_MASK = (1 << BUCKET_SLOT_BITS) - 1 };

static inline size_t first_bucket(uint64_t hash, size_t buckets) {
    return (size_t)((hash >> 32) * buckets >> 32);
}

static inline uint32_t bucket_tag(uint64_t hash) {
    return (uint32_t)hash << BUCKET_SLOT_BITS;
}

/* A table reads each part as whole chunks. */
size_t segment_slack(const layout *l);
