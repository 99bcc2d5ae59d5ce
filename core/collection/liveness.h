/* Which slots or rows are live, kept as a list of flips that only appends. Everything starts live,
 * so a write costs one entry, and a snapshot makes its bitmap only if a query asks for one. */
#pragma once

#include "core/collection/stable_array.h"

typedef struct {
    uint32_t first, count;
} flip;

/* How far the list has got. A snapshot or a rollback keeps a copy. */
typedef struct {
    size_t total, live, flips;
} tally;

/* The list must have room. */
void liveness_retire(stable_array *flips, tally *counts, size_t first, size_t count);
void liveness_revive(stable_array *flips, tally *counts, size_t first, size_t count);
/* The caller frees the bitmap. NULL if there is no memory. */
uint64_t *liveness_bitmap(const stable_array *flips, tally counts);
