/* Adds rows to a graph, on all threads. The result does not depend on their number. */
#pragma once

#include "core/base/progress.h"
#include "core/index/graph/nodes.h"

/* A graph that only its maker sees. Nodes below `shared_count` may be in use by readers of an
 * earlier graph, so each is copied before it is changed. */
typedef struct {
    graph_nodes nodes; /* its table has room for the new nodes */
    size_t shared_count;
    size_t changed_count; /* new nodes and copies, which live in the task */
} graph_draft;

/* The highest level at which the row of this ordinal has a node. */
uint32_t linking_level(uint64_t seed, uint64_t ordinal);

typedef struct {
    const void *const *cells; /* as stored */
    const uint64_t *ordinals;
    size_t count;
    uint64_t seed;
    datatype datatype;
} new_rows;

/* Appends each row's nodes, the lowest first. */
status link_rows(task *t, graph_draft *draft, const new_rows *rows, progress stage);
