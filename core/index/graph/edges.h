/* Which edges a node keeps. Each function reads only the points of other nodes, never their
 * edges, so threads may work on different nodes at once. */
#pragma once

#include "core/index/graph/walk.h"

typedef struct {
    uint32_t nodes[GRAPH_DEGREE]; /* the nearest first */
    uint8_t ranks[GRAPH_DEGREE];
    size_t count;
    size_t pinning; /* the edge whose reverse is to be pinned */
} edge_choice;

/* `wide` is scratch of `size` values. */

/* From candidates with their costs for the node, the best first. */
void edges_choose(const graph_nodes *nodes, uint32_t number, const walk_find *candidates,
                  size_t count, int16_t *wide, edge_choice *out);
/* Replaces the node's edges. */
void edges_set(const graph_nodes *nodes, uint32_t number, const edge_choice *choice);
/* Adds an edge if it is better than one of the node's. It is pinned if fewer than `most_pinned`
 * are. Such an edge is never given up, so that a point that is nobody's neighbour can still be
 * reached from the point nearest to it. */
void edges_offer(const graph_nodes *nodes, uint32_t number, uint32_t offered, size_t most_pinned,
                 int16_t *wide);
