#include "core/index/ivf/ivf.h"

#include "core/base/memory.h"
#include "core/store/database.h"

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

/* For an index that was stored without them. */
static index_settings settings_of(const index_facts *facts) {
    bool has_usual_lists = facts->lists == ivf_usual_lists(facts->trained_points);
    return (index_settings){.type = index_type_name(facts->type),
                            .lists = has_usual_lists ? 0 : facts->lists,
                            .subvectors = facts->subvectors,
                            .bits = facts->bits,
                            .seed = facts->seed,
                            .recall = INDEX_USUAL_RECALL};
}

static status fill(task *t, const vector_spec *spec, span bytes, ivf_index *index) {
    const index_model *model = &index->model;
    const char *copy = task_copy_text(t, bytes);
    if (!copy) {
        return STATUS_NO_MEMORY;
    }
    TRY(index_model_read(t, spec, (span){copy, bytes.size}, &index->model));
    index->base.settings = settings_of(&model->facts);
    index->model_checksum = stored_checksum(
        (span){copy + sizeof model->facts, bytes.size - sizeof model->facts},
        model->facts.lists << 32 | model->facts.subvectors << 8 | model->facts.bits);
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

void ivf_destroy(vector_index *base) {
    ivf_index *index = (ivf_index *)base;
    compute_forget_block(index->compute, index->centroid_block.id);
    compute_forget_block(index->compute, index->codebook_block.id);
    compute_forget_block(index->compute, index->probe_block.id);
    lists_release(index->lists);
    lists_release(index->renumbered);
    task_finish(&index->storage);
    memory_free(index);
}

status ivf_open(task *t, const vector_spec *spec, span stored, vector_index **out) {
    ivf_index *index = memory_allocate_zeroed(1, sizeof *index);
    if (!index) {
        return fail_memory(t);
    }
    index->base = index_of_kind(&ivf_kind);
    index->compute = t->runtime->compute;
    task_start(&index->storage, t->runtime);
    pthread_mutex_init(&index->encoding, NULL);
    pthread_mutex_init(&index->renumbering, NULL);
    pthread_mutex_init(&index->lock, NULL);
    status filled = fill(&index->storage, spec, stored, index);
    if (filled != STATUS_OK) {
        task_describe(t, "%s", index->storage.message);
        ivf_destroy(&index->base);
        return filled;
    }
    *out = &index->base;
    return STATUS_OK;
}

size_t ivf_host_bytes(const vector_index *base) {
    const ivf_index *index = (const ivf_index *)base;
    return index->centroid_block.bytes + index->probe_block.bytes +
           3 * index->codebook_block.bytes + index->list_bytes;
}

void ivf_blocks(const ivf_index *index, const inverted_lists *lists, uint64_t owner, block *out) {
    out[LIST_BLOCK_CENTROIDS] = index->centroid_block;
    out[LIST_BLOCK_CODEBOOKS] = index->codebook_block;
    for (size_t i = 0; i < lists->count; i++) {
        out[LIST_BLOCK_SEGMENTS + 2 * i] = lists->rows[i]->block;
        out[LIST_BLOCK_SEGMENTS + 2 * i + 1] = lists->runs[i]->codes;
    }
    for (size_t i = 0; i < ivf_block_count(lists); i++) {
        out[i].owner = owner;
    }
}
