/* Deletes more points than a tail could list, in the memory of their bitmaps: the tail is sealed,
 * and one new manifest has them as dead. */
#pragma once

#include "core/collection/writer.h"
#include "core/filter/filter.h"

/* Whether so many deletions would fill the tail by themselves. */
bool is_bulk_delete(const generation *g, size_t points);
status bulk_delete(task *t, writer *w, const filter *f, uint64_t *version);
