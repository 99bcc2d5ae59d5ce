/* The index_kind of inverted lists. */
#include "core/index/ivf/following.h"
#include "core/index/ivf/search.h"
#include "core/index/ivf/training.h"

static void add_whole(index_description *d, const char *name, uint64_t value) {
    d->facts[d->count++] = (struct index_fact){name, .whole = value};
}

static void add_real(index_description *d, const char *name, double value) {
    d->facts[d->count++] = (struct index_fact){name, true, .real = value};
}

static void describe_shape(const index_facts *facts, index_description *out) {
    *out = (index_description){.type = index_type_name(facts->type)};
    add_whole(out, "lists", facts->lists);
    if (facts->type != INDEX_IVF_FLAT) {
        add_whole(out, "subvectors", facts->subvectors);
        add_whole(out, "bits", facts->bits);
    }
    add_whole(out, "seed", facts->seed);
    add_whole(out, "trained_points", facts->trained_points);
}

static status plan(task *t, const vector_field *field, const index_settings *settings,
                   index_description *out) {
    index_facts facts;
    TRY(ivf_plan(t, field, settings, &facts));
    describe_shape(&facts, out);
    return STATUS_OK;
}

static void describe(const vector_index *base, index_description *out) {
    const index_facts *facts = &((const ivf_index *)base)->model.facts;
    describe_shape(facts, out);
    add_whole(out, "probes", facts->probes);
    add_whole(out, "rescore", facts->rescore);
    add_real(out, "recall", facts->recall);
    add_real(out, "training_seconds", facts->training_seconds);
}

static size_t arrays(const vector_index *base, index_array out[INDEX_MOST_ARRAYS]) {
    const index_model *model = &((const ivf_index *)base)->model;
    const centroid_set *words = &model->codebooks;
    out[0] =
        (index_array){"centroids", model->facts.lists, model->facts.size, model->centroids.values};
    out[1] = (index_array){"codebooks", words->parts * words->room, words->size, words->values};
    return words->parts ? 2 : 1;
}

const index_kind ivf_kind = {
    .types = INDEX_TYPE_NAMES,
    .layout = INDEX_MODEL_LAYOUT,
    .plan = plan,
    .build = ivf_build,
    .open = ivf_open,
    .destroy = ivf_destroy,
    .extend = ivf_extend,
    .save = ivf_save,
    .search = ivf_search,
    .host_bytes = ivf_host_bytes,
    .describe = describe,
    .arrays = arrays,
};
