#include "server/routes/vector_input.h"

#include "core/forest/features.h"
#include "core/forest/row.h"
#include "server/routes/ragged_input.h"

static status take_row(task *t, const vector_spec *spec, const matrix *row, const void **cells) {
    if (row->columns != spec->size) {
        return fail(t, STATUS_INVALID, "Vector dimension error%s%s: expected %zu, got %zu",
                    spec->name[0] ? " for " : "", spec->name, spec->size, row->columns);
    }
    *cells = row->data;
    return STATUS_OK;
}

static status read_leaves(task *t, const json *node, const vector_field *field,
                          const void **cells) {
    const forest_model *model = NULL;
    matrix leaves;
    TRY(forest_model_of(t, field, &model));
    matrix features = {model->cells, 1, model->features,
                       task_allocate(t, model->features, number_bytes(model->cells))};
    TRY(features.data ? forest_read_row(t, model, node, features.data) : STATUS_NO_MEMORY);
    TRY(forest_leaves(t, model, &features, &leaves));
    return take_row(t, &field->spec, &leaves, cells);
}

static status read_cells(task *t, const json *node, const vector_field *field, text_role role,
                         const void **cells) {
    const vector_spec *spec = &field->spec;
    const char *what = spec->name[0] ? spec->name : "vector";
    if (spec->form == FORM_SPARSE) {
        return read_sparse_vector(t, node, what, role, cells);
    }
    if (json_get(node, "model")) {
        return refuse_model(t, node);
    }
    if (json_get(node, "indices")) {
        return fail(t, STATUS_INVALID, "%s: got a sparse vector, but this one is not sparse", what);
    }
    if (json_get(node, "features")) {
        TRY(json_only_keys(t, node, "vector", "features"));
        return read_leaves(t, json_get(node, "features"), field, cells);
    }
    if (spec->form == FORM_MULTI) {
        return read_multivector(t, node, what, spec->size, cells);
    }
    matrix row;
    TRY(json_as_row(t, node, what, vector_kind_of(spec)->cells, &row));
    return take_row(t, spec, &row, cells);
}

status read_vector(task *t, const json *node, const vector_field *field, const void **cells) {
    TRY(read_cells(t, node, field, TEXT_DOCUMENT, cells));
    return vector_prepare(t, &field->spec, (void *)*cells);
}

status read_features(task *t, const json *node, const vector_field *field, const void **cells) {
    TRY(read_leaves(t, node, field, cells));
    return vector_prepare(t, &field->spec, (void *)*cells);
}

status read_query_vector(task *t, const json *node, const vector_field *field, const void **cells) {
    return read_cells(t, node, field, TEXT_QUERY, cells);
}
