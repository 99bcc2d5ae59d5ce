/* One file of a graph: the nodes of a range of ordinals, and new forms of the older nodes whose
 * edges they changed. A layer never changes. Any thread may read, retain or release. */
#pragma once

#include "core/index/graph/nodes.h"
#include "core/index/index_files.h"

/* Stored as it is. */
typedef struct {
    uint64_t layout;
    uint64_t first_ordinal, end_ordinal;
    uint64_t first_node, end_node;
    uint64_t entry;
    double slope; /* see graph_slope() */
} layer_header;

typedef struct {
    atomic_size_t references;
    index_part part;
    layer_header header;
    const uint64_t *ordinals; /* of each new node, rising; twins have the same */
    const uint32_t *changed;  /* the older nodes' numbers */
    size_t changed_count;
    span nodes; /* the changed ones, then the new */
} graph_layer;

static inline size_t layer_new_nodes(const graph_layer *layer) {
    return layer->header.end_node - layer->header.first_node;
}

/* The caller holds the one reference to what these two make. */

typedef struct {
    layer_header header;
    const graph_nodes *nodes;
    const uint64_t *ordinals;
    graph_layer *const *below; /* a node that lies in one of these is left out */
    size_t below_count;
} layer_contents;

status layer_write(task *t, const vector_field *field, const layer_contents *contents,
                   graph_layer **out);
/* A file that may be damaged. */
status layer_open(task *t, const vector_field *field, index_file name, size_t node_bytes,
                  graph_layer **out);

graph_layer *layer_retain(graph_layer *layer);
/* Takes a graph_layer, and suits task_defer(). */
void layer_release(void *object);
