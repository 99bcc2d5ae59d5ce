#include "core/index/graph/following.h"

#include "core/base/log.h"
#include "core/base/wait.h"
#include "core/index/graph/growth.h"
#include "core/segment/ordinals.h"

static const double MOST_WAITING_SECONDS = 1;

static status hold_current(task *t, graph_index *index, graph **out) {
    pthread_mutex_lock(&index->lock);
    *out = graph_retain(index->current);
    pthread_mutex_unlock(&index->lock);
    return task_defer(t, graph_release, *out);
}

/* With the publishing lock. */
static void publish(graph_index *index, graph *g) {
    size_t file_bytes = 0;
    for (size_t i = 0; i < g->layers.count; i++) {
        file_bytes += g->layers.at[i]->part.file->size;
    }
    pthread_mutex_lock(&index->lock);
    graph *before = index->current;
    index->current = graph_retain(g);
    pthread_mutex_unlock(&index->lock);
    index->base.file_bytes = file_bytes;
    index->node_count = g->nodes.count;
    index->heap_bytes = g->nodes.count * (sizeof *g->rows + (g->nodes.table ? sizeof(void *) : 0));
    graph_release(before);
}

static status publish_layers(task *t, graph_index *index, const layer_stack *layers,
                             const vector_field *field) {
    graph *g = NULL;
    TRY(graph_create(t, &index->model.space, layers, field, &g));
    pthread_mutex_lock(&index->publishing);
    publish(index, g);
    pthread_mutex_unlock(&index->publishing);
    return STATUS_OK;
}

status graph_start_empty(task *t, graph_index *index, const vector_field *field) {
    return publish_layers(t, index, &(layer_stack){0}, field);
}

static bool follows(const layer_stack *layers, const graph_layer *layer) {
    return layer->header.first_node == layers_top(layers).end_node;
}

/* From each ordinal, the longest layer that is sound. They last as long as the task. */
static status read_files(task *t, const graph_index *index, const vector_field *field,
                         layer_stack *layers) {
    index_file *files = NULL;
    size_t count = 0;
    TRY(index_files_list(t, field, &files, &count));
    *layers = (layer_stack){.least_generation = snapshot_generation(field->snapshot)};
    for (size_t left = count; layers->count < GRAPH_MOST_LAYERS && left-- > 0;) {
        index_file name = files[left];
        graph_layer *layer = NULL;
        if (name.model != index->model.checksum ||
            name.first_ordinal != layers_top(layers).end_ordinal ||
            name.end_ordinal <= name.first_ordinal || name.end_ordinal > ordinals_end(field)) {
            continue;
        }
        status opened =
            layer_open(t, field, name, graph_node_bytes(index->model.space.size), &layer);
        if (opened == STATUS_DAMAGED) {
            log_write(LOG_WARNING, "%s: a graph's rows are linked again: %s",
                      snapshot_home(field->snapshot).directory, t->message);
            continue;
        }
        TRY(opened);
        TRY(task_defer(t, layer_release, layer));
        if (follows(layers, layer)) {
            layers->at[layers->count++] = layer;
            left = count;
        }
    }
    return STATUS_OK;
}

/* A snapshot that is older than the layers sees only some of their rows, which is harmless. */
static bool suits(const graph *g, const vector_field *field) {
    return g && g->generation == snapshot_generation(field->snapshot) && !graph_damage(g);
}

/* With the publishing lock: the sound layers with the field's rows, or NULL for a field that is too
 * old. */
static status renew(task *t, graph_index *index, const vector_field *field, graph **out) {
    graph *current = NULL;
    layer_stack layers;
    TRY(hold_current(t, index, &current));
    uint64_t generation = snapshot_generation(field->snapshot);
    *out = suits(current, field) ? current : NULL;
    if (*out || (current && current->layers.least_generation > generation)) {
        return STATUS_OK;
    }
    if (current) {
        layers = current->layers;
    } else {
        TRY(read_files(t, index, field, &layers));
    }
    status result = STATUS_OK;
    do {
        layers.count = layers_sound(&layers);
        result = graph_create(t, &index->model.space, &layers, field, out);
    } while (result == STATUS_DAMAGED && layers_sound(&layers) < layers.count);
    TRY(result);
    if ((!current || current->generation <= generation) &&
        layers_top(&layers).end_ordinal <= ordinals_end(field)) {
        publish(index, *out);
    }
    return STATUS_OK;
}

static bool try_to_lock(const task *t, graph_index *index) {
    double until = clock_seconds() + MOST_WAITING_SECONDS;
    struct timespec end = wall_time_at(t->deadline > 0 ? fmin(until, t->deadline) : until);
    return pthread_mutex_timedlock(&index->publishing, &end) == 0;
}

status graph_cover(task *t, index_cover *cover, uint64_t wanted_ordinal) {
    (void)wanted_ordinal;
    graph_index *index = (graph_index *)cover->index;
    graph *g = NULL;
    TRY(hold_current(t, index, &g));
    if (!suits(g, cover->field)) {
        if (!try_to_lock(t, index)) {
            return STATUS_OK;
        }
        status result = renew(t, index, cover->field, &g);
        pthread_mutex_unlock(&index->publishing);
        if (result != STATUS_OK || !g) {
            return index_is_about_files(result) ? STATUS_OK : result;
        }
    }
    cover->contents = g;
    cover->end_ordinal = layers_top(&g->layers).end_ordinal;
    return task_watch(t, graph_damage, g);
}

static status grow_once(task *t, graph_index *index, const vector_field *field, progress stage,
                        bool *is_done) {
    graph *g = NULL;
    pthread_mutex_lock(&index->publishing);
    status result = renew(t, index, field, &g);
    pthread_mutex_unlock(&index->publishing);
    TRY(result);
    *is_done = !g || layers_top(&g->layers).end_ordinal >= ordinals_end(field);
    if (*is_done) {
        return STATUS_OK;
    }
    layer_stack layers = g->layers;
    TRY(graph_grow(t, &index->model, field, stage, &layers));
    return publish_layers(t, index, &layers, field);
}

status graph_catch_up(task *t, graph_index *index, const vector_field *field, progress stage) {
    task_mark mark = task_take_mark(t);
    for (bool is_done = false; !is_done; task_rewind(t, mark)) {
        TRY(grow_once(t, index, field, stage, &is_done));
    }
    return STATUS_OK;
}

/* The writer lock keeps other savers away, and nothing else looks at where a part is. */
status graph_save(task *t, vector_index *base, const vector_field *field, index_file **names,
                  size_t *count) {
    graph_index *index = (graph_index *)base;
    graph *g = NULL;
    TRY(hold_current(t, index, &g));
    TRY(g ? TASK_RESERVE(t, *names, g->layers.count) : STATUS_OK);
    for (*count = 0; g && *count < g->layers.count; ++*count) {
        graph_layer *layer = g->layers.at[*count];
        (*names)[*count] = (index_file){index->model.checksum, layer->header.first_ordinal,
                                        layer->header.end_ordinal};
        TRY(index_part_save(t, &layer->part, field, (*names)[*count]));
    }
    return STATUS_OK;
}
