/* The columns that filters share: one for each key in each segment, and in the tail. */
#pragma once

#include "core/filter/column.h"

/* The column of a key, covering at least the range's slots. It is locked for reading until the task
 * rewinds, which must happen before the task opens another. */
status column_open(task *t, const snapshot *s, slot_range range, const column_key *key,
                   const column **out);
