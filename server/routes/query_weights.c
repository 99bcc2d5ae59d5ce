#include "server/routes/query_weights.h"

#include "core/base/clock.h"
#include "core/query/idf.h"
#include "core/vectors/sparse/sparse.h"
#include "server/routes/fields.h"
#include "server/routes/vector_specs.h"

status read_idf_corpus(task *t, const json *params, const filter **out) {
    const json *idf = json_get(params, "idf");
    int scope = 0;
    *out = NULL;
    if (!idf || json_type_of(idf) != JSON_OBJECT) {
        return json_option_choice(t, params, "idf", "global", &scope);
    }
    TRY(json_only_keys(t, idf, "params.idf", "corpus"));
    TRY(json_expect(t, json_get(idf, "corpus"), "params.idf.corpus", JSON_OBJECT));
    return filter_parse(t, json_get(idf, "corpus"), out);
}

static status weigh_by_idf(task *t, const vector_field *field, const json *params,
                           const void **cells) {
    const filter *corpus = NULL;
    row_mask rows;
    TRY(read_idf_corpus(t, params, &corpus));
    double start = clock_seconds();
    TRY(filter_rows(t, field->snapshot, field, corpus, &rows));
    TRY(idf_weigh(t, field, rows, cells));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

status weigh_query(task *t, const vector_field *field, const json *params, const void **cells) {
    bool is_sparse = field->spec.form == FORM_SPARSE;
    bool is_exact = false;
    size_t most = 0;
    TRY(read_positive(t, params, "max_sparse_dims", &most));
    TRY(json_option_bool(t, params, "exact", &is_exact));
    if (most > 0 && is_exact) {
        return fail(t, STATUS_INVALID, "params.max_sparse_dims: it cannot go with `exact`");
    }
    if (is_sparse && vector_uses_idf(field)) {
        TRY(weigh_by_idf(t, field, params, cells));
    } else if (json_get(params, "idf")) {
        return fail(t, STATUS_INVALID,
                    "params.idf: it needs a sparse vector with the idf modifier");
    }
    return is_sparse && most > 0 ? sparse_keep_largest(t, most, cells) : STATUS_OK;
}
