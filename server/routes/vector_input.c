#include "server/routes/vector_input.h"

#include "core/forest/features.h"
#include "core/forest/row.h"

static status prepare_row(task *t, const vector_field *field, matrix *row, const void **cells) {
    const vector_spec *spec = &field->spec;
    if (row->columns != spec->size) {
        return fail(t, STATUS_INVALID, "wrong vector dimension%s%s: expected %zu, got %zu",
                    spec->name[0] ? " for " : "", spec->name, spec->size, row->columns);
    }
    size_t bad_row = 0;
    *cells = row->data;
    return field->view->kind->prepare(t, spec, row, &bad_row);
}

status read_features(task *t, const json *node, const vector_field *field, const void **cells) {
    const forest_model *model = NULL;
    matrix leaves;
    TRY(forest_model_of(t, field, &model));
    matrix features = {model->cells, 1, model->features,
                       task_allocate(t, model->features, number_bytes(model->cells))};
    TRY(features.data ? forest_read_row(t, model, node, features.data) : STATUS_NO_MEMORY);
    TRY(forest_leaves(t, model, &features, &leaves));
    return prepare_row(t, field, &leaves, cells);
}

status read_vector(task *t, const json *node, const vector_field *field, const void **cells) {
    if (json_get(node, "features")) {
        TRY(json_only_keys(t, node, "vector", "features"));
        return read_features(t, json_get(node, "features"), field, cells);
    }
    if (json_get(node, "indices")) {
        return fail(t, STATUS_INVALID, "sparse vectors are not supported");
    }
    matrix row;
    const char *what = field->spec.name[0] ? field->spec.name : "vector";
    TRY(json_as_row(t, node, what, field->view->kind->cells, &row));
    return prepare_row(t, field, &row, cells);
}
