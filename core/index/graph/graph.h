/* A graph at one moment: layers that cover the ordinals from zero on, and the row that each node
 * stands for in one generation. It never changes, so searches take no lock. A node whose row is
 * gone stays, to be walked through. Any thread may read, retain or release. */
#pragma once

#include "core/index/graph/layer.h"

enum { GRAPH_MOST_LAYERS = 32 };
#define GRAPH_NO_ROW UINT32_MAX

typedef struct {
    graph_layer *at[GRAPH_MOST_LAYERS];
    size_t count;
    uint64_t least_generation; /* an earlier one may have rows that they lack */
} layer_stack;

typedef struct {
    atomic_size_t references;
    layer_stack layers;
    graph_nodes nodes;
    uint64_t generation;
    uint32_t *rows; /* by node */
} graph;

/* It lasts as long as the task, or while it is retained. Fails as damaged if it lacks some of the
 * field's rows below its end. */
status graph_create(task *t, const graph_space *space, const layer_stack *layers,
                    const vector_field *field, graph **out);
/* NULL is allowed in both. */
graph *graph_retain(graph *g);
void graph_release(void *object);

/* Fills in where each node lies. */
void graph_locate_nodes(const layer_stack *layers, size_t node_bytes, graph_node **table);

static inline layer_header layers_top(const layer_stack *layers) {
    return layers->count ? layers->at[layers->count - 1]->header
                         : (layer_header){.entry = GRAPH_NO_NODE};
}

/* How many layers come before the first that is damaged. */
size_t layers_sound(const layer_stack *layers);
/* A damage_finder. */
const char *graph_damage(const void *object);
