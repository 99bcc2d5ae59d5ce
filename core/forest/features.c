/* Joins a model to a named vector, which uses as many of its first trees as it has cells. The
 * stored bytes are the model's file as it arrived, after a line with the missing value if there is
 * one. */
#include "core/forest/features.h"

#include <math.h>

#include "core/forest/file.h"
#include "core/json/number.h"
#include "core/json/text.h"

/* No model file begins so. */
#define MISSING_LINE "missing="

status forest_check_vector(task *t, const vector_spec *spec) {
    if (spec->distance != DISTANCE_LEAF) {
        return fail(t, STATUS_INVALID, "a model and its features need a Leaf vector, got %s",
                    distance_name(spec->distance));
    }
    return STATUS_OK;
}

status forest_attachment_bytes(task *t, span file, double missing, span *out) {
    *out = file;
    if (isnan(missing)) {
        return STATUS_OK;
    }
    buffer *both = NULL;
    TRY(buffer_create(t, &both));
    buffer_printf(both, MISSING_LINE "%.17g\n", missing);
    buffer_append(both, file.data, file.size);
    *out = buffer_span(both);
    return buffer_status(t, both);
}

static status load(task *t, const vector_spec *spec, span bytes, void **out) {
    TRY(forest_check_vector(t, spec));
    double missing = NAN;
    if (span_starts_with(bytes, MISSING_LINE)) {
        const char *end = bytes.data + bytes.size;
        const char *after = number_read(bytes.data + strlen(MISSING_LINE), end, '.',
                                        NUMBERS_DOUBLE_OR_GAP, &missing);
        bytes = after && after < end ? span_between(after + 1, end) : bytes;
    }
    forest_model *model = NULL;
    TRY(forest_file_read(t, bytes, spec->size, &model));
    model->missing = missing;
    *out = model;
    return STATUS_OK;
}

static void destroy(void *object) {
    forest_model_destroy(object);
}

static size_t host_bytes(const void *object) {
    return forest_model_bytes(object);
}

const attachment_type forest_model_attachment = {load, destroy, host_bytes};

status forest_model_of(task *t, const vector_field *field, const forest_model **out) {
    TRY(forest_check_vector(t, &field->spec));
    *out = field->attachments[ATTACHMENT_MODEL];
    return *out ? STATUS_OK
                : fail(t, STATUS_INVALID,
                       "features need a model, and this vector has none: send one with "
                       "PUT /collections/{name}/model, or send leaves");
}

status forest_leaves(task *t, const forest_model *model, matrix *features, matrix *leaves) {
    uint32_t *cells = NULL;
    TRY(TASK_RESERVE(t, cells, multiply_sizes(features->rows, model->trees)));
    TRY(forest_model_apply(t, model, features, cells));
    *leaves = (matrix){NUMBERS_LEAF, features->rows, model->trees, cells};
    return STATUS_OK;
}
