/* A query is a tree of plain data. Its leaves are sources, which find points, and the other nodes
 * are stages, which turn their inputs' lists into one list. Nothing in a tree points into a
 * snapshot: vectors are named by their index, and points by their id.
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

/* The best `limit` points for a vector, the best first. */
typedef struct {
    size_t field;
    const void *cells; /* prepared */
    const filter *filter;
    search_params params;
    size_t limit;
    const point_id *excluded;
    size_t excluded_count;
} nearest_source;

/* In the order given, each only once, and without the ids that no point has. Scores are 1. */
typedef struct {
    const point_id *ids;
    size_t count;
} ids_source;

/* Up to `limit` points by rising id, from `first` (NULL: the start). Scores are 1. */
typedef struct {
    const filter *filter;
    const point_id *first;
    size_t limit;
    bool is_scroll; /* max-results bounds searches, and not the pages of a scroll */
} id_order_source;

/* The points whose scores are better than the bound. As in Qdrant, an equal one does not pass. */
typedef struct {
    float bound;
    bool prefers_low;
} threshold_stage;

/* Maximal marginal relevance: `limit` points that are close to the query but not to each other, in
 * the order they are picked. The input is the field's nearest points, whose scores stay. A
 * diversity of 0 keeps their order; 1 ignores the query after the first pick. */
typedef struct {
    size_t field;
    double diversity;
    size_t limit;
} diversify_stage;

typedef struct {
    size_t offset, limit;
} page_stage;

typedef enum {
    QUERY_NEAREST,
    QUERY_IDS,
    QUERY_ID_ORDER,
    QUERY_THRESHOLD,
    QUERY_DIVERSIFY,
    QUERY_PAGE,
    QUERY_KINDS
} query_kind;

typedef struct query_node {
    query_kind kind;
    union {
        nearest_source nearest;
        ids_source ids;
        id_order_source id_order;
        threshold_stage threshold;
        diversify_stage diversify;
        page_stage page;
    };
    const struct query_node *inputs; /* of a stage */
    size_t input_count;
} query_node;

/* Makes the tree the only input of `stage`, and the stage its root. */
status query_add_stage(task *t, query_node *tree, query_node stage);

/* One list for each tree. Like sources run together, so a batch reaches the kernels as one call. */
status query_run(task *t, const snapshot *s, const query_node *trees, size_t count,
                 point_list **out);
