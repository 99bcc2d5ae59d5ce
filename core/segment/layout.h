/* A collection's named vectors, which never change: to add or remove one, the collection is
 * replaced by another over the same segments. */
#pragma once

#include <stdatomic.h>

#include "core/vectors/vectors.h"

/* One of `count` shares of a collection's vectors. Zeroed, it is all of them. */
typedef struct {
    uint32_t index, count;
} shard;

/* A shard's layout has a placeholder for each vector, and then the vectors themselves, which have
 * rows only for the shard's own points. */
typedef struct layout {
    struct layout *whole; /* as clients see it: this one, unless it is a shard's */
    shard shard;
    atomic_size_t references;
    atomic_size_t snapshots; /* alive now, across all of the collection's generations */
    uint64_t owner;          /* of its vectors' blocks on the GPU */
    size_t count;
    vector_spec specs[];
} layout;

/* Refuses specs that no collection can have. */
status layout_encode(task *t, const vector_spec *specs, size_t count, span *out);
/* Makes the encoded layout of a whole collection that of a shard. */
status layout_encode_shard(task *t, shard share, span *bytes);
/* The other way, for the bytes that the layout was decoded from. */
span layout_whole_bytes(const layout *l, span bytes);
/* The caller holds the one reference. */
status layout_decode(task *t, span bytes, layout **out);
static inline bool layout_is_sharded(const layout *l) {
    return l->whole != l;
}

/* The place of the vector with that key, or else their count. */
size_t layout_find(const layout *l, uint64_t key);
layout *layout_retain(layout *l);
/* NULL is allowed. */
void layout_release(layout *l);
