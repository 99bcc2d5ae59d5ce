/* A collection's named vectors, which are fixed when it is created. */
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
layout *layout_retain(layout *l);
/* NULL is allowed. */
void layout_release(layout *l);
