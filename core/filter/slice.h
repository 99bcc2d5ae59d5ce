#pragma once

#include "core/segment/point_id.h"

/* One of `total` disjoint parts of all ids, the same as Qdrant's. */
typedef struct {
    uint64_t index, total;
} id_slice;

status slice_parse(task *t, const json *node, id_slice *out);
bool slice_contains(id_slice slice, point_id id);
