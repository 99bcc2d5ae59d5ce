#include "server/routes/ragged_input.h"

#include <strings.h>

#include "core/base/limit.h"
#include "core/json/text.h"
#include "core/query/bm25.h"
#include "core/vectors/sparse/sparse.h"

status refuse_model(task *t, const json *node) {
    const char *model = NULL;
    TRY(json_as_string(t, json_get(node, "model"), "model", &model));
    return fail(t, STATUS_INVALID,
                "model: inference with `%s` is not supported here; akin embeds only `text`, with "
                "qdrant/bm25, for a sparse vector",
                excerpt_of(span_of(model)).text);
}

static status read_document(task *t, const json *node, text_role role, span **cells) {
    const char *model = NULL;
    const json *text = json_get(node, "text");
    bm25_options options;
    TRY(json_as_string(t, json_get(node, "model"), "model", &model));
    if (strcasecmp(model, "qdrant/bm25") != 0 && strcasecmp(model, "bm25") != 0) {
        return refuse_model(t, node);
    }
    TRY(json_expect(t, text, "text", JSON_STRING));
    TRY(json_only_keys(t, node, "a document", "text model options"));
    TRY(bm25_read_options(t, json_get(node, "options"), &options));
    return bm25_embed(t, &options, json_text(text), role, cells);
}

static status read_entries(task *t, const json *node, sparse_row row) {
    matrix indices;
    matrix values;
    TRY(json_as_row(t, json_get(node, "indices"), "indices", NUMBERS_DOUBLE, &indices));
    TRY(json_as_row(t, json_get(node, "values"), "values", NUMBERS_FLOAT, &values));
    if (indices.columns != row.count || values.columns != row.count) {
        return fail(t, STATUS_INVALID, "values: expected %zu, one for each of the indices, got %zu",
                    indices.columns, values.columns);
    }
    for (size_t i = 0; i < row.count; i++) {
        double index = ((const double *)indices.data)[i];
        if (index < 0 || index > UINT32_MAX || index != (uint32_t)index) {
            return fail(t, STATUS_INVALID,
                        "indices[%zu]: expected a whole number from 0 to %u, got %.17g", i,
                        UINT32_MAX, index);
        }
        row.indices[i] = (uint32_t)index;
        row.values[i] = ((const float *)values.data)[i];
    }
    return STATUS_OK;
}

static status read_indices_and_values(task *t, const json *node, const char *what, span **cells) {
    const json *indices = json_get(node, "indices");
    TRY(json_only_keys(t, node, what, "indices values"));
    TRY(json_expect(t, indices, "indices", JSON_ARRAY));
    TRY(sparse_create_row(t, json_count(indices), cells));
    task_mark mark = task_take_mark(t);
    TRY(read_entries(t, node, sparse_row_of(**cells)));
    task_rewind(t, mark);
    return STATUS_OK;
}

status read_sparse_vector(task *t, const json *node, const char *what, text_role role,
                          const void **cells) {
    if (!node || json_type_of(node) != JSON_OBJECT) {
        return json_refuse(t, node, what, "a sparse vector: {indices, values} or {text, model}");
    }
    bool is_document = json_get(node, "model") || json_get(node, "text");
    span *row = NULL;
    TRY(is_document ? read_document(t, node, role, &row)
                    : read_indices_and_values(t, node, what, &row));
    *cells = row;
    return limit_check(t, LIMIT_DIMENSIONS, sparse_row_of(*row).count);
}

/* How many arrays open before the first number. */
static size_t depth_of(const json *array) {
    size_t depth = 0;
    for (const char *at = json_source(array).data; strchr("[ \t\r\n", *at); at++) {
        depth += *at == '[';
    }
    return depth;
}

status read_multivector(task *t, const json *node, const char *what, size_t size,
                        const void **cells) {
    matrix vectors;
    if (!node || json_type_of(node) != JSON_ARRAY || json_count(node) == 0 || depth_of(node) > 2) {
        return json_refuse(t, node, what, "a multivector: an array of one or more vectors");
    }
    TRY(depth_of(node) == 1 ? json_as_row(t, node, what, NUMBERS_FLOAT, &vectors)
                            : json_as_matrix(t, node, what, NUMBERS_FLOAT, &vectors));
    if (vectors.columns != size) {
        return fail(t, STATUS_INVALID, "Vector dimension error for %s: expected %zu, got %zu", what,
                    size, vectors.columns);
    }
    span *row = NULL;
    TRY(TASK_RESERVE(t, row, 1));
    *row = (span){vectors.data, vectors.rows * size * sizeof(float)};
    *cells = row;
    return STATUS_OK;
}
