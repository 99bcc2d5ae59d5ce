#include "core/index/graph/growth.h"

#include "core/base/memory.h"
#include "core/index/graph/linking.h"
#include "core/index/graph/slope.h"
#include "core/segment/ordinals.h"
#include "core/vectors/dense/rows.h"

enum {
    /* Each layer is over so many times those above it, so a node is written a logarithmic number of
     * times, and the files take at most half as much again as the nodes. */
    LAYER_RATIO = 3,
    LEAST_ROUND_ROWS = 64
};

/* A round holds its new nodes on the heap, and copies of the older ones that they link to. */
static size_t rows_a_round(size_t nodes, size_t node_bytes) {
    size_t limit = memory_limit();
    if (limit == 0) {
        return SIZE_MAX;
    }
    size_t room = (limit - min_size(memory_in_use(), limit)) / 2 / node_bytes;
    return max_size(max_size(room - min_size(nodes, room), room / (GRAPH_DEGREE + 1)),
                    LEAST_ROUND_ROWS);
}

static status list_rows(task *t, const vector_field *field, size_t most, uint64_t *next,
                        new_rows *out) {
    uint32_t *rows = NULL;
    uint64_t *ordinals = NULL;
    const void **cells = NULL;
    most = min_size(most, min_size(ordinals_end(field) - *next, ordinals_count(field)) + 1);
    TRY(TASK_RESERVE(t, rows, most));
    TRY(TASK_RESERVE(t, ordinals, most));
    TRY(TASK_RESERVE(t, cells, most));
    out->count = ordinals_list(field, next, ordinals_end(field), most, rows, ordinals);
    for (size_t i = 0; i < out->count; i++) {
        cells[i] = dense_row(field->view, rows[i]);
    }
    out->cells = cells;
    out->datatype = field->spec.datatype;
    out->ordinals = ordinals;
    return snapshot_check(t, field->snapshot);
}

static size_t layers_to_keep(const layer_stack *layers, size_t new_bytes) {
    size_t kept = layers->count;
    while (kept > 0 && (kept == GRAPH_MOST_LAYERS ||
                        layers->at[kept - 1]->nodes.size <= LAYER_RATIO * new_bytes)) {
        new_bytes += layers->at[--kept]->nodes.size;
    }
    return kept;
}

/* Those of the layers from `first` on, and then of the new nodes. */
static status join_ordinals(task *t, const layer_stack *layers, size_t first, const new_rows *rows,
                            layer_contents *contents) {
    uint64_t *next = NULL;
    TRY(TASK_RESERVE(t, next, contents->header.end_node - contents->header.first_node));
    contents->ordinals = next;
    for (size_t i = first; i < layers->count; i++) {
        const graph_layer *layer = layers->at[i];
        next = mempcpy(next, layer->ordinals, layer_new_nodes(layer) * sizeof *next);
    }
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t level = 0; level <= linking_level(rows->seed, rows->ordinals[row]); level++) {
            *next++ = rows->ordinals[row];
        }
    }
    return STATUS_OK;
}

static status start_draft(task *t, const graph_model *model, const layer_stack *layers,
                          const new_rows *rows, graph_draft *out) {
    layer_header top = layers_top(layers);
    size_t room = top.end_node;
    for (size_t row = 0; row < rows->count; row++) {
        room += linking_level(rows->seed, rows->ordinals[row]) + 1;
    }
    if (room >= GRAPH_NO_NODE) {
        return fail(t, STATUS_TOO_LARGE, "a graph holds under %u nodes", GRAPH_NO_NODE);
    }
    *out = (graph_draft){{&model->space, top.end_node, graph_node_bytes(model->space.size),
                          .entry = top.end_node ? (uint32_t)top.entry : GRAPH_NO_NODE},
                         .shared_count = top.end_node};
    TRY((out->nodes.table = task_allocate(t, room, sizeof(graph_node *))) ? STATUS_OK
                                                                          : STATUS_NO_MEMORY);
    graph_locate_nodes(layers, out->nodes.node_bytes, out->nodes.table);
    return STATUS_OK;
}

/* What was copied from a damaged layer must not get a checksum of its own. */
static status check_sources(task *t, const layer_stack *layers, size_t kept) {
    for (size_t i = kept; i < layers->count; i++) {
        TRY(mapped_file_check_afresh(t, layers->at[i]->part.file));
    }
    return layers_sound(layers) == layers->count
               ? STATUS_OK
               : fail(t, STATUS_DAMAGED, "an index's file could not be read");
}

status graph_grow(task *t, const graph_model *model, const vector_field *field, progress stage,
                  layer_stack *layers) {
    layer_header top = layers_top(layers);
    layer_header header = top;
    new_rows rows = {.seed = model->facts.seed};
    graph_draft draft;
    size_t most = rows_a_round(top.end_node, graph_node_bytes(model->space.size));
    TRY(list_rows(t, field, most, &header.end_ordinal, &rows));
    TRY(start_draft(t, model, layers, &rows, &draft));
    double share = (stage.to - stage.from) / (double)ordinals_end(field);
    stage.to = stage.from + share * (double)header.end_ordinal;
    stage.from += share * (double)top.end_ordinal;
    TRY(link_rows(t, &draft, &rows, stage));
    TRY(snapshot_check(t, field->snapshot));
    TRY(top.end_node == 0 ? graph_slope(t, &draft.nodes, &header.slope) : STATUS_OK);

    size_t kept = layers_to_keep(layers, draft.changed_count * draft.nodes.node_bytes);
    header.first_ordinal = kept ? layers->at[kept - 1]->header.end_ordinal : 0;
    header.first_node = kept ? layers->at[kept - 1]->header.end_node : 0;
    header.end_node = draft.nodes.count;
    header.entry = draft.nodes.entry;
    layer_contents contents = {header, &draft.nodes, NULL, layers->at, kept};
    graph_layer *layer = NULL;
    TRY(join_ordinals(t, layers, kept, &rows, &contents));
    TRY(layer_write(t, field, &contents, &layer));
    TRY(task_defer(t, layer_release, layer));
    TRY(check_sources(t, layers, kept));
    layers->at[kept] = layer;
    layers->count = kept + 1;
    layers->least_generation = snapshot_generation(field->snapshot);
    return STATUS_OK;
}
