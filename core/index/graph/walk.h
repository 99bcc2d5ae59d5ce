/* A best-first walk over a graph: visit the node with the lowest estimate, until that is past a
 * bound. Nodes that do not pass are still walked through. The nodes may hold any bytes.
 *
 * The bound is the cost of the worst of the `breadth` best found. With a limit it is also no more
 * than some slack beyond the last hit, as in arXiv:2505.15636. A query whose neighbours stand out
 * then ends early, and one that is far from everything goes on for longer. */
#pragma once

#include "core/index/graph/nodes.h"

typedef struct {
    size_t breadth;
    size_t limit;         /* or zero */
    float slack;          /* times the last hit's distance */
    size_t least_breadth; /* the slack never cuts it shorter */
    size_t most_visits;
    uint32_t level; /* only its nodes pass, and the walk goes no lower */
    /* If set, a node passes only if it has a row, and the mask has that or is NULL. */
    const uint32_t *rows;
    size_t row_count;
    const uint64_t *mask;
    const graph_node *hidden; /* if set, no edge is followed from a copy of it at level 0 */
} walk_plan;

typedef struct {
    float cost;
    float distance; /* half its square */
    uint32_t node;
} walk_find;

typedef struct walk_visit walk_visit;

/* One thread's, for one walk after another. */
typedef struct {
    _Alignas(GRAPH_LINE) const graph_nodes *nodes;
    graph_query query; /* the caller prepares it */
    float *spare;      /* `size` floats, for the caller */
    walk_plan plan;

    walk_find *found; /* the best first */
    size_t found_count;
    bool has_given_up; /* after most_visits */

    uint32_t next;
    walk_visit *visits;
    size_t visit_count;
    uint64_t *frontier; /* a heap: each visit's best unvisited neighbour's key, and the visit */
    size_t frontier_count;
    uint32_t *seen; /* a hash set */
    unsigned seen_bits;
} walk;

/* For plans of up to this breadth and so many visits. */
status walks_create(task *t, const graph_nodes *nodes, const walk_plan *largest, size_t count,
                    walk **out);

void walk_start(walk *w, const walk_plan *plan);
static inline bool walk_is_over(const walk *w) {
    return w->next == GRAPH_NO_NODE;
}
/* Visits one node. Meanwhile it fetches the next of another walk, or its own likeliest if that is
 * NULL or over: memory is slower than the arithmetic. */
void walk_step(walk *w, const walk *other);
/* A whole walk, with a node's point as the query. */
void walk_to_node(walk *w, const graph_node *node, const walk_plan *plan);
