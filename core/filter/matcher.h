/* A condition, made ready for the cells of one column. */
#pragma once

#include "core/filter/condition.h"

typedef struct matcher matcher;

status matcher_create(task *t, const condition *test, const column *c, matcher **out);

bool matcher_accepts_item(matcher *m, size_t item);

/* Whether each cell is judged by itself, so that matcher_test_cells() may be used. */
bool matcher_is_per_cell(const matcher *m);
/* Bit i tells whether cell first + i passes. `count` is at most 64. */
uint64_t matcher_test_cells(const matcher *m, size_t first, size_t count);
