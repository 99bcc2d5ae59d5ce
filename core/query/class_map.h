/* Which classes each row is in. The classes are the values at one payload key. */
#pragma once

#include "core/segment/snapshot.h"

typedef struct {
    size_t count;
    /* JSON, rising: false, true, numbers, then strings by their bytes. */
    const span *names;
    /* Row r is in classes[starts[r]] up to classes[starts[r + 1]]: in none if its point is masked
     * or lacks the key, and in several if the value is a list. */
    const uint32_t *starts, *classes;
} class_map;

status class_map_read(task *t, const vector_field *field, row_mask mask, const char *key,
                      class_map *out);
