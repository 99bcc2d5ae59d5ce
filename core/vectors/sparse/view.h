/* The inside of sparse_vectors. See vector_kind for what each function promises. */
#pragma once

#include "core/vectors/ragged/rows.h"
#include "core/vectors/sparse/postings.h"

typedef struct {
    ragged_part rows;
    size_t run_count;
    posting_run runs[];
} sparse_part;

/* A view's runs are a list from the newest, whose older links it shares with other views. */
typedef struct run_link {
    atomic_size_t references;
    struct run_link *older;
    size_t first_row;
    size_t host_bytes; /* with those of the older links */
    posting_run run;
    char bytes[]; /* of a run of the tail */
} run_link;

typedef struct {
    ragged_view rows;
    run_link *newest; /* after a rollback it may go on past the view's rows */
} sparse_view;

status sparse_top(task *t, const vector_view *view, const top_query *queries, size_t count);
status sparse_scores(task *t, const vector_view *view, const score_request *request);

status sparse_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                            vector_writer **out);
void sparse_destroy_writer(vector_writer *base);
status sparse_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                         size_t rows);
status sparse_end_part(task *t, vector_writer *base, vector_sink to);
status sparse_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                        vector_part **out);
void sparse_close_part(vector_part *part);
