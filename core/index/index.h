/* Indexes over a vector's rows. They differ only behind an index_kind (kind.h). An index names rows
 * by ordinal, so it spans the segments and outlives their merges. Writes never touch it: the
 * background adds the newest rows and measures them, and until then they are scanned exactly. */
#pragma once

#include <stdatomic.h>

#include "core/segment/snapshot.h"

/* A zeroed one asks for the defaults. Without an index, every search is exact. */
typedef struct search_params {
    bool exact;
    size_t probes, rescore;
    size_t breadth;                    /* Qdrant's hnsw_ef */
    double oversampling;               /* at least so many candidates are scored for each hit */
    const struct proximity *proximity; /* for leaves */
} search_params;

#define INDEX_USUAL_RECALL 0.97

/* What a client asks for. A count of zero asks for a default. */
typedef struct {
    const char *type;
    size_t lists, subvectors, bits;
    uint64_t seed;
    double recall;
    bool keeps_training; /* it is never trained again by itself */
} index_settings;

/* What a client is told. The names are literals. */
typedef struct {
    const char *type;
    size_t count;
    struct index_fact {
        const char *name;
        enum { FACT_WHOLE, FACT_REAL, FACT_BOOL } type;
        uint64_t whole;
        double real;
    } facts[16];
} index_description;

typedef struct {
    const char *name;
    size_t rows, columns;
    const float *values;
} index_array;

enum { INDEX_MOST_ARRAYS = 2 };

/* Any thread may use one. */
typedef struct vector_index vector_index;

/* Loads a vector_index of any kind, for ATTACHMENT_INDEX. */
extern const attachment_type vector_index_attachment;

/* Reads `type` from a request, or gives the default. */
status index_read_type(task *t, const json *request, const char **out);
/* Whether something can approximate its distance. The second says why not. */
bool index_suits(const vector_spec *spec);
status index_check_vector(task *t, const vector_spec *spec);

/* Whether the setting auto-index, if it is not zero, asks for an index that is not there. */
static inline bool index_is_wanted(const vector_field *field, size_t auto_points) {
    return auto_points > 0 && field->live_rows >= auto_points &&
           !field->attachments[ATTACHMENT_INDEX] && index_suits(&field->spec);
}

/* Fills in the defaults, and refuses what is impossible with a setting that would do. */
status index_plan(task *t, const vector_field *field, const index_settings *settings,
                  index_description *out);

typedef struct {
    const vector_field *field;
    const index_settings *settings; /* that have been planned */
    _Atomic double *share_done;
} index_order;

/* Blocks nothing. The caller owns the index. `stored` is what the collection keeps in its log. */
status index_build(task *t, const index_order *order, vector_index **out, span *stored);

const index_settings *index_settings_of(const vector_index *index);
size_t index_file_bytes(const vector_index *index);
/* As it stands for the field's points. */
status index_describe(task *t, vector_index *index, const vector_field *field,
                      index_description *out);
/* The vectors that are searched through an index, rather than scanned. Of a shard, its own. */
status index_count_points(task *t, const snapshot *s, size_t *out);
/* What it has learnt, for as long as it lasts. Returns how many. */
size_t index_arrays(const vector_index *index, index_array out[INDEX_MOST_ARRAYS]);

/* Adds the field's newest rows to its index, if any, and measures them. One thread at a time. */
status index_follow(task *t, const vector_field *field);
/* Quickly stores what the field's index covers, and deletes unused files. With the writer lock. */
status index_save(task *t, const vector_field *field);
/* Whether training the field's index again would repay its cost. */
status index_is_stale(task *t, const vector_field *field, bool *out);

/* Answers what the field's index can. The queries left for an exact scan move to the front, and
 * *count becomes their number. */
status search_indexed(task *t, const vector_field *field, const search_params *params,
                      top_query *queries, size_t *count);
