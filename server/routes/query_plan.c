#include "server/routes/query_plan.h"

#include <float.h>
#include <math.h>

#include "server/routes/fields.h"
#include "server/routes/vector_input.h"

#define SHARED_FIELDS "filter params limit offset score_threshold " POINT_FORM_FIELDS

static status read_shared_fields(task *t, const json *body, const snapshot *s, query_plan *plan) {
    *plan = (query_plan){.body = body, .own_row = NO_ROW};
    size_t page = DEFAULT_LIMIT;
    double threshold = 0;
    TRY(read_positive(t, body, "top", &page));
    TRY(read_positive(t, body, "limit", &page));
    TRY(json_option_size(t, body, "offset", &plan->offset));
    TRY(json_option_double(t, body, "score_threshold", &threshold));
    size_t points = snapshot_point_count(s);
    plan->offset = min_size(plan->offset, points);
    plan->candidates = plan->end = plan->offset + min_size(page, points + 1);
    plan->has_threshold = json_get(body, "score_threshold") != NULL;
    plan->threshold = (float)fmax(-FLT_MAX, fmin(threshold, FLT_MAX));
    TRY(read_search_params(t, body, &plan->params));
    return read_point_form(t, body, s, &plan->form);
}

static status select_rows(task *t, const snapshot *s, const char *name, query_plan *plan) {
    const filter *wanted = NULL;
    TRY(snapshot_field(t, s, name, &plan->field));
    TRY(filter_parse(t, json_get(plan->body, "filter"), &wanted));
    return filter_rows(t, s, plan->field, wanted, &plan->mask);
}

static status read_own_vector(task *t, const json *node, const snapshot *s, query_plan *plan) {
    point_id id;
    uint32_t slot = NO_SLOT;
    TRY(point_id_from_json(t, node, &id));
    TRY(find_point(t, s, id, &slot));
    plan->own_row = snapshot_row_of_slot(s, plan->field, slot);
    if (plan->own_row == NO_ROW) {
        char text[POINT_ID_TEXT_BYTES];
        return fail(t, STATUS_INVALID, "point %s has no vector named `%s`",
                    point_id_format(id, text), plan->field->spec.name);
    }
    const vector_view *view = plan->field->view;
    void *cells = task_allocate(t, view->size, number_bytes(view->kind->cells));
    if (!cells) {
        return STATUS_NO_MEMORY;
    }
    view->kind->read(view, plan->own_row, 1, cells);
    plan->cells = cells;
    return STATUS_OK;
}

static status read_diversity(task *t, const json *mmr, query_plan *plan) {
    TRY(check_fields(t, mmr, "mmr", "diversity candidates_limit"));
    plan->is_diverse = true;
    plan->diversity = 0.5;
    TRY(json_option_double(t, mmr, "diversity", &plan->diversity));
    if (plan->diversity < 0 || plan->diversity > 1) {
        return json_refuse(t, json_get(mmr, "diversity"), "mmr.diversity", "a number from 0 to 1");
    }
    TRY(json_option_size(t, mmr, "candidates_limit", &plan->candidates));
    plan->candidates = min_size(plan->candidates, UINT32_MAX);
    return STATUS_OK;
}

static status read_nearest(task *t, const json *query, const snapshot *s, query_plan *plan) {
    const json *nearest = json_get(query, "nearest");
    if (nearest && json_get(query, "mmr")) {
        TRY(read_diversity(t, json_get(query, "mmr"), plan));
    }
    nearest = nearest ? nearest : query;
    if (json_type_of(nearest) == JSON_NUMBER || json_type_of(nearest) == JSON_STRING) {
        return read_own_vector(t, nearest, s, plan);
    }
    return read_vector(t, nearest, plan->field, &plan->cells);
}

/* What is missing from akin is named before any complaint that follows from it. */
static status check_query_kind(task *t, const json *body) {
    const json *prefetch = json_get(body, "prefetch");
    const json *query = json_get(body, "query");
    if (prefetch && (json_type_of(prefetch) != JSON_ARRAY || json_count(prefetch) > 0)) {
        return fail(t, STATUS_INVALID, "`prefetch` is not supported");
    }
    if (json_get(query, "indices") || json_get(json_get(query, "nearest"), "indices")) {
        return fail(t, STATUS_INVALID, "sparse vectors are not supported");
    }
    if (query && json_type_of(query) == JSON_OBJECT && !json_get(query, "features")) {
        TRY(check_fields(t, query, "query", "nearest mmr"));
        return json_get(query, "nearest") ? STATUS_OK : json_refuse(t, query, "query", "`nearest`");
    }
    return STATUS_OK;
}

status read_query(task *t, const json *body, const snapshot *s, query_plan *out) {
    const char *name = NULL;
    TRY(check_fields(t, body, "the request",
                     "query using prefetch with_prefetch_scores " SHARED_FIELDS));
    TRY(check_query_kind(t, body));
    TRY(read_shared_fields(t, body, s, out));
    TRY(json_option_string(t, body, "using", &name));
    const json *query = json_get(body, "query");
    if (query) {
        TRY(select_rows(t, s, name, out));
        return read_nearest(t, query, s, out);
    }
    if (out->has_threshold) {
        return fail(t, STATUS_INVALID, "score_threshold needs a query, which gives the scores");
    }
    return STATUS_OK;
}

status read_search(task *t, const json *body, const snapshot *s, query_plan *out) {
    const char *name = NULL;
    TRY(check_fields(t, body, "the request", "vector top " SHARED_FIELDS));
    TRY(read_shared_fields(t, body, s, out));
    const json *vector = json_get(body, "vector");
    if (json_get(vector, "vector")) {
        TRY(check_fields(t, vector, "vector", "name vector"));
        TRY(json_option_string(t, vector, "name", &name));
        vector = json_get(vector, "vector");
    }
    TRY(select_rows(t, s, name, out));
    return read_vector(t, vector, out->field, &out->cells);
}
