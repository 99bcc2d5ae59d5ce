/* The points of several lists, each once, for a stage that scores them anew. */
#pragma once

#include "core/query/operators.h"

typedef struct {
    size_t count;
    uint32_t *slots; /* in the order they were first met */
    double *scores;  /* zero, for the stage to fill */
    /* The rest is private. */
    uint32_t *buckets; /* places plus one; open addressing, at most half full */
    size_t bucket_count;
} candidates;

status candidates_collect(task *t, query_context *run, const ranking *inputs, size_t input_count,
                          candidates *out);
/* Where one of their slots is. */
size_t candidates_place(const candidates *c, uint32_t slot);
/* The highest scores. Of equal ones, the point that was met first wins. */
status candidates_best(task *t, const candidates *c, size_t limit, ranking *out);
