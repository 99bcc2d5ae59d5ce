/* Which shard holds a point's vectors, and what a shard keeps of a write. */
#pragma once

#include "core/segment/record.h"

/* Stored data depends on this, so it can never change. */
static inline uint32_t shard_of_point(point_id id, uint32_t shards) {
    return (uint32_t)((point_id_hash(id, UINT64_C(0x616b696e)) >> 32) * shards >> 32);
}

/* From a sound record of the whole collection to one in the layout, which may be a shard's: every
 * change, and the rows of its own points. */
status record_for_shard(task *t, const layout *l, record *r);
