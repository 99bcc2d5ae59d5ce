#include "server/routes/query_plan.h"

#include <float.h>
#include <math.h>

#include "core/query/points.h"
#include "server/routes/fields.h"
#include "server/routes/vector_input.h"

#define SHARED_FIELDS "filter params limit offset score_threshold " POINT_FORM_FIELDS

/* What a search says, from which build_tree() makes its nodes. */
typedef struct {
    const vector_field *field; /* NULL without a query, which lists points by id */
    nearest_source nearest;
    bool has_threshold, is_diverse;
    threshold_stage threshold;
    diversify_stage diversify;
    page_stage page;
} query_plan;

static status build_tree(task *t, const query_plan *plan, query_node *tree) {
    const nearest_source *nearest = &plan->nearest;
    *tree = plan->field ? (query_node){QUERY_NEAREST, .nearest = *nearest}
                        : (query_node){QUERY_ID_ORDER,
                                       .id_order = {nearest->filter, .limit = nearest->limit}};
    if (plan->has_threshold) {
        TRY(query_add_stage(t, tree, (query_node){QUERY_THRESHOLD, .threshold = plan->threshold}));
    }
    if (plan->is_diverse) {
        TRY(query_add_stage(t, tree, (query_node){QUERY_DIVERSIFY, .diversify = plan->diversify}));
    }
    /* What comes before has been limited to the end of the page. */
    return plan->page.offset > 0
               ? query_add_stage(t, tree, (query_node){QUERY_PAGE, .page = plan->page})
               : STATUS_OK;
}

static status read_shared_fields(task *t, const json *body, query_plan *plan) {
    *plan = (query_plan){.page.limit = DEFAULT_LIMIT};
    double bound = 0;
    TRY(read_positive(t, body, "top", &plan->page.limit));
    TRY(read_positive(t, body, "limit", &plan->page.limit));
    TRY(json_option_size(t, body, "offset", &plan->page.offset));
    TRY(json_option_double(t, body, "score_threshold", &bound));
    plan->nearest.limit =
        plan->page.offset + min_size(plan->page.limit, SIZE_MAX - plan->page.offset);
    plan->has_threshold = json_get(body, "score_threshold") != NULL;
    plan->threshold.bound = (float)fmax(-FLT_MAX, fmin(bound, FLT_MAX));
    TRY(read_search_params(t, body, &plan->nearest.params));
    return filter_parse(t, json_get(body, "filter"), &plan->nearest.filter);
}

static status choose_field(task *t, const snapshot *s, const char *name, query_plan *plan) {
    TRY(snapshot_field(t, s, name, &plan->field));
    plan->nearest.field = plan->field->index;
    plan->threshold.prefers_low = distance_prefers_low(plan->field->spec.distance);
    return STATUS_OK;
}

/* A point that is the query is left out of the answer. */
static status read_own_vector(task *t, const json *node, const snapshot *s, query_plan *plan) {
    point_id *id = NULL;
    TRY(TASK_RESERVE(t, id, 1));
    TRY(point_id_from_json(t, node, id));
    plan->nearest.excluded = id;
    plan->nearest.excluded_count = 1;
    return points_vector(t, s, plan->field, *id, &plan->nearest.cells);
}

static status read_diversity(task *t, const json *mmr, query_plan *plan) {
    TRY(check_fields(t, mmr, "mmr", "diversity candidates_limit"));
    double diversity = 0.5;
    TRY(json_option_double(t, mmr, "diversity", &diversity));
    if (diversity < 0 || diversity > 1) {
        return json_refuse(t, json_get(mmr, "diversity"), "mmr.diversity", "a number from 0 to 1");
    }
    plan->is_diverse = true;
    plan->diversify = (diversify_stage){plan->field->index, diversity, plan->nearest.limit};
    return json_option_size(t, mmr, "candidates_limit", &plan->nearest.limit);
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
    return read_vector(t, nearest, plan->field, &plan->nearest.cells);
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

status read_query(task *t, const json *body, const snapshot *s, query_node *tree,
                  point_form *form) {
    query_plan plan;
    const char *name = NULL;
    TRY(check_fields(t, body, "the request",
                     "query using prefetch with_prefetch_scores " SHARED_FIELDS));
    TRY(check_query_kind(t, body));
    TRY(read_shared_fields(t, body, &plan));
    TRY(read_point_form(t, body, s, form));
    TRY(json_option_string(t, body, "using", &name));
    const json *query = json_get(body, "query");
    if (query) {
        TRY(choose_field(t, s, name, &plan));
        TRY(read_nearest(t, query, s, &plan));
    } else if (plan.has_threshold) {
        return fail(t, STATUS_INVALID, "score_threshold needs a query, which gives the scores");
    }
    return build_tree(t, &plan, tree);
}

status read_search(task *t, const json *body, const snapshot *s, query_node *tree,
                   point_form *form) {
    query_plan plan;
    const char *name = NULL;
    TRY(check_fields(t, body, "the request", "vector top " SHARED_FIELDS));
    TRY(read_shared_fields(t, body, &plan));
    TRY(read_point_form(t, body, s, form));
    const json *vector = json_get(body, "vector");
    if (json_get(vector, "vector")) {
        TRY(check_fields(t, vector, "vector", "name vector"));
        TRY(json_option_string(t, vector, "name", &name));
        vector = json_get(vector, "vector");
    }
    TRY(choose_field(t, s, name, &plan));
    TRY(read_vector(t, vector, plan.field, &plan.nearest.cells));
    return build_tree(t, &plan, tree);
}
