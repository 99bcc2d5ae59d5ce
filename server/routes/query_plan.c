#include "server/routes/query_plan.h"

#include <float.h>
#include <math.h>

#include "core/filter/conjunction.h"
#include "core/payload/datetime.h"
#include "server/routes/fields.h"
#include "server/routes/formula_input.h"
#include "server/routes/query_weights.h"

#define NODE_FIELDS "filter params limit score_threshold"
#define QUERY_FIELDS "query using prefetch lookup_from"

enum {
    MOST_PREFETCH_DEPTH = 64,
    MOST_PREFETCHES = 1024,
    DEFAULT_RRF_K = 2,
    DEFAULT_GROUP_SIZE = 3
};

status read_order_by(task *t, const json *node, value_order_source *out) {
    *out = (value_order_source){0};
    if (json_type_of(node) != JSON_OBJECT) {
        return read_path(t, node, "order_by", &out->key);
    }
    int direction = 0;
    TRY(json_only_keys(t, node, "order_by", "key direction start_from"));
    TRY(read_path(t, json_get(node, "key"), "order_by.key", &out->key));
    TRY(json_option_choice(t, node, "direction", "asc desc", &direction));
    out->is_descending = direction == 1;
    const json *start = json_get(node, "start_from");
    int64_t microseconds = 0;
    out->has_start = start != NULL;
    if (!start) {
        return STATUS_OK;
    }
    if (json_type_of(start) == JSON_STRING && datetime_parse(json_text(start), &microseconds)) {
        out->start = microseconds;
    } else if (json_type_of(start) == JSON_NUMBER && !json_holds_non_finite(start)) {
        out->start = cell_number(cell_of_value(json_source(start)));
    } else {
        return json_refuse(t, start, "order_by.start_from", "a number or a datetime");
    }
    return STATUS_OK;
}

static status read_value_order(task *t, planner *p, const json *body, query_node *node) {
    (void)p;
    node->kind = QUERY_VALUE_ORDER;
    return read_order_by(t, json_get(json_get(body, "query"), "order_by"), &node->value_order);
}

static status read_sample(task *t, planner *p, const json *body, query_node *node) {
    (void)p;
    int how = 0;
    node->kind = QUERY_SAMPLE;
    return json_option_choice(t, json_get(body, "query"), "sample", "random", &how);
}

static status read_bm25(task *t, const json *scoring, text_source *out) {
    const json *bm25 = json_get(scoring, "bm25");
    TRY(json_only_keys(t, scoring, "scoring", "bm25"));
    TRY(json_only_keys(t, bm25, "scoring.bm25", "k b"));
    TRY(json_option_double(t, bm25, "k", &out->k));
    TRY(json_option_double(t, bm25, "b", &out->b));
    if (out->k < 0) {
        return json_refuse(t, json_get(bm25, "k"), "scoring.bm25.k", "0 or more");
    }
    return out->b < 0 || out->b > 1
               ? json_refuse(t, json_get(bm25, "b"), "scoring.bm25.b", "a number from 0 to 1")
               : STATUS_OK;
}

static status read_text(task *t, planner *p, const json *body, query_node *node) {
    (void)p;
    const json *text = json_get(json_get(body, "query"), "text");
    node->kind = QUERY_TEXT;
    node->text = (text_source){.k = 1.2, .b = 0.75};
    if (json_type_of(text) == JSON_OBJECT) {
        const json *scoring = json_get(text, "scoring");
        TRY(json_only_keys(t, text, "text", "query scoring"));
        TRY(scoring ? read_bm25(t, scoring, &node->text) : STATUS_OK);
        text = json_get(text, "query");
    }
    TRY(json_expect(t, text, "text.query", JSON_STRING));
    node->text.text = json_text(text);
    if (!json_get(body, "using")) {
        return fail(t, STATUS_INVALID,
                    "a text query needs `using` to name a payload key, or a `model` for a vector");
    }
    TRY(read_path(t, json_get(body, "using"), "using", &node->text.key));
    return read_idf_corpus(t, json_get(body, "params"), &node->text.corpus);
}

static status read_weights(task *t, const json *given, query_node *node) {
    matrix weights;
    TRY(json_as_row(t, given, "weights", NUMBERS_DOUBLE, &weights));
    if (weights.columns != node->input_count) {
        return fail(t, STATUS_INVALID, "weights: expected one for each of %zu prefetches, got %zu",
                    node->input_count, weights.columns);
    }
    node->fusion.weights = weights.data;
    for (size_t i = 0; node->fusion.by_distribution && i < weights.columns; i++) {
        if (node->fusion.weights[i] < 0) {
            return json_refuse(t, given, "weights", "numbers that are not negative");
        }
    }
    return STATUS_OK;
}

static status read_fusion(task *t, planner *p, const json *body, query_node *node) {
    (void)p;
    const json *query = json_get(body, "query");
    const json *rrf = json_get(query, "rrf");
    const json *dbsf = json_get(query, "dbsf");
    const char *using = "";
    int method = dbsf != NULL;
    size_t k = DEFAULT_RRF_K;
    TRY(json_option_choice(t, query, "fusion", "rrf dbsf", &method));
    TRY(rrf ? json_only_keys(t, rrf, "rrf", "k weights") : STATUS_OK);
    TRY(dbsf ? json_only_keys(t, dbsf, "dbsf", "weights") : STATUS_OK);
    TRY(read_positive(t, rrf, "k", &k));
    TRY(json_option_string(t, body, "using", &using));
    if (using[0] != '\0') {
        return fail(t, STATUS_INVALID, "fusion takes no `using`: put it in each prefetch");
    }
    node->kind = QUERY_FUSION;
    node->fusion = (fusion_stage){.by_distribution = method == 1, .k = (double)k};
    const json *weights = json_get(rrf ? rrf : dbsf, "weights");
    return weights ? read_weights(t, weights, node) : STATUS_OK;
}

static status read_formula_query(task *t, planner *p, const json *body, query_node *node) {
    (void)p;
    node->kind = QUERY_FORMULA;
    return read_formula(t, json_get(body, "query"), &node->formula);
}

static const struct {
    const char *name, *fields;
    query_reader *read;
    bool needs_prefetch;
} query_kinds[] = {
    {"nearest", "nearest mmr", read_nearest_query, false},
    {"recommend", "recommend", read_recommend_query, false},
    {"discover", "discover", read_discover_query, false},
    {"context", "context", read_context_query, false},
    {"relevance_feedback", "relevance_feedback", read_feedback_query, false},
    {"text", "text", read_text, false},
    {"order_by", "order_by", read_value_order, false},
    {"sample", "sample", read_sample, false},
    {"fusion", "fusion", read_fusion, true},
    {"rrf", "rrf", read_fusion, true},
    {"dbsf", "dbsf", read_fusion, true},
    {"formula", "formula defaults", read_formula_query, true},
};

static bool is_vector(const json *query) {
    static const char *const signs[] = {"features", "indices", "values", "model"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (json_get(query, signs[i])) {
            return true;
        }
    }
    return json_type_of(query) != JSON_OBJECT;
}

static status read_query(task *t, planner *p, const json *body, query_node *node) {
    const json *query = json_get(body, "query");
    if (!query) {
        node->kind = QUERY_ID_ORDER;
        return node->input_count > 0
                   ? fail(t, STATUS_INVALID, "prefetch needs a query, which merges the prefetches")
                   : STATUS_OK;
    }
    if (is_vector(query)) {
        return read_nearest_query(t, p, body, node);
    }
    for (size_t i = 0; i < COUNT_OF(query_kinds); i++) {
        if (json_get(query, query_kinds[i].name)) {
            TRY(json_only_keys(t, query, "query", query_kinds[i].fields));
            if (query_kinds[i].needs_prefetch && node->input_count == 0) {
                return fail(t, STATUS_INVALID, "query: `%s` needs a prefetch to work on",
                            query_kinds[i].name);
            }
            return query_kinds[i].read(t, p, body, node);
        }
    }
    return json_refuse(t, query, "query",
                       "a vector, an id, or one of nearest, recommend, discover, context, "
                       "relevance_feedback, text, order_by, sample, fusion, rrf, dbsf and formula");
}

/* As in Qdrant, only a fusion or a formula lets an equal score pass, and a sample pays no heed. */
static status add_threshold(task *t, const json *body, query_node *tree) {
    double bound = 0;
    TRY(json_option_double(t, body, "score_threshold", &bound));
    if (!json_get(body, "score_threshold") || tree->kind == QUERY_SAMPLE) {
        return STATUS_OK;
    }
    if (tree->kind == QUERY_ID_ORDER) {
        return fail(t, STATUS_INVALID, "score_threshold needs a query, which gives the scores");
    }
    if (tree->kind == QUERY_VALUE_ORDER) {
        return fail(t, STATUS_INVALID,
                    "score_threshold cannot go with order_by, which has no scores");
    }
    threshold_stage threshold = {(float)fmax(-FLT_MAX, fmin(bound, FLT_MAX)),
                                 tree->kind == QUERY_FUSION || tree->kind == QUERY_FORMULA};
    return query_add_stage(t, tree, (query_node){QUERY_THRESHOLD, .threshold = threshold});
}

/* The nearest source now finds the candidates, and *out is the stage that picks from them. */
static status read_diversity(task *t, const planner *p, const json *mmr, query_node *nearest,
                             query_node *out) {
    *out = (query_node){QUERY_DIVERSIFY, nearest->limit,
                        .diversify = {nearest->nearest.field, p->unweighted, 0.5}};
    if (nearest->nearest.params.proximity) {
        return fail(t, STATUS_INVALID, "mmr compares plain counts of leaves, not params.proximity");
    }
    TRY(json_only_keys(t, mmr, "mmr", "diversity candidates_limit"));
    TRY(json_option_double(t, mmr, "diversity", &out->diversify.diversity));
    if (out->diversify.diversity < 0 || out->diversify.diversity > 1) {
        return json_refuse(t, json_get(mmr, "diversity"), "mmr.diversity", "a number from 0 to 1");
    }
    return json_option_size(t, mmr, "candidates_limit", &nearest->limit);
}

static status read_prefetches(task *t, planner *p, const json *given, query_node *parent);

/* The node comes with its limit, and with the filter of the nodes above it. Filters go down to the
 * leaves, so that a prefetch's limit counts only points that can be in the answer. */
static status read_node(task *t, planner *p, query_reader *read, const json *body,
                        query_node *node) {
    const filter *own = NULL;
    TRY(task_check(t));
    TRY(filter_parse(t, json_get(body, "filter"), &own));
    TRY(filter_both(t, node->filter, own, &node->filter));
    TRY(read_prefetches(t, p, json_get(body, "prefetch"), node));
    node->filter = node->input_count == 0 ? node->filter : NULL;
    node->excluded = node->input_count == 0 ? p->mentioned : NULL;
    TRY(read_search_params(t, body, &p->params));
    TRY(read(t, p, body, node));
    const json *mmr = json_get(json_get(body, "query"), "mmr");
    query_node picking;
    TRY(mmr ? read_diversity(t, p, mmr, node, &picking) : STATUS_OK);
    TRY(add_threshold(t, body, node));
    return mmr ? query_add_stage(t, node, picking) : STATUS_OK;
}

static status read_prefetch(task *t, planner *p, const json *body, query_node *node) {
    TRY(check_fields(t, body, "prefetch", QUERY_FIELDS " " NODE_FIELDS));
    TRY(read_positive(t, body, "limit", &node->limit));
    node->limit = multiply_sizes(node->limit, max_size(p->group_size, 1));
    return read_node(t, p, read_query, body, node);
}

static status read_prefetches(task *t, planner *p, const json *given, query_node *parent) {
    const json *item = NULL;
    TRY(read_one_or_list(t, given, "prefetch", &item, &parent->input_count));
    if (parent->input_count == 0) {
        return STATUS_OK;
    }
    p->prefetch_count += parent->input_count;
    if (p->depth == MOST_PREFETCH_DEPTH || p->prefetch_count > MOST_PREFETCHES) {
        return fail(t, STATUS_INVALID, "a search may have at most %d prefetches, nested %d deep",
                    MOST_PREFETCHES, MOST_PREFETCH_DEPTH);
    }
    TRY(TASK_RESERVE(t, parent->inputs, parent->input_count));
    p->depth++;
    for (size_t i = 0; i < parent->input_count; i++, item = json_next(item)) {
        parent->inputs[i] = (query_node){.limit = DEFAULT_LIMIT, .filter = parent->filter};
        status read = read_prefetch(t, p, item, &parent->inputs[i]);
        if (read != STATUS_OK) {
            return fail_within(t, read, "prefetch[%zu]", i);
        }
    }
    p->depth--;
    return STATUS_OK;
}

const search_dialect query_dialect = {QUERY_FIELDS, read_query};
const search_dialect nearest_dialect = {"vector top", read_older_search};
const search_dialect recommend_dialect = {"positive negative strategy using lookup_from top",
                                          read_older_recommend};
const search_dialect discover_dialect = {"target context using lookup_from", read_older_discover};

/* The tree comes with its limit. */
static status read_root(task *t, planner *p, const search_dialect *dialect, const json *body,
                        query_node *tree, ranking_form *form) {
    *form = (ranking_form){.point.with_score = true};
    TRY(read_point_form(t, body, p->aim.snapshot, &form->point));
    TRY(json_option_bool(t, body, "with_prefetch_scores", &form->with_prefetch_scores));
    TRY(TASK_NEW(t, p->mentioned, 1));
    return read_node(t, p, dialect->read, body, tree);
}

static status check_root_fields(task *t, const search_dialect *dialect, const json *body,
                                const char *others) {
    task_mark mark = task_take_mark(t);
    const char *known =
        task_format(t, "%s %s " NODE_FIELDS " " POINT_FORM_FIELDS, dialect->fields, others);
    TRY(known ? check_fields(t, body, "the request", known) : STATUS_NO_MEMORY);
    task_rewind(t, mark);
    return STATUS_OK;
}

status read_search(task *t, planner *p, const search_dialect *dialect, const json *body,
                   query_node *tree, ranking_form *form) {
    size_t limit = DEFAULT_LIMIT;
    size_t offset = 0;
    TRY(check_root_fields(t, dialect, body, "offset with_prefetch_scores"));
    TRY(read_positive(t, body, "top", &limit));
    TRY(read_positive(t, body, "limit", &limit));
    TRY(json_option_size(t, body, "offset", &offset));
    *tree = (query_node){.limit = offset + min_size(limit, SIZE_MAX - offset)};
    TRY(read_root(t, p, dialect, body, tree, form));
    /* A sample is different each time, so it has no pages. */
    if (tree->kind == QUERY_SAMPLE && tree->input_count == 0) {
        tree->limit = limit;
        return STATUS_OK;
    }
    return offset > 0 ? query_add_stage(t, tree, (query_node){QUERY_SKIP, .skipped = offset})
                      : STATUS_OK;
}

status read_grouped_search(task *t, planner *p, const search_dialect *dialect, const json *body,
                           grouping *groups, query_node *tree, ranking_form *form) {
    *groups = (grouping){.limit = DEFAULT_LIMIT, .size = DEFAULT_GROUP_SIZE};
    TRY(check_root_fields(t, dialect, body, "group_by group_size with_lookup"));
    TRY(read_path(t, json_get(body, "group_by"), "group_by", &groups->key));
    TRY(read_positive(t, body, "limit", &groups->limit));
    TRY(read_positive(t, body, "group_size", &groups->size));
    p->group_size = groups->size;
    *tree = (query_node){.limit = multiply_sizes(groups->limit, groups->size)};
    return read_root(t, p, dialect, body, tree, form);
}
