/* An inverted index of a run of rows: for each index, the rows that have it and their values. A run
 * is small enough to be sorted in memory, so a segment of any size is indexed as it streams by. */
#pragma once

#include "core/base/buffer.h"
#include "core/vectors/sparse/sparse.h"

enum { RUN_MOST_ROWS = 1 << 16, RUN_USUAL_POSTINGS = 1 << 19 };

/* Stored in this order: the three counts, then the arrays, then padding to four bytes. */
typedef struct {
    uint32_t row_count, term_count, posting_count;
    const uint32_t *terms;  /* the indices that occur, rising */
    const uint32_t *starts; /* of each term's postings, and then of one for each empty row */
    const float *values;
    const uint16_t *rows;    /* from the run's first; rising for each term */
    const mapped_file *file; /* NULL on the heap */
} posting_run;

typedef struct {
    const uint16_t *rows;
    const float *values;
    size_t count;
} posting_list;

/* Takes a run off the front of bytes that are not trusted. False if they are malformed. */
bool posting_run_take(span *bytes, const mapped_file *file, posting_run *out);
/* One list for each of the query's indices, which is empty if no row has it. A row in a damaged
 * run's list may be any number. */
void posting_run_find(const posting_run *run, sparse_row query, posting_list *lists);
posting_list posting_run_empty_rows(const posting_run *run);

/* A zeroed one is empty. */
typedef struct {
    buffer postings, empty_rows;
    size_t rows;
} run_builder;

void run_builder_free(run_builder *b);
void run_builder_add(run_builder *b, sparse_row row);
bool run_builder_is_full(const run_builder *b);
/* Appends the run's bytes, and empties the builder. */
status run_builder_finish(task *t, run_builder *b, buffer *out);
