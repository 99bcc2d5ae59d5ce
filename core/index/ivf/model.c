#include "core/index/ivf/model.h"

const char *index_type_name(index_type type) {
    static const char *const names[] = {"ivf_flat", "ivf_pq", "pq"};
    return names[type];
}

code_shape index_code_shape(const index_facts *facts, distance d) {
    size_t part_size = facts->subvectors ? divide_up(facts->size, facts->subvectors) : 0;
    /* Between rows of length 1, the distance gives the same order. */
    bool by_product = metric_of(d)->formula == DENSE_PRODUCT && !metric_of(d)->is_normalised;
    return (code_shape){facts->size, facts->subvectors, part_size, facts->bits, by_product};
}

static size_t stored_bytes(const index_facts *facts, code_shape shape) {
    return sizeof *facts +
           (facts->lists * shape.size + (shape.parts * shape.part_size << shape.bits)) *
               sizeof(float);
}

status index_model_write(task *t, const index_model *model, span *out) {
    index_facts facts = model->facts;
    code_shape shape = model->shape;
    facts.layout = INDEX_MODEL_LAYOUT;
    char *bytes = NULL;
    TRY(TASK_RESERVE(t, bytes, stored_bytes(&facts, shape)));
    char *next = mempcpy(bytes, &facts, sizeof facts);
    next = mempcpy(next, model->centroids.values, facts.lists * shape.size * sizeof(float));
    for (size_t part = 0; part < shape.parts; part++) {
        for (size_t code = 0; code < (size_t)1 << shape.bits; code++) {
            const float *word = centroid_at(&model->codebooks, part,
                                            code < model->codebooks.counts[part] ? code : 0);
            next = mempcpy(next, word, shape.part_size * sizeof(float));
        }
    }
    *out = (span){bytes, (size_t)(next - bytes)};
    return STATUS_OK;
}

static bool are_possible(const index_facts *facts, const vector_spec *spec) {
    bool codes_fit = facts->type == INDEX_IVF_FLAT ? facts->subvectors == 0 && facts->bits == 0
                                                   : facts->subvectors - 1 < facts->size &&
                                                         (facts->bits == 4 || facts->bits == 8);
    return facts->layout == INDEX_MODEL_LAYOUT && facts->type <= INDEX_PQ &&
           facts->size == spec->size && metric_of(spec->distance)->is_quantisable &&
           facts->lists - 1 < (1 << 24) && facts->probes - 1 < facts->lists && codes_fit;
}

static status borrow_set(task *t, const char *values, centroid_set *set) {
    set->values = (float *)values;
    TRY(TASK_RESERVE(t, set->counts, set->parts));
    for (size_t part = 0; part < set->parts; part++) {
        set->counts[part] = set->room;
    }
    return STATUS_OK;
}

status index_model_read(task *t, const vector_spec *spec, span bytes, index_model *out) {
    index_facts facts = {0};
    memcpy(&facts, bytes.data, min_size(bytes.size, sizeof facts));
    if (!are_possible(&facts, spec) ||
        bytes.size != stored_bytes(&facts, index_code_shape(&facts, spec->distance))) {
        return fail(t, STATUS_DAMAGED, "the stored index does not fit its collection");
    }
    code_shape shape = index_code_shape(&facts, spec->distance);
    *out = (index_model){
        facts,
        shape,
        {.parts = 1, .size = shape.size, .room = facts.lists},
        {.parts = shape.parts, .size = shape.part_size, .room = (size_t)1 << shape.bits}};
    const char *centroids = bytes.data + sizeof facts;
    TRY(borrow_set(t, centroids, &out->centroids));
    return borrow_set(t, centroids + facts.lists * shape.size * sizeof(float), &out->codebooks);
}
