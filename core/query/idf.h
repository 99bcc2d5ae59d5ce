#pragma once

#include "core/segment/snapshot.h"

/* Replaces a prepared sparse query by one that is weighted by the rarity of its indices in the
 * corpus. */
status idf_weigh(task *t, const vector_field *field, row_mask corpus, const void **cells);
