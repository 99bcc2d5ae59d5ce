/* A query is a tree of plain data. Sources find points, and stages turn their inputs' lists into
 * one list. A source that has inputs chooses only among their points, which is how a prefetch is
 * rescored. Nothing in a tree points into a snapshot: vectors are named by their index, and points
 * by their id.
 *
 * A new kind of node is its arguments here, a file that runs it, and a row in run.c. */
#pragma once

#include "core/filter/filter.h"
#include "core/query/search.h"

typedef struct {
    uint32_t slot;
    float score;
} scored_point;

typedef struct {
    scored_point *points;
    size_t count;
} point_list;

typedef struct {
    const point_id *ids;
    size_t count;
} id_list;

/* The best points for a vector. */
typedef struct {
    size_t field;
    const void *cells; /* prepared */
    search_params params;
} nearest_source;

/* How a point's similarities to several examples make one score, of which more is better. */
typedef enum {
    RULE_WEIGHTED_SUM,
    RULE_BEST_SCORE, /* the examples are the positives, and then the negatives */
    RULE_DISCOVER,   /* a target, and then pairs of a positive and a negative */
    RULE_CONTEXT     /* only the pairs */
} example_rule;

/* Always exact: an index knows only about nearness to one vector. */
typedef struct examples_source {
    size_t field;
    example_rule rule;
    matrix vectors; /* prepared */
    size_t positives;
    const double *weights;
    search_params params;
} examples_source;

/* By BM25 over the text index of a payload key. A point needs at least one of the text's tokens. */
typedef struct {
    const char *key;
    span text;
    double k, b;
    const filter *corpus; /* the points that the statistics cover */
} text_source;

/* By rising id, from `first` (NULL: the start). */
typedef struct {
    const point_id *first;
    bool is_scroll; /* max-results bounds searches, and not the pages of a scroll */
} id_order_source;

/* By the numbers or date-times at a payload key, and then by id. A point comes once for each of its
 * distinct values. */
typedef struct {
    const char *key;
    bool is_descending, has_start;
    long double start; /* the first value that may come */
} value_order_source;

/* A point's score is the sum of what its place in each input earns it. */
typedef struct {
    bool by_distribution;  /* of the scores (DBSF), rather than by reciprocal rank (RRF) */
    double k;              /* the first rank earns 1 / k */
    const double *weights; /* one for each input; NULL: all 1 */
} fusion_stage;

typedef struct {
    const struct expression *root;
    size_t condition_count;
} formula_stage;

/* The points whose scores are better than the bound. */
typedef struct {
    float bound;
    bool admits_equal;
} threshold_stage;

/* Maximal marginal relevance: points that are close to the query but not to each other, in the
 * order they are picked. The input is the field's nearest points, whose scores stay. A diversity of
 * 0 orders them by closeness; 1 ignores the query after the first pick. */
typedef struct {
    size_t field;
    const void *cells; /* prepared, and on the scale of the rows: without IDF */
    double diversity;
} diversify_stage;

typedef enum {
    QUERY_NEAREST,
    QUERY_EXAMPLES,
    QUERY_TEXT,
    QUERY_IDS, /* in the order given, each only once, and without the ids that no point has */
    QUERY_ID_ORDER,
    QUERY_VALUE_ORDER,
    QUERY_SAMPLE, /* uniformly at random, and in random order */
    QUERY_FUSION,
    QUERY_FORMULA,
    QUERY_THRESHOLD,
    QUERY_DIVERSIFY,
    QUERY_SKIP,
    QUERY_KINDS
} query_kind;

typedef struct query_node {
    query_kind kind;
    size_t limit;            /* not of ids, a threshold or a skip */
    const filter *filter;    /* of a source */
    const id_list *excluded; /* of a source; may be NULL */
    union {
        nearest_source nearest;
        examples_source examples;
        text_source text;
        id_list ids;
        id_order_source id_order;
        value_order_source value_order;
        fusion_stage fusion;
        formula_stage formula;
        threshold_stage threshold;
        diversify_stage diversify;
        size_t skipped;
    };
    struct query_node *inputs;
    size_t input_count;
} query_node;

/* What a node found, the best first. */
typedef struct ranking {
    point_list list;
    /* One for each point, if they are in the order of a payload key. The type holds any integer or
     * float of a payload exactly. */
    long double *order_values;
    bool is_scored;               /* otherwise every score is 1 */
    bool prefers_low;             /* scores, or order values */
    const struct ranking *inputs; /* the lists that were fused or rescored to make it */
    size_t input_count;
} ranking;

/* Makes the tree the only input of `stage`, and the stage its root. */
status query_add_stage(task *t, query_node *tree, query_node stage);

/* One ranking for each tree, of the points set in `allowed`, a bitmap over slots (NULL: all). The
 * nearest sources of all the trees run together, so a batch reaches the kernels as one call. */
status query_rank(task *t, const snapshot *s, const query_node *trees, size_t count,
                  const uint64_t *allowed, ranking **out);
/* Only the lists, among all points. */
status query_run(task *t, const snapshot *s, const query_node *trees, size_t count,
                 point_list **out);
