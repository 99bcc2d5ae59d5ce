/* A graph's nodes. Each row has one at level 0. One row in 16 has another at level 1, and so on:
 * those have long edges, and one edge down to their twin, which has the number before theirs. */
#pragma once

#include "core/index/graph/space.h"

enum { TWIN_SLOT = 0 };

typedef struct {
    const graph_space *space;
    size_t count, node_bytes;
    uint32_t entry;     /* of the highest level, or GRAPH_NO_NODE */
    const char *stored; /* one after another */
    graph_node **table; /* where each lies, if some are not stored; else NULL */
} graph_nodes;

static inline const graph_node *node_at(const graph_nodes *nodes, uint32_t number) {
    return nodes->table ? nodes->table[number]
                        : (const graph_node *)(nodes->stored + number * nodes->node_bytes);
}
