/* A collection's named vectors, which never change: to add or remove one, the collection is
 * replaced by another over the same segments. */
#pragma once

#include <stdatomic.h>

#include "core/vectors/vectors.h"

typedef struct {
    atomic_size_t references;
    atomic_size_t snapshots; /* alive now, across all of the collection's generations */
    uint64_t owner;          /* of its vectors' blocks on the GPU */
    size_t count;
    vector_spec specs[];
} layout;

/* Refuses specs that no collection can have. */
status layout_encode(task *t, const vector_spec *specs, size_t count, span *out);
/* The caller holds the one reference. */
status layout_decode(task *t, span bytes, layout **out);
/* The place of the vector with that key, or else their count. */
size_t layout_find(const layout *l, uint64_t key);
layout *layout_retain(layout *l);
/* NULL is allowed. */
void layout_release(layout *l);
