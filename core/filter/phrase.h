/* Finds a run of tokens among a column's cells in linear time, by Knuth, Morris and Pratt. */
#pragma once

#include "core/filter/condition.h"

typedef struct phrase phrase;

/* NULL if the condition has no tokens, or one that the column lacks. */
status phrase_create(task *t, const condition *test, const column *c, const phrase **out);
/* Within one value of the cells from `first` up to `end`. */
bool phrase_occurs(const phrase *p, const column *c, size_t first, size_t end);
