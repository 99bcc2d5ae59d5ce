/* Joins a model to a named vector. The stored bytes are the model's file, as it arrived; the vector
 * uses as many of its first trees as it has cells. */
#include "core/forest/features.h"

#include "core/forest/model.h"

status forest_check_vector(task *t, const vector_spec *spec) {
    if (spec->distance != DISTANCE_LEAF) {
        return fail(t, STATUS_INVALID, "a model and its features need a Leaf vector, got %s",
                    distance_name(spec->distance));
    }
    return STATUS_OK;
}

static status load(task *t, const vector_spec *spec, span bytes, void **out) {
    TRY(forest_check_vector(t, spec));
    forest_model *model = NULL;
    TRY(xgboost_read(t, bytes, spec->size, &model));
    *out = model;
    return STATUS_OK;
}

static void destroy(void *object) {
    forest_model_destroy(object);
}

static size_t host_bytes(const void *object) {
    const forest_model *model = object;
    return model->roots.capacity + model->nodes.capacity + model->categories.capacity;
}

const attachment_type forest_model_attachment = {load, destroy, host_bytes};

status forest_feature_count(task *t, const vector_field *field, size_t *out) {
    TRY(forest_check_vector(t, &field->spec));
    const forest_model *model = field->attachments[ATTACHMENT_MODEL];
    if (!model) {
        return fail(t, STATUS_INVALID,
                    "features need a model, and this vector has none: send one with "
                    "PUT /collections/{name}/model, or send leaves");
    }
    *out = model->features;
    return STATUS_OK;
}

status forest_leaves(task *t, const vector_field *field, const matrix *features, matrix *leaves) {
    size_t width = 0;
    TRY(forest_feature_count(t, field, &width));
    if (features->rows > 0 && features->columns != width) {
        return fail(t, STATUS_INVALID, "expected %zu features, as the model has, got %zu", width,
                    features->columns);
    }
    uint32_t *cells = NULL;
    TRY(TASK_RESERVE(t, cells, multiply_sizes(features->rows, field->spec.size)));
    TRY(forest_model_apply(t, field->attachments[ATTACHMENT_MODEL], features, cells));
    *leaves = (matrix){NUMBERS_LEAF, features->rows, field->spec.size, cells};
    return STATUS_OK;
}
