/* Paths into a payload: a.b, a[].b, a[0].b, and "a.b" for a name with a dot in it. */
#pragma once

#include "core/base/task.h"

typedef enum { STEP_NAME, STEP_INDEX, STEP_EACH } step_kind;

typedef struct {
    step_kind kind;
    span name;
    size_t index;
} path_step;

/* The other functions take only paths that have passed this. */
status path_check(task *t, span path);

/* Takes the first step off `rest`; false if there is none. */
bool path_next(span *rest, path_step *step);
size_t path_step_count(span path);

typedef void value_visitor(void *context, span value);

/* Visits each value that the path leads to, in order. */
void path_visit(span value, span path, value_visitor *visit, void *context);
