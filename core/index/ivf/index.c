#include "core/index/ivf/index.h"

#include <time.h>

#include "core/base/memory.h"

/* A query encodes this much itself rather than scan exactly, so that its answer does not depend on
 * how far the trainer's thread has come. It waits up to a second for another's encoding. */
static const double MOST_SECONDS_FOR_A_QUERY = 0.25;

static block block_of(const float *values, size_t count) {
    return (block){.id = compute_new_id(), .data = values, .bytes = count * sizeof *values};
}

/* The scan computes all of a part's costs at once, so it wants each dimension's words together. */
static status transpose_codebooks(task *t, const centroid_set *codebooks, block *out) {
    float *values = NULL;
    size_t count = codebooks->parts * codebooks->size * codebooks->room;
    TRY(TASK_RESERVE(t, values, count));
    for (size_t i = 0; i < count; i++) {
        size_t line = i / codebooks->room;
        values[i] = centroid_at(codebooks, line / codebooks->size,
                                i % codebooks->room)[line % codebooks->size];
    }
    *out = block_of(values, count);
    return STATUS_OK;
}

static status fill(task *t, const vector_spec *spec, span bytes, vector_index *index) {
    const index_model *model = &index->model;
    const char *copy = task_copy_text(t, bytes);
    if (!copy) {
        return STATUS_NO_MEMORY;
    }
    TRY(index_model_read(t, spec, (span){copy, bytes.size}, &index->model));
    TRY(encoder_create(t, model, &index->encoder));
    centroid_table probes = index->encoder.lists;
    if (model->shape.by_product) {
        TRY(centroid_table_create(t, &model->centroids, NULL, NEAR_BY_PRODUCT, &probes));
    }
    index->probe_shape = probes.shape;
    index->probe_block = block_of(probes.values, centroid_table_floats(probes.shape));
    index->centroid_block = block_of(model->centroids.values, model->facts.lists * spec->size);
    return transpose_codebooks(t, &model->codebooks, &index->codebook_block);
}

static void destroy(void *object) {
    vector_index *index = object;
    compute *c = index->storage.runtime->compute;
    compute_forget_block(c, index->centroid_block.id);
    compute_forget_block(c, index->codebook_block.id);
    compute_forget_block(c, index->probe_block.id);
    lists_release(index->lists);
    task_finish(&index->storage);
    memory_free(index);
}

static status load(task *t, const vector_spec *spec, span bytes, void **out) {
    vector_index *index = memory_allocate_zeroed(1, sizeof *index);
    if (!index) {
        return fail_memory(t);
    }
    task_start(&index->storage, t->runtime);
    pthread_mutex_init(&index->encoding, NULL);
    pthread_mutex_init(&index->lock, NULL);
    status filled = fill(&index->storage, spec, bytes, index);
    if (filled != STATUS_OK) {
        task_describe(t, "%s", index->storage.message);
        destroy(index);
        return filled;
    }
    *out = index;
    return STATUS_OK;
}

static size_t host_bytes(const void *object) {
    const vector_index *index = object;
    return index->centroid_block.bytes + index->probe_block.bytes +
           3 * index->codebook_block.bytes + index->list_bytes;
}

const attachment_type vector_index_attachment = {
    .load = load, .destroy = destroy, .host_bytes = host_bytes};

size_t index_blocks(const vector_index *index, const inverted_lists *lists, block *out) {
    out[LIST_BLOCK_CENTROIDS] = index->centroid_block;
    out[LIST_BLOCK_CODEBOOKS] = index->codebook_block;
    out[LIST_BLOCK_CENTROIDS].owner = out[LIST_BLOCK_CODEBOOKS].owner = lists->table_id;
    for (size_t i = 0; i < lists->segment_count; i++) {
        out[LIST_BLOCK_SEGMENTS + 2 * i] = lists->segments[i]->rows;
        out[LIST_BLOCK_SEGMENTS + 2 * i + 1] = lists->segments[i]->codes;
    }
    return LIST_BLOCK_SEGMENTS + 2 * lists->segment_count;
}

/* A compaction makes a new table, with a higher id. */
void index_adopt(vector_index *index, inverted_lists *lists) {
    inverted_lists *replaced = NULL;
    pthread_mutex_lock(&index->lock);
    const inverted_lists *held = index->lists;
    if (!held || held->table_id < lists->table_id ||
        (held->table_id == lists->table_id && held->rows < lists->rows)) {
        replaced = index->lists;
        index->lists = lists_retain(lists);
        index->list_bytes = lists->bytes;
    }
    pthread_mutex_unlock(&index->lock);
    lists_release(replaced);
}

typedef struct {
    inverted_lists *lists; /* NULL unless they are of the view's table */
    size_t backlog;        /* rows to encode; none for a table that has been replaced */
} standing;

static status read_standing(task *t, vector_index *index, const vector_view *view, standing *out) {
    pthread_mutex_lock(&index->lock);
    inverted_lists *lists = lists_retain(index->lists);
    pthread_mutex_unlock(&index->lock);
    *out = (standing){NULL, lists && lists->table_id > view->table_id ? 0 : view->rows};
    if (lists && lists->table_id == view->table_id) {
        *out = (standing){lists, view->rows - min_size(lists->rows, view->rows)};
    }
    return task_defer(t, lists_release, lists);
}

/* With the encoding lock held. */
static status encode_backlog(task *t, vector_index *index, const vector_view *view, progress stage,
                             inverted_lists **out) {
    standing now;
    TRY(read_standing(t, index, view, &now));
    *out = now.lists;
    if (now.backlog == 0) {
        return STATUS_OK;
    }
    TRY(lists_extend(t, &index->encoder, view, now.lists, stage, out));
    index_adopt(index, *out);
    block blocks[INDEX_MOST_BLOCKS];
    compute_warm(t, blocks, index_blocks(index, *out, blocks));
    return task_defer(t, lists_release, *out);
}

status index_catch_up(task *t, vector_index *index, const vector_view *view, progress stage,
                      inverted_lists **out) {
    pthread_mutex_lock(&index->encoding);
    status encoded = encode_backlog(t, index, view, stage, out);
    pthread_mutex_unlock(&index->encoding);
    return encoded;
}

status index_lists_for_query(task *t, vector_index *index, const vector_view *view,
                             inverted_lists **out) {
    standing now;
    TRY(read_standing(t, index, view, &now));
    *out = now.backlog == 0 ? now.lists : NULL;
    if (now.backlog == 0 ||
        (double)now.backlog * encoder_seconds_a_row(&index->encoder) > MOST_SECONDS_FOR_A_QUERY) {
        return STATUS_OK;
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    if (pthread_mutex_timedlock(&index->encoding, &until) != 0) {
        return STATUS_OK;
    }
    status encoded = encode_backlog(t, index, view, (progress){0}, out);
    pthread_mutex_unlock(&index->encoding);
    return encoded;
}
