/* A Leaf vector's model, which turns raw features into leaves. */
#include <math.h>

#include "core/forest/features.h"
#include "core/forest/file.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/target.h"

static status open_field(task *t, request *r, const json *options, target *aim) {
    const char *name = NULL;
    TRY(target_open(t, r, aim));
    TRY(json_option_string(t, options, "using", &name));
    TRY(snapshot_field(t, aim->snapshot, name, &aim->field));
    return forest_check_vector(t, &aim->field->spec);
}

/* Leaves the object open. */
static json_writer *begin_reply(request *r, size_t trees, size_t features) {
    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_put_u64(json_name(w, "trees"), trees);
    json_put_u64(json_name(w, "features"), features);
    return w;
}

/* Trees are left out only on request: a count that differs is usually the wrong file. */
static status check_tree_count(task *t, const json *options, size_t trees, size_t size) {
    if (json_get(options, "trees")) {
        TRY(json_option_size(t, options, "trees", &trees));
        return trees == size ? STATUS_OK
                             : fail(t, STATUS_INVALID,
                                    "trees: expected %zu, the vector's size, got %zu", size, trees);
    }
    if (trees != size) {
        return fail(t, STATUS_INVALID, "model: expected %zu trees, the vector's size, got %zu%s",
                    size, trees, trees > size ? "; to use only its first N, add ?trees=N" : "");
    }
    return STATUS_OK;
}

static status read_missing(task *t, const request *r, double *out) {
    const char *given = request_parameter(r, "missing");
    span text = span_of(given ? given : "nan");
    const char *end = text.data + text.size;
    return number_read(text.data, end, '.', NUMBERS_DOUBLE_OR_GAP, out) == end
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "missing: expected a number, got `%s`",
                      excerpt_of(text).text);
}

static status put_model(task *t, request *r) {
    const json *options = NULL;
    target aim;
    TRY(request_parameters_json(t, r, &options));
    TRY(open_field(t, r, options, &aim));
    span file = request_body(r);
    size_t trees = 0;
    size_t features = 0;
    double missing = NAN;
    TRY(read_missing(t, r, &missing));
    TRY(forest_file_measure(t, file, &trees, &features));
    TRY(check_tree_count(t, options, trees, aim.field->spec.size));
    TRY(forest_attachment_bytes(t, file, missing, &file));
    TRY(collection_attach(t, aim.collection, aim.field->index, ATTACHMENT_MODEL, file));
    json_end_object(begin_reply(r, aim.field->spec.size, features));
    return STATUS_OK;
}

static status get_model(task *t, request *r) {
    const json *options = NULL;
    target aim;
    TRY(request_parameters_json(t, r, &options));
    TRY(open_field(t, r, options, &aim));
    const forest_model *model = aim.field->attachments[ATTACHMENT_MODEL];
    if (!model) {
        return fail(t, STATUS_NOT_FOUND, "this vector has no model");
    }
    json_writer *w = begin_reply(r, model->trees, model->features);
    if (schema_name_count(&model->schema) > 0) {
        json_begin_array(json_name(w, "feature_names"));
        for (size_t feature = 0; feature < model->features; feature++) {
            json_put_span(w, schema_name(&model->schema, feature));
        }
        json_end_array(w);
    }
    if (isinf(model->missing)) {
        json_put_string(json_name(w, "missing"), model->missing > 0 ? "inf" : "-inf");
    } else if (!isnan(model->missing)) {
        json_put_double(json_name(w, "missing"), model->missing);
    }
    json_end_object(w);
    return STATUS_OK;
}

static status delete_model(task *t, request *r) {
    const json *options = NULL;
    target aim;
    TRY(request_parameters_json(t, r, &options));
    TRY(open_field(t, r, options, &aim));
    bool existed = aim.field->attachments[ATTACHMENT_MODEL] != NULL;
    TRY(collection_attach(t, aim.collection, aim.field->index, ATTACHMENT_MODEL, (span){0}));
    json_put_bool(reply_result(r), existed);
    return STATUS_OK;
}

typedef struct {
    const forest_model *model;
    matrix features;
} leaf_source;

static status fill_leaves(task *t, void *context, size_t first, size_t count, void *out) {
    const leaf_source *source = context;
    matrix slice = source->features;
    slice.data = matrix_row(&source->features, first);
    slice.rows = count;
    return forest_model_apply(t, source->model, &slice, out);
}

static status post_leaves(task *t, request *r) {
    const json *options = NULL;
    target aim;
    int input = 0;
    TRY(matrix_request_options(t, r, "using input", &options));
    TRY(json_option_choice(t, options, "input", "features", &input));
    TRY(open_field(t, r, options, &aim));
    leaf_source source;
    TRY(forest_model_of(t, aim.field, &source.model));
    TRY(matrix_request_features(t, r, options, source.model, &source.features));
    reply_array leaves = {"leaves",
                          ARRAY_U32,
                          2,
                          source.features.rows,
                          source.model->trees,
                          .fill = fill_leaves,
                          .context = &source,
                          .is_main = true};
    return reply_arrays(t, r, &leaves, 1);
}

const route forest_routes[] = {
    {"PUT", "/collections/{name}/model", put_model, ROUTE_WRITES, "using trees missing"},
    {"GET", "/collections/{name}/model", get_model, 0, "using"},
    {"DELETE", "/collections/{name}/model", delete_model, ROUTE_WRITES, "using"},
    {"POST", "/collections/{name}/model/leaves", post_leaves, 0, "using input field"},
    {0},
};
