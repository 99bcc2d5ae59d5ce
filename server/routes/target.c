#include "server/routes/target.h"

#include "core/forest/features.h"
#include "core/query/proximity.h"
#include "server/formats/matrix_request.h"
#include "server/routes/fields.h"
#include "server/routes/query_weights.h"
#include "server/routes/strict_mode.h"

status target_open(task *t, request *r, target *out) {
    *out = (target){0};
    TRY(catalog_find(t, request_services(r)->collections, request_path_part(r, "name"),
                     &out->collection));
    TRY(collection_snapshot(t, out->collection, &out->snapshot));
    return strict_mode_admit(t, r, out);
}

status target_read(task *t, target *aim, const json *options) {
    const char *name = NULL;
    TRY(json_option_string(t, options, "using", &name));
    TRY(snapshot_field(t, aim->snapshot, name, &aim->field));
    TRY(vector_expect_plain(t, &aim->field->spec, "this route"));
    return filter_parse(t, json_get(options, "filter"), &aim->filter);
}

status target_select(task *t, target *aim, const json *options) {
    TRY(target_read(t, aim, options));
    return filter_rows(t, aim->snapshot, aim->field, aim->filter, &aim->mask);
}

static status read_queries(task *t, request *r, const vector_field *field, const json *options,
                           matrix *out) {
    enum { INPUT_VECTORS, INPUT_FEATURES };
    const vector_kind *kind = vector_kind_of(&field->spec);
    int input = INPUT_VECTORS;
    TRY(json_option_choice(t, options, "input", "vectors features", &input));
    if (input == INPUT_FEATURES) {
        matrix features;
        const forest_model *model = NULL;
        TRY(forest_model_of(t, field, &model));
        TRY(matrix_request_features(t, r, options, model, &features));
        TRY(forest_leaves(t, model, &features, out));
    } else {
        TRY(matrix_request_queries(t, r, options, kind->cells, field->spec.size, out));
    }
    size_t bad_row = 0;
    status prepared = kind->prepare(t, &field->spec, out, &bad_row);
    return prepared == STATUS_OK ? prepared : fail_within(t, prepared, "queries[%zu]", bad_row);
}

status target_matrix_query(task *t, request *r, target *aim, const json *options,
                           matrix_query *out) {
    TRY(read_positive(t, options, "limit", &out->limit));
    TRY(read_search_params(t, options, &out->params));
    TRY(target_read(t, aim, options));
    out->field = aim->field->index;
    out->filter = aim->filter;
    return read_queries(t, r, aim->field, options, &out->queries);
}

static status read_index_params(task *t, const json *object, search_params *out) {
    TRY(json_option_bool(t, object, "exact", &out->exact));
    TRY(read_positive(t, object, "probes", &out->probes));
    TRY(json_option_size(t, object, "hnsw_ef", &out->breadth));
    const json *quantization = json_get(object, "quantization");
    TRY(json_option_double(t, quantization, "oversampling", &out->oversampling));
    return json_option_size(t, object, "rescore", &out->rescore);
}

status read_search_params(task *t, const json *options, search_params *out) {
    *out = (search_params){0};
    const json *params = json_get(options, "params");
    if (params) {
        TRY(json_only_keys(
            t, params, "params",
            PROXIMITY_OPTIONS
            " exact probes rescore hnsw_ef quantization indexed_only acorn " SPARSE_PARAMS));
        TRY(read_index_params(t, params, out));
    }
    TRY(proximity_parse(t, options, params, &out->proximity));
    return read_index_params(t, options, out);
}
