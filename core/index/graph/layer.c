#include "core/index/graph/layer.h"

#include "core/base/memory.h"

enum { LAYER_NODES, LAYER_HEADER, LAYER_ORDINALS, LAYER_CHANGED, LAYER_SECTIONS };

/* A file of another layout is made again. */
enum { LAYER_LAYOUT = 2, STEP_NODES = 4096 };

graph_layer *layer_retain(graph_layer *layer) {
    layer->references++;
    return layer;
}

void layer_release(void *object) {
    graph_layer *layer = object;
    if (--layer->references == 0) {
        index_part_close(&layer->part);
        memory_free(layer);
    }
}

/* Edges and changed numbers are checked where they are used, since a mapping can change. */
static bool read_sections(graph_layer *layer, size_t node_bytes) {
    const mapped_file *file = layer->part.file;
    span header = mapped_section(file, LAYER_HEADER);
    span ordinals = mapped_section(file, LAYER_ORDINALS);
    span changed = mapped_section(file, LAYER_CHANGED);
    const layer_header *h = &layer->header;
    memcpy(&layer->header, header.data, min_size(header.size, sizeof *h));
    layer->nodes = mapped_section(file, LAYER_NODES);
    layer->ordinals = (const uint64_t *)ordinals.data;
    layer->changed = (const uint32_t *)changed.data;
    layer->changed_count = changed.size / sizeof *layer->changed;
    return header.size == sizeof *h && h->layout == LAYER_LAYOUT && h->first_node <= h->end_node &&
           h->end_node < GRAPH_NO_NODE && (h->end_node == 0 || h->entry < h->end_node) &&
           h->slope >= 0 && h->slope <= 1e6 && layer->changed_count <= h->first_node &&
           ordinals.size == layer_new_nodes(layer) * sizeof *layer->ordinals &&
           layer->nodes.size == (layer->changed_count + layer_new_nodes(layer)) * node_bytes;
}

/* Takes the part, even on failure. */
static status layer_of(task *t, index_part part, size_t node_bytes, graph_layer **out) {
    graph_layer *layer = memory_allocate(1, sizeof *layer);
    if (!layer) {
        index_part_close(&part);
        return fail_memory(t);
    }
    *layer = (graph_layer){1, .part = part};
    const mapped_file *file = part.file;
    status result = mapped_file_check(t, file, (span){file->data, file->content_bytes});
    if (result == STATUS_OK && !read_sections(layer, node_bytes)) {
        result = fail(t, STATUS_DAMAGED, "an index's file is damaged: its sections are malformed");
    }
    if (result != STATUS_OK) {
        layer_release(layer);
        return result;
    }
    *out = layer;
    return STATUS_OK;
}

status layer_open(task *t, const vector_field *field, index_file name, size_t node_bytes,
                  graph_layer **out) {
    const char *path = NULL;
    mapped_file *file = NULL;
    TRY(index_file_path(t, field, name, &path));
    TRY(mapped_file_open(t, path, 0, &file));
    TRY(layer_of(t, (index_part){file, NULL, true}, node_bytes, out));
    if ((*out)->header.first_ordinal != name.first_ordinal ||
        (*out)->header.end_ordinal != name.end_ordinal) {
        layer_release(*out);
        return fail(t, STATUS_DAMAGED,
                    "an index's file is damaged: it is not the one its name says");
    }
    return STATUS_OK;
}

static bool lies_below(const layer_contents *contents, const graph_node *node) {
    for (size_t i = 0; i < contents->below_count; i++) {
        span nodes = contents->below[i]->nodes;
        if ((uintptr_t)node - (uintptr_t)nodes.data < nodes.size) {
            return true;
        }
    }
    return false;
}

static void destroy_writer(void *writer) {
    section_writer_destroy(writer);
}

status layer_write(task *t, const vector_field *field, const layer_contents *contents,
                   graph_layer **out) {
    const graph_nodes *nodes = contents->nodes;
    layer_header header = contents->header;
    header.layout = LAYER_LAYOUT;
    section_writer *w = NULL;
    TRY(section_writer_create(t, snapshot_home(field->snapshot).folder, LAYER_SECTIONS, &w));
    TRY(task_defer(t, destroy_writer, w));
    for (uint32_t number = 0; number < nodes->count; number++) {
        const graph_node *node = node_at(nodes, number);
        TRY(number % STEP_NODES == 0 ? task_check(t) : STATUS_OK);
        if (number < header.first_node && lies_below(contents, node)) {
            continue;
        }
        TRY(number < header.first_node ? section_write(t, w, LAYER_CHANGED, &number, sizeof number)
                                       : STATUS_OK);
        TRY(section_write(t, w, LAYER_NODES, node, nodes->node_bytes));
    }
    TRY(section_write(t, w, LAYER_HEADER, &header, sizeof header));
    TRY(section_write(t, w, LAYER_ORDINALS, contents->ordinals,
                      (header.end_node - header.first_node) * sizeof *contents->ordinals));
    index_part part = {0};
    TRY(section_writer_finish(t, w, 0, &part.file, &part.draft_path));
    return layer_of(t, part, nodes->node_bytes, out);
}
