/* The rows of one named vector. Dense, leaf, sparse and multivector rows differ only behind a
 * vector_kind, so ids, payloads, filters, storage and batching are written once. Rows only append,
 * so a lower row was written earlier, and wins a tie.
 *
 * Rows are passed as `cells`: one after another, row_bytes() each. Sparse and multivector rows are
 * ragged, which means that their lengths differ. The cells of such a row are a `span` of its
 * numbers, which it borrows. */
#pragma once

#include "core/base/bitmap.h"
#include "core/base/matrix.h"
#include "core/base/task.h"
#include "core/compute/backend.h"
#include "core/store/section_writer.h"
#include "core/vectors/metric.h"

/* These numbers are stored. */
typedef enum { FORM_PLAIN, FORM_SPARSE, FORM_MULTI, FORM_PLACEHOLDER, FORM_COUNT } vector_form;

typedef struct {
    const char *name; /* "" for the unnamed vector */
    distance distance;
    size_t size; /* numbers in a vector, passed as 4 bytes each; 1 if it is sparse */
    vector_form form;
    datatype datatype;
    /* Names it in files, since its place changes when another is removed. A new collection's
     * vectors get theirs from layout_decode(). */
    uint64_t key;
} vector_spec;

static inline bool spec_is_ragged(const vector_spec *spec) {
    return spec->form == FORM_SPARSE || spec->form == FORM_MULTI;
}

static inline size_t row_bytes(const vector_spec *spec) {
    return spec_is_ragged(spec) ? sizeof(span) : spec->size * sizeof(uint32_t);
}

/* The rows that a query may see: live, and past its filter. */
typedef struct {
    const uint64_t *bits; /* over all of the view's rows; NULL lets every row pass */
    size_t count;         /* how many pass */
    uint64_t id;          /* names these bits as a block; zero with NULL bits */
} row_mask;

/* The first row of the mask at or after `from`, or `rows` if there is none. */
static inline size_t mask_next(row_mask mask, size_t rows, size_t from) {
    return mask.bits ? bitmap_next(mask.bits, rows, from) : min_size(from, rows);
}

/* `score` is what the client sees: a similarity, a distance or a count of trees. */
typedef struct {
    uint32_t row;
    float score;
} hit;

/* The row of the hits that are left over when too few sparse rows score other than zero. */
#define NO_HIT UINT32_MAX

typedef struct {
    const void *cells; /* prepared */
    row_mask mask;
    size_t limit; /* from 1 to mask.count */
    hit *hits;    /* exactly `limit` are filled, the best first */
} top_query;

/* Every score of some queries against a run of rows, equal bit for bit to the scores of `top`. */
typedef struct {
    const void *queries; /* prepared, row after row */
    size_t query_count;
    size_t first_row, row_count;
    float *scores; /* queries x row_count */
} score_request;

typedef struct vector_kind vector_kind;

/* Changed by one thread at a time. Each kind's own struct begins with this. */
typedef struct {
    const vector_kind *kind;
    size_t rows;
} vector_table;

/* A table's first `rows` rows: unchanging, readable from any thread while the table grows, and
 * valid after the table is destroyed. Each kind's own struct begins with this. */
typedef struct {
    const vector_kind *kind;
    uint64_t table_id; /* the owner of its blocks; the same for every view of one table */
    distance distance;
    size_t size, rows;
} vector_view;

/* A segment gives each vector this many sections of its file, from `first`. */
enum { VECTOR_SECTIONS = 4 };

typedef struct {
    section_writer *file;
    size_t first;
} vector_sink;

typedef struct {
    const mapped_file *file;
    size_t first;
} vector_source;

/* Writes rows into one segment after another. Each kind's own struct begins with this. */
typedef struct {
    const vector_kind *kind;
} vector_writer;

/* One segment's rows, read in place. Each kind's own struct begins with this. */
typedef struct {
    const vector_kind *kind;
    size_t rows;
    size_t first_row; /* where the newest table that was made over it has put it */
} vector_part;

/* What a table begins with. One thread at a time makes tables over the same parts. */
typedef struct {
    vector_part *const *parts;
    size_t count;
    uint64_t owner; /* the table_id of its views */
} sealed_rows;

/* Rows that a recommendation is to be near, and far from. There is at least one of the first. */
typedef struct {
    const void *positives, *negatives;
    size_t positive_count, negative_count;
} example_rows;

/* What only a kind with ragged rows has. */
typedef struct {
    /* Stands in for the kind's own, which refuses: a matrix cannot hold such rows. The numbers
     * may be stored ones, so it changes only a copy. */
    status (*prepare)(task *t, const vector_spec *spec, span *row);
    /* Whether stored bytes are a prepared row. */
    bool (*is_sound)(size_t size, span numbers);
    size_t (*row_size)(const vector_table *table, size_t row);
} ragged_functions;

struct vector_kind {
    number_kind cells;
    /* Checks and normalises in place, once, before rows are stored or used as queries. Rows read
     * back from the store or from a view are prepared already. A refusal sets *bad_row. */
    status (*prepare)(task *t, const vector_spec *spec, matrix *rows, size_t *bad_row);
    const ragged_functions *ragged;
    /* Fills one row, which is not prepared. NULL if the kind's rows have no average. */
    status (*average)(task *t, const vector_spec *spec, example_rows examples, void *cells);

    /* The caller owns the table. */
    status (*create)(task *t, const vector_spec *spec, vector_table **out);
    /* The same, but it begins with the parts, which must outlast it and its views. Each starts at a
     * multiple of 64 rows. The rows in the gaps can be read, mean nothing, and must be masked. */
    status (*create_over)(task *t, const vector_spec *spec, sealed_rows sealed, vector_table **out);
    void (*destroy)(vector_table *table);
    /* All or nothing, at a cost that does not grow with the table. */
    status (*append)(task *t, vector_table *table, const void *cells, size_t rows);
    /* Undoes appends whose commit failed. Views of the dropped rows were released unused. */
    void (*truncate)(vector_table *table, size_t rows);

    /* Cheap enough for every write. The caller owns the view, and releases it from any thread. */
    status (*view)(task *t, vector_table *table, vector_view **out);
    void (*release)(vector_view *view);
    /* The numbers of a ragged row last as long as the view. */
    void (*read)(const vector_view *view, size_t first_row, size_t rows, void *cells);
    size_t (*host_bytes)(const vector_view *view);
    /* Makes the view resident on the GPU, if there is one. Only new rows cost anything. */
    void (*warm)(task *t, const vector_view *view);

    /* Exact. Any number of queries, each with its own mask and limit, in bounded scratch. */
    status (*top)(task *t, const vector_view *view, const top_query *queries, size_t count);
    status (*scores)(task *t, const vector_view *view, const score_request *request);
    /* The call that `scores` would run, built in the task, for an operation that wraps it. NULL for
     * ragged rows. */
    status (*scores_call)(task *t, const vector_view *view, const score_request *request,
                          kernel_call *out);

    /* A part of a multiple of this many rows leaves no gap. */
    size_t (*part_step)(const vector_spec *spec);
    bool pads_parts; /* to that step, so a smaller part is not worth making */
    /* The new parts are made to be searched together with `neighbour`, which may be NULL. The
     * caller owns the writer. */
    status (*create_writer)(task *t, const vector_spec *spec, const vector_part *neighbour,
                            vector_writer **out);
    void (*destroy_writer)(vector_writer *writer);
    status (*write_rows)(task *t, vector_writer *writer, vector_sink to, const void *cells,
                         size_t rows);
    /* Ends a part, of at least one row. The writer can then begin another. */
    status (*end_part)(task *t, vector_writer *writer, vector_sink to);
    /* The file outlasts the part, and its bytes are not trusted. The caller owns the part. */
    status (*open_part)(task *t, const vector_spec *spec, vector_source from, size_t rows,
                        vector_part **out);
    void (*close_part)(vector_part *part);
};

extern const vector_kind dense_vectors;
extern const vector_kind leaf_vectors;
extern const vector_kind sparse_vectors;
extern const vector_kind multi_vectors;
/* Rows without numbers, which stand for those of all shards. */
extern const vector_kind placeholder_vectors;

const vector_kind *vector_kind_of(const vector_spec *spec);

/* For what works on a matrix of rows. `what` names it, as the subject of a sentence. */
status vector_expect_plain(task *t, const vector_spec *spec, const char *what);
/* Prepares one row of any kind, even one that has been before. */
status vector_prepare(task *t, const vector_spec *spec, void *cells);
/* The prepared query of Qdrant's average_vector strategy. The examples need not be prepared. */
status vector_average(task *t, const vector_spec *spec, example_rows examples, const void **cells);
/* What the rows take, with the numbers of ragged ones. */
size_t vector_bytes(const vector_spec *spec, const void *cells, size_t rows);
/* Whether rows from a stranger's file hold only what prepared rows can. */
bool vector_rows_are_sound(const vector_spec *spec, const void *cells, size_t rows);
bool floats_are_finite(const void *floats, size_t count);
