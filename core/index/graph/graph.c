#include "core/index/graph/graph.h"

#include "core/base/memory.h"
#include "core/segment/ordinals.h"

enum { STEP_ROWS = 1024 };

graph *graph_retain(graph *g) {
    if (g) {
        g->references++;
    }
    return g;
}

void graph_release(void *object) {
    graph *g = object;
    if (g && --g->references == 0) {
        for (size_t i = 0; i < g->layers.count; i++) {
            layer_release(g->layers.at[i]);
        }
        memory_free(g->nodes.table);
        memory_free(g->rows);
        memory_free(g);
    }
}

void graph_locate_nodes(const layer_stack *layers, size_t node_bytes, graph_node **table) {
    for (size_t i = 0; i < layers->count; i++) {
        const graph_layer *layer = layers->at[i];
        const char *next = layer->nodes.data;
        for (size_t at = 0; at < layer->changed_count; at++, next += node_bytes) {
            uint32_t number = layer->changed[at];
            if (number < layer->header.first_node) {
                table[number] = (graph_node *)next;
            }
        }
        for (size_t at = 0; at < layer_new_nodes(layer); at++, next += node_bytes) {
            table[layer->header.first_node + at] = (graph_node *)next;
        }
    }
}

static status find_rows(task *t, const graph_layer *layer, const vector_field *field,
                        uint32_t *rows) {
    uint32_t stored_rows[STEP_ROWS];
    uint64_t ordinals[STEP_ROWS];
    size_t nodes = layer_new_nodes(layer);
    memset(rows, 0xff, nodes * sizeof *rows);
    uint64_t next = layer->header.first_ordinal;
    for (size_t at = 0, count = STEP_ROWS; count == STEP_ROWS;) {
        TRY(task_check(t));
        count = ordinals_list(field, &next, layer->header.end_ordinal, STEP_ROWS, stored_rows,
                              ordinals);
        for (size_t i = 0; i < count; i++) {
            while (at < nodes && layer->ordinals[at] < ordinals[i]) {
                at++;
            }
            if (at == nodes || layer->ordinals[at] != ordinals[i]) {
                mapped_file_report(layer->part.file, "it lacks some of the rows");
                return fail(t, STATUS_DAMAGED, "an index's file lacks some of the rows");
            }
            rows[at++] = stored_rows[i];
        }
    }
    return STATUS_OK;
}

status graph_create(task *t, const graph_space *space, const layer_stack *layers,
                    const vector_field *field, graph **out) {
    graph *g = memory_allocate(1, sizeof *g);
    if (!g) {
        return fail_memory(t);
    }
    layer_header top = layers_top(layers);
    graph_nodes nodes = {space, top.end_node, graph_node_bytes(space->size),
                         .entry = top.end_node ? (uint32_t)top.entry : GRAPH_NO_NODE};
    *g = (graph){1, *layers, nodes, snapshot_generation(field->snapshot), NULL};
    for (size_t i = 0; i < layers->count; i++) {
        layer_retain(layers->at[i]);
    }
    TRY(task_defer(t, graph_release, g));
    g->rows = memory_allocate(nodes.count, sizeof *g->rows);
    TRY(g->rows ? STATUS_OK : fail_memory(t));
    if (layers->count == 1) {
        g->nodes.stored = layers->at[0]->nodes.data;
    } else {
        g->nodes.table = memory_allocate(nodes.count, sizeof(graph_node *));
        TRY(g->nodes.table ? STATUS_OK : fail_memory(t));
        graph_locate_nodes(layers, nodes.node_bytes, g->nodes.table);
    }
    for (size_t i = 0; i < layers->count; i++) {
        TRY(find_rows(t, layers->at[i], field, g->rows + layers->at[i]->header.first_node));
    }
    *out = g;
    return snapshot_check(t, field->snapshot);
}

size_t layers_sound(const layer_stack *layers) {
    size_t count = 0;
    while (count < layers->count && !mapped_file_damage(layers->at[count]->part.file)) {
        count++;
    }
    return count;
}

const char *graph_damage(const void *object) {
    const graph *g = object;
    return layers_sound(&g->layers) < g->layers.count
               ? "an index's file could not be read; it will be made again"
               : NULL;
}
