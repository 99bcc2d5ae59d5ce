/* Indexes over a vector's rows. They differ only behind an index_kind. An index names rows by
 * ordinal, so it spans the segments and outlives their merges. Writes never touch it: whoever needs
 * the newest rows adds them, and queries that it cannot cover are scanned exactly. */
#pragma once

#include <stdatomic.h>

#include "core/segment/snapshot.h"

/* A zeroed one asks for the defaults. Without an index, every search is exact. */
typedef struct {
    bool exact;
    size_t probes, rescore;
    const struct proximity *proximity; /* for leaves */
} search_params;

/* What a client asks for. Zero asks for a default. */
typedef struct {
    const char *type;
    size_t lists, subvectors, bits;
    uint64_t seed;
} index_settings;

/* What a client is told. The names are literals. */
typedef struct {
    const char *type;
    size_t count;
    struct index_fact {
        const char *name;
        bool is_real;
        uint64_t whole;
        double real;
    } facts[12];
} index_description;

typedef struct {
    const char *name;
    size_t rows, columns;
    const float *values;
} index_array;

enum { INDEX_MOST_ARRAYS = 2 };

typedef struct index_kind index_kind;

/* Each kind's own struct begins with this. Any thread may use an index. */
typedef struct {
    const index_kind *kind;
    const char *type; /* a literal */
    atomic_size_t file_bytes;
} vector_index;

struct index_kind {
    const char *types; /* parted by spaces */
    uint64_t layout;   /* the first word of its stored form */

    /* Fills in the defaults, and refuses what is impossible with a setting that would do. */
    status (*plan)(task *t, const vector_field *field, const index_settings *settings,
                   index_description *out);
    /* Blocks nothing. The caller owns the index. `stored` is what the collection keeps in its log.
     */
    status (*build)(task *t, const vector_field *field, const index_settings *settings,
                    _Atomic double *share_done, vector_index **out, span *stored);
    /* From that stored form, which is not trusted. Its own files are read when it is first used. */
    status (*open)(task *t, const vector_spec *spec, span stored, vector_index **out);
    void (*destroy)(vector_index *index);

    /* Covers the rows that the field has, and tidies up, however long that takes. */
    status (*extend)(task *t, vector_index *index, const vector_field *field);
    /* Quickly puts what it covers in the collection's directory. Only with the writer lock. */
    status (*save)(task *t, vector_index *index, const vector_field *field);
    /* See search_indexed(). */
    status (*search)(task *t, vector_index *index, const vector_field *field,
                     const search_params *params, top_query *queries, size_t *count);

    size_t (*host_bytes)(const vector_index *index);
    void (*describe)(const vector_index *index, index_description *out);
    /* What it has learnt, for as long as it lasts. Returns how many. */
    size_t (*arrays)(const vector_index *index, index_array out[INDEX_MOST_ARRAYS]);
};

/* Loads a vector_index of any kind, for ATTACHMENT_INDEX. */
extern const attachment_type vector_index_attachment;

/* Reads `type` from a request, or gives the default. */
status index_read_type(task *t, const json *request, const char **out);
/* The type has come from there. */
const index_kind *index_kind_of(const char *type);
/* Refuses a vector whose distance nothing can approximate. */
status index_check_vector(task *t, const vector_spec *spec);

/* Answers what the field's index can. The queries left for an exact scan move to the front, and
 * *count becomes their number. */
status search_indexed(task *t, const vector_field *field, const search_params *params,
                      top_query *queries, size_t *count);
