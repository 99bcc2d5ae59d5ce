/* Maximal marginal relevance: hits that are close to the query but not to each other. */
#pragma once

#include "core/segment/snapshot.h"

/* Moves `chosen` of the hits, which come best first, to the front in the order they are picked.
 * Their scores stay. A diversity of 0 keeps the order; 1 ignores the query after the first pick. */
status diversify(task *t, const vector_field *field, double diversity, hit *hits, size_t count,
                 size_t chosen);
