#include "server/formats/matrix_request.h"

#include "core/base/limit.h"
#include "core/forest/row.h"
#include "core/json/text.h"
#include "server/formats/npy.h"

/* No JSON text begins like a .npy file, so one sent without its media type is still known. */
static bool is_npy(const request *r) {
    const char *type = request_media_type(r);
    return (type && strcmp(type, NPY_MEDIA_TYPE) == 0) ||
           span_starts_with(request_body(r), NPY_MAGIC);
}

static status copy_members(task *t, const json *object, json_writer *w) {
    const json *first = NULL;
    TRY(json_children(t, object, &first));
    JSON_EACH (member, first) {
        json_put_raw(json_name_span(w, json_key(member)), json_source(member));
    }
    return STATUS_OK;
}

/* Options in the query string count beside a JSON body too; the body wins. */
static status join_options(task *t, const json *parameters, const json *body, const json **out) {
    json_writer w = {0};
    TRY(buffer_create(t, &w.out));
    json_begin_object(&w);
    TRY(copy_members(t, parameters, &w));
    TRY(copy_members(t, body, &w));
    json_end_object(&w);
    TRY(buffer_status(t, w.out));
    return json_parse(t, buffer_span(w.out), out);
}

status matrix_request_options(task *t, request *r, const char *known, const json **options) {
    const char *all = task_format(t, "queries field %s", known);
    if (!all) {
        return STATUS_NO_MEMORY;
    }
    const json *parameters = NULL;
    TRY(request_parameters_json(t, r, &parameters));
    if (is_npy(r)) {
        *options = parameters;
    } else {
        TRY(request_json(t, r, options));
        if (json_count(parameters) > (json_get(parameters, "field") ? 1 : 0)) {
            TRY(join_options(t, parameters, *options, options));
        }
    }
    return json_only_keys(t, *options, "options", all);
}

static status read_npy(task *t, const request *r, number_kind kind, size_t columns, matrix *out) {
    byte_source source = bytes_in_memory(request_body(r));
    npy_matrix array;
    TRY(npy_open(t, &source, columns, &array));
    TRY(limit_check(t, LIMIT_BATCH, array.rows));
    return npy_read_matrix(t, &array, kind, out);
}

status matrix_request_queries(task *t, request *r, const json *options, number_kind kind,
                              size_t columns, matrix *out) {
    if (is_npy(r)) {
        status outcome = read_npy(t, r, kind, columns, out);
        return outcome == STATUS_INVALID ? fail_within(t, outcome, "queries") : outcome;
    }
    const json *queries = json_get(options, "queries");
    TRY(limit_check(t, LIMIT_BATCH, json_count(queries)));
    TRY(json_as_matrix(t, queries, "queries", kind, out));
    if (out->rows == 0) {
        out->columns = columns;
    }
    if (columns != 0 && out->columns != columns) {
        return fail(t, STATUS_INVALID, "queries: expected rows of %zu values, got %zu rows of %zu",
                    columns, out->rows, out->columns);
    }
    return STATUS_OK;
}

status matrix_request_features(task *t, request *r, const json *options, const forest_model *model,
                               matrix *out) {
    const json *queries = is_npy(r) ? NULL : json_get(options, "queries");
    span text = json_source(queries);
    if (json_type_of(queries) != JSON_ARRAY || !memchr(text.data, '{', text.size)) {
        return matrix_request_queries(t, r, options, model->cells, model->features, out);
    }
    *out = (matrix){model->cells, json_count(queries), model->features, NULL};
    TRY(limit_check(t, LIMIT_BATCH, out->rows));
    const json *query = NULL;
    TRY(json_children(t, queries, &query));
    out->data = task_allocate(t, multiply_sizes(out->rows, out->columns), number_bytes(out->kind));
    if (!out->data) {
        return STATUS_NO_MEMORY;
    }
    task_mark mark = task_take_mark(t);
    for (size_t row = 0; query; row++, query = json_next(query)) {
        const json *inner = json_count(query) == 1 ? json_get(query, "features") : NULL;
        status read =
            forest_read_row(t, model, json_count(inner) > 0 ? inner : query, matrix_row(out, row));
        if (read != STATUS_OK) {
            return fail_within(t, read, "queries[%zu]", row);
        }
        task_rewind(t, mark);
    }
    return STATUS_OK;
}
