/* What the filters of one generation of slots share: columns, and recent masks. */
#pragma once

#include "core/filter/cache.h"
#include "core/filter/column.h"
#include "core/filter/filter.h"

struct column_set {
    cache columns, masks;
};

/* The column of a key, covering at least the snapshot's slots. It is locked for reading until the
 * task rewinds, which must happen before the task opens another. */
status column_open(task *t, const snapshot *s, const column_key *key, const column **out);
