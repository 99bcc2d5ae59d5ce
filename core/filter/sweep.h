/* Passes over all of a column, 64 items at a time and on every thread. */
#pragma once

#include "core/filter/matcher.h"

/* keep_owners() may read this far past the last cell's word. */
enum { SWEEP_SPARE_WORDS = 2 };

/* Of the first `count` items, clears the bits of those with no passing cell. */
status sweep_column(task *t, const matcher *m, const column *values, size_t count, uint64_t *bits);

/* Clears bit i unless one of the cell bits from starts[i] up to starts[i + 1] is set. */
void keep_owners(const task *t, const uint64_t *cell_bits, const uint32_t *starts, size_t count,
                 uint64_t *bits);
