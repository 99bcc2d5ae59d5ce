/* Inverted lists over a table's first rows. They never change: new rows make a new set, which
 * shares the old one's large segments. Small segments are merged, so a row is rewritten only a
 * logarithmic number of times. Any thread may read, retain or release. */
#pragma once

#include "core/index/ivf/encoder.h"

/* A run of rows, sorted into lists in the layout of list_scan. */
typedef struct {
    atomic_size_t references;
    compute *compute;
    size_t first_row, row_count;
    uint32_t *starts; /* each list's first group, and the end */
    block rows, codes;
} list_segment;

/* Each segment is over 4 times the next, and rows are numbered in 32 bits. */
enum { SEGMENT_RATIO = 4, MOST_SEGMENTS = 17 };

typedef struct {
    atomic_size_t references;
    uint64_t table_id;
    size_t rows, bytes;
    size_t segment_count;
    list_segment *segments[MOST_SEGMENTS];
} inverted_lists;

/* Covers all the view's rows, encoding those that `before` lacks. It may be NULL. The caller owns
 * the result. */
status lists_extend(task *t, const encoder *e, const vector_view *view,
                    const inverted_lists *before, progress stage, inverted_lists **out);

inverted_lists *lists_retain(inverted_lists *lists);
/* Takes an inverted_lists or NULL, and suits task_defer(). */
void lists_release(void *lists);
