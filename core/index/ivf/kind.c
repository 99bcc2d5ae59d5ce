/* The index_kind of inverted lists. */
#include "core/index/ivf/following.h"
#include "core/index/ivf/search.h"
#include "core/index/ivf/training.h"

/* An index is trained again when its points, or what a search costs, have grown so many times. */
enum { STALE_GROWTH = 2, LEAST_STALE_POINTS = 1000 };

static void describe_shape(const index_facts *facts, index_description *out) {
    *out = (index_description){.type = index_type_name(facts->type)};
    describe_whole(out, "lists", facts->lists);
    if (facts->type != INDEX_IVF_FLAT) {
        describe_whole(out, "subvectors", facts->subvectors);
        describe_whole(out, "bits", facts->bits);
    }
    describe_whole(out, "seed", facts->seed);
    describe_whole(out, "trained_points", facts->trained_points);
}

static status plan(task *t, const vector_field *field, const index_settings *settings,
                   index_description *out) {
    index_facts facts;
    TRY(ivf_plan(t, field, settings, &facts));
    describe_shape(&facts, out);
    return STATUS_OK;
}

static void describe(const vector_index *base, index_effort usual, index_description *out) {
    const index_facts *facts = &((const ivf_index *)base)->model.facts;
    describe_shape(facts, out);
    describe_whole(out, "probes", usual.breadth ? usual.breadth : facts->lists);
    describe_whole(out, "rescore", max_size(usual.rescore, rung_limit(0)));
    describe_real(out, "training_seconds", facts->training_seconds);
}

static bool is_stale(vector_index *base, const vector_field *field, const index_tuning *tuning) {
    const index_facts *facts = &((const ivf_index *)base)->model.facts;
    index_effort now = tuning->efforts[0];
    /* A cost that has risen without many new rows would be no lower after training. */
    bool is_changed = tuning->end_ordinal - tuning->trained_ordinal > facts->trained_points / 8;
    bool is_dearer = now.breadth == 0 || now.breadth > STALE_GROWTH * facts->probes ||
                     now.rescore > STALE_GROWTH * facts->rescore;
    return !base->settings.keeps_training && field->live_rows >= LEAST_STALE_POINTS &&
           (field->live_rows >= STALE_GROWTH * facts->trained_points || (is_changed && is_dearer));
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
    /* A query that is unlike the points misses two to three times as many. */
    .misses_of_breadth = 0.33,
    .misses_in_all = 0.5,
    .plan = plan,
    .build = ivf_build,
    .open = ivf_open,
    .destroy = ivf_destroy,
    .extend = ivf_extend,
    .save = ivf_save,
    .is_stale = is_stale,
    .cover = ivf_cover,
    .is_steered = ivf_is_steered,
    .choose_efforts = ivf_choose_efforts,
    .search = ivf_search,
    .effort_range = ivf_effort_range,
    .host_bytes = ivf_host_bytes,
    .describe = describe,
    .arrays = arrays,
};
