/* What an index_kind does. A kind finds neighbours with a given effort; how much effort keeps the
 * promised recall is measured for all kinds alike, in tuning.c. */
#pragma once

#include <pthread.h>

#include "core/index/index.h"
#include "core/index/index_files.h"

/* Zero breadth stands for an exact scan. */
typedef struct {
    uint64_t breadth; /* lists to probe, or a graph's hnsw_ef */
    uint64_t rescore; /* candidates to score in full */
} index_effort;

/* Efforts are measured for limits of 10, 40, 160 and 640. */
enum { RUNGS = 4 };

static inline size_t rung_limit(size_t rung) {
    return (size_t)10 << 2 * rung;
}

/* Sums of the recalls of some trials. */
typedef struct {
    double count, sum, squares;
} recall_tally;

/* Stored as it is. Zeroed, it vouches for no row. */
typedef struct {
    uint64_t end_ordinal; /* later rows are scanned exactly */
    index_effort efforts[RUNGS];
    double recall;                        /* at a limit of 10 */
    uint64_t tuned_ordinal, tuned_points; /* when the efforts were chosen */
    uint64_t trained_ordinal;             /* when that was first done */
    recall_tally recent[RUNGS];           /* of rows written since they were chosen */
} index_tuning;

typedef struct index_kind index_kind;

/* Each kind's own struct begins with this. Any thread may use an index. */
struct vector_index {
    const index_kind *kind;
    index_settings settings; /* as they were asked for; the type is a literal */
    uint64_t checksum;       /* of the stored form */
    atomic_size_t file_bytes;

    pthread_mutex_t tuning_lock; /* guards the rest */
    index_tuning tuning;
    bool has_read_tuning, is_tuning_saved;
};

/* What an index has of one field's rows. It lasts as long as the task. */
typedef struct {
    vector_index *index;
    const vector_field *field;
    const void *contents; /* the kind's; NULL if it can answer nothing now */
    uint64_t end_ordinal;
    size_t rows; /* those below that ordinal. A search sees no later one, whatever its mask. */
} index_cover;

typedef struct {
    top_query asked; /* mask.count is of the covered rows */
    index_effort effort;
    /* For a trial, whose query is a row: how much of the limit that row and its copies take. */
    size_t copies;
    bool is_answered;
} index_search;

/* A batch that needs its efforts chosen. */
typedef struct {
    const index_tuning *tuning;
    const search_params *params;
    index_search *searches;
    size_t count;
} index_batch;

struct index_kind {
    const char *types; /* parted by spaces */
    uint64_t layout;   /* the first word of its stored form */
    /* The shares of the allowed misses that tuning leaves to the breadth, and to both settings. */
    double misses_of_breadth, misses_in_all;

    /* See index_plan(). There is at least one row. */
    status (*plan)(task *t, const vector_field *field, const index_settings *settings,
                   index_description *out);
    /* Blocks nothing, and ends with tuning_choose(). The caller owns the index. */
    status (*build)(task *t, const index_order *order, vector_index **out, span *stored);
    /* From that stored form, which is not trusted. Its own files are read when it is first used. */
    status (*open)(task *t, const vector_spec *spec, span stored, vector_index **out);
    void (*destroy)(vector_index *index);

    /* Covers the rows that the field has, and tidies up, however long that takes. */
    status (*extend)(task *t, vector_index *index, const vector_field *field);
    /* Quickly puts what it covers in the collection's directory, and lists the files. Only with the
     * writer lock. If it has not looked at its files yet, it leaves `files` NULL. */
    status (*save)(task *t, vector_index *index, const vector_field *field, index_file **files,
                   size_t *count);
    /* Whether training again would repay its cost. */
    bool (*is_stale)(vector_index *index, const vector_field *field, const index_tuning *tuning);

    /* Sets `contents` and `end_ordinal`. It may work briefly to reach the wanted ordinal. */
    status (*cover)(task *t, index_cover *cover, uint64_t wanted_ordinal);
    /* Whether the client has set the breadth, and so waived the promise. */
    bool (*is_steered)(const search_params *params);
    /* Leaves zero breadth where an exact scan would be sooner. */
    status (*choose_efforts)(task *t, const index_cover *cover, const index_batch *batch);
    /* Fills the hits of those with a breadth, unless it gives up on them. */
    status (*search)(task *t, const index_cover *cover, index_search *searches, size_t count);
    /* The range that tuning may try. `rescore` is not tuned if its most is zero. */
    void (*effort_range)(const index_cover *cover, size_t limit, index_effort *least,
                         index_effort *most);

    size_t (*host_bytes)(const vector_index *index);
    /* All but the recall and the points. */
    void (*describe)(const vector_index *index, index_effort usual, index_description *out);
    /* What it has learnt, for as long as it lasts. Returns how many. */
    size_t (*arrays)(const vector_index *index, index_array out[INDEX_MOST_ARRAYS]);
};

/* For `open`. */
static inline vector_index index_of_kind(const index_kind *kind) {
    return (vector_index){kind, .tuning_lock = PTHREAD_MUTEX_INITIALIZER};
}

static inline void describe_whole(index_description *d, const char *name, uint64_t value) {
    d->facts[d->count++] = (struct index_fact){name, FACT_WHOLE, .whole = value};
}

static inline void describe_real(index_description *d, const char *name, double value) {
    d->facts[d->count++] = (struct index_fact){name, FACT_REAL, .real = value};
}

/* A search can do without an index's files. If the rows are damaged, the exact scan will say so. */
static inline bool index_is_about_files(status result) {
    return result == STATUS_DAMAGED || result == STATUS_DISK_FULL || result == STATUS_IO;
}

/* What the index has below the ordinal. */
status index_cover_rows(task *t, vector_index *index, const vector_field *field,
                        uint64_t end_ordinal, index_cover *out);
/* The first row with this ordinal or a later one; the view's end if there is none. */
size_t index_first_row(const vector_field *field, uint64_t ordinal);
/* How many of the rows from `first_row` on pass. */
size_t mask_count_from(const row_mask *mask, size_t first_row, size_t rows);
