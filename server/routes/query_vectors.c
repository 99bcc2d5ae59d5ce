#include "server/routes/query_vectors.h"

#include "core/query/feedback.h"
#include "core/query/points.h"
#include "server/routes/fields.h"
#include "server/routes/query_weights.h"
#include "server/routes/vector_input.h"

enum { MOST_EXAMPLES = 16384 };

/* The vectors of one node. */
typedef struct {
    planner *planner;
    const json *body;
    const vector_field *field;  /* that is searched */
    const vector_field *lookup; /* where an id finds its vector */
    matrix rows;                /* not prepared */
} examples;

status planner_open(task *t, const planner *p, const json *name, const char *what, target *out) {
    const char *text = NULL;
    *out = (target){0};
    TRY(json_as_string(t, name, what, &text));
    status found = catalog_find(t, p->collections, text, &out->collection);
    if (found != STATUS_OK) {
        return fail_within(t, found, "%s", what);
    }
    out->snapshot = p->aim.snapshot;
    return out->collection == p->aim.collection
               ? STATUS_OK
               : collection_snapshot(t, out->collection, &out->snapshot);
}

static bool has_field(const snapshot *s, const char *name) {
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        if (strcmp(snapshot_field_at(s, i)->spec.name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Without a name, it is the vector named as the searched one is, or else the unnamed one. */
static status read_lookup(task *t, const json *node, examples *e) {
    target other;
    const vector_spec *own = &e->field->spec;
    TRY(check_fields(t, node, "lookup_from", "collection vector"));
    TRY(planner_open(t, e->planner, json_get(node, "collection"), "lookup_from.collection",
                     &other));
    const char *name = has_field(other.snapshot, own->name) ? own->name : "";
    TRY(json_option_string(t, node, "vector", &name));
    status found = snapshot_field(t, other.snapshot, name, &e->lookup);
    if (found != STATUS_OK) {
        return fail_within(t, found, "lookup_from.vector");
    }
    if (vector_kind_of(&e->lookup->spec) != vector_kind_of(own)) {
        return fail(t, STATUS_INVALID, "lookup_from: its vectors are of another kind");
    }
    if (e->lookup->spec.size != own->size) {
        return fail(t, STATUS_INVALID, "lookup_from: wrong vector dimension: expected %zu, got %zu",
                    own->size, e->lookup->spec.size);
    }
    return STATUS_OK;
}

static status open_examples(task *t, planner *p, const json *body, size_t count, examples *out) {
    const char *name = NULL;
    *out = (examples){.planner = p, .body = body};
    if (count > MOST_EXAMPLES) {
        return fail(t, STATUS_INVALID, "a query may have at most %d examples, but this has %zu",
                    MOST_EXAMPLES, count);
    }
    TRY(json_option_string(t, body, "using", &name));
    TRY(snapshot_field(t, p->aim.snapshot, name, &out->field));
    out->lookup = out->field;
    if (json_get(body, "lookup_from")) {
        TRY(read_lookup(t, json_get(body, "lookup_from"), out));
    }
    number_kind cells = vector_kind_of(&out->field->spec)->cells;
    size_t bytes = row_bytes(&out->field->spec);
    out->rows = (matrix){cells, 0, bytes / number_bytes(cells), task_allocate(t, count, bytes)};
    return out->rows.data ? STATUS_OK : STATUS_NO_MEMORY;
}

static status mention(task *t, planner *p, point_id id) {
    id_list *list = p->mentioned;
    if (list->count == p->mentioned_room) {
        point_id *more = NULL;
        p->mentioned_room = 2 * list->count + 1;
        TRY(TASK_RESERVE(t, more, p->mentioned_room));
        list->ids = list->count > 0 ? memcpy(more, list->ids, list->count * sizeof *more) : more;
    }
    ((point_id *)list->ids)[list->count++] = id;
    return STATUS_OK;
}

static bool is_id(const json *node) {
    return node && (json_type_of(node) == JSON_NUMBER || json_type_of(node) == JSON_STRING);
}

static status fetch_vector(task *t, examples *e, const json *node, const void **cells) {
    const snapshot *holder = e->lookup->snapshot;
    point_id *id = NULL;
    TRY(TASK_RESERVE(t, id, 1));
    TRY(point_id_from_json(t, node, id));
    e->planner->missing = snapshot_find(holder, *id) == NO_SLOT ? id : NULL;
    TRY(points_vector(t, holder, e->lookup, *id, cells));
    return holder == e->field->snapshot ? mention(t, e->planner, *id) : STATUS_OK;
}

static status add_example(task *t, examples *e, const json *node) {
    const void *cells = NULL;
    TRY(task_check(t));
    TRY(is_id(node) ? fetch_vector(t, e, node, &cells)
                    : read_query_vector(t, node, e->field, &cells));
    memcpy(matrix_row(&e->rows, e->rows.rows++), cells, row_bytes(&e->field->spec));
    return STATUS_OK;
}

static status add_member(task *t, examples *e, const json *object, const char *key) {
    if (!json_get(object, key)) {
        return json_refuse(t, NULL, key, "a vector or an id");
    }
    status added = add_example(t, e, json_get(object, key));
    return added == STATUS_OK ? added : fail_within(t, added, "%s", key);
}

typedef status item_reader(task *t, examples *e, const json *item);

typedef struct {
    const char *key;
    const json *first;
    size_t count;
} item_list;

static status open_list(task *t, const json *object, const char *key, item_list *out) {
    *out = (item_list){.key = key};
    const json *given = json_get(object, key);
    return given ? read_list(t, given, key, &out->first, &out->count) : STATUS_OK;
}

static status add_each(task *t, examples *e, item_list list, item_reader *add) {
    const json *item = list.first;
    for (size_t i = 0; i < list.count; i++, item = json_next(item)) {
        status added = add(t, e, item);
        if (added != STATUS_OK) {
            return fail_within(t, added, "%s[%zu]", list.key, i);
        }
    }
    return STATUS_OK;
}

static status make_nearest(task *t, planner *p, const json *body, const vector_field *field,
                           const void *cells, query_node *node) {
    p->unweighted = cells;
    TRY(weigh_query(t, field, json_get(body, "params"), &cells));
    node->kind = QUERY_NEAREST;
    node->nearest = (nearest_source){field->index, cells, p->params};
    return STATUS_OK;
}

static status make_examples(task *t, examples *e, examples_source source, query_node *node) {
    for (size_t i = 0; i < e->rows.rows; i++) {
        void *row = matrix_row(&e->rows, i);
        const void *weighed = row;
        TRY(vector_prepare(t, &e->field->spec, row));
        TRY(weigh_query(t, e->field, json_get(e->body, "params"), &weighed));
        memmove(row, weighed, row_bytes(&e->field->spec));
    }
    source.field = e->field->index;
    source.vectors = e->rows;
    source.params = e->planner->params;
    node->kind = QUERY_EXAMPLES;
    node->examples = source;
    return STATUS_OK;
}

status read_nearest_query(task *t, planner *p, const json *body, query_node *node) {
    examples e;
    const json *query = json_get(body, "query");
    const json *given = json_get(query, "nearest") ? json_get(query, "nearest") : query;
    TRY(open_examples(t, p, body, 1, &e));
    TRY(add_example(t, &e, given));
    /* Preparing a stored row again could move its last bits. */
    if (!is_id(given) || e.lookup != e.field) {
        TRY(vector_prepare(t, &e.field->spec, e.rows.data));
    }
    return make_nearest(t, p, body, e.field, e.rows.data, node);
}

status read_older_search(task *t, planner *p, const json *body, query_node *node) {
    const char *name = NULL;
    const vector_field *field = NULL;
    const void *cells = NULL;
    const json *vector = json_get(body, "vector");
    if (json_get(vector, "vector")) {
        TRY(json_only_keys(t, vector, "vector", "name vector"));
        TRY(json_option_string(t, vector, "name", &name));
        vector = json_get(vector, "vector");
    }
    TRY(snapshot_field(t, p->aim.snapshot, name, &field));
    TRY(read_query_vector(t, vector, field, &cells));
    TRY(vector_prepare(t, &field->spec, (void *)cells));
    return make_nearest(t, p, body, field, cells, node);
}

static status make_average(task *t, examples *e, size_t positives, query_node *node) {
    const void *cells = NULL;
    if (positives == 0) {
        return fail(t, STATUS_INVALID,
                    "positive: the strategy average_vector needs at least one positive example");
    }
    example_rows sides = {e->rows.data, matrix_row(&e->rows, positives), positives,
                          e->rows.rows - positives};
    TRY(vector_average(t, &e->field->spec, sides, &cells));
    return make_nearest(t, e->planner, e->body, e->field, cells, node);
}

static status read_recommendation(task *t, planner *p, const json *body, const json *given,
                                  query_node *node) {
    enum { AVERAGE_VECTOR, BEST_SCORE, SUM_SCORES };
    int strategy = AVERAGE_VECTOR;
    item_list positives;
    item_list negatives;
    examples e;
    TRY(json_option_choice(t, given, "strategy", "average_vector best_score sum_scores",
                           &strategy));
    TRY(open_list(t, given, "positive", &positives));
    TRY(open_list(t, given, "negative", &negatives));
    if (positives.count + negatives.count == 0) {
        return fail(t, STATUS_INVALID, "recommend needs at least one positive or negative example");
    }
    TRY(open_examples(t, p, body, positives.count + negatives.count, &e));
    TRY(add_each(t, &e, positives, add_example));
    TRY(add_each(t, &e, negatives, add_example));
    if (strategy == AVERAGE_VECTOR) {
        return make_average(t, &e, positives.count, node);
    }
    double *signs = NULL;
    TRY(TASK_RESERVE(t, signs, e.rows.rows));
    for (size_t i = 0; i < e.rows.rows; i++) {
        signs[i] = i < positives.count ? 1 : -1;
    }
    example_rule rule = strategy == BEST_SCORE ? RULE_BEST_SCORE : RULE_WEIGHTED_SUM;
    return make_examples(
        t, &e, (examples_source){.rule = rule, .positives = positives.count, .weights = signs},
        node);
}

status read_recommend_query(task *t, planner *p, const json *body, query_node *node) {
    const json *given = json_get(json_get(body, "query"), "recommend");
    TRY(json_only_keys(t, given, "recommend", "positive negative strategy"));
    return read_recommendation(t, p, body, given, node);
}

status read_older_recommend(task *t, planner *p, const json *body, query_node *node) {
    return read_recommendation(t, p, body, body, node);
}

static status add_pair(task *t, examples *e, const json *pair) {
    TRY(json_only_keys(t, pair, "a pair", "positive negative"));
    TRY(add_member(t, e, pair, "positive"));
    return add_member(t, e, pair, "negative");
}

/* Reads the `context` of `given`, and its `target` if the rule has one. */
static status read_pairs(task *t, planner *p, const json *body, const json *given,
                         example_rule rule, query_node *node) {
    item_list pairs = {.key = "context"};
    examples e;
    TRY(read_one_or_list(t, json_get(given, "context"), "context", &pairs.first, &pairs.count));
    TRY(open_examples(t, p, body, 2 * pairs.count + (rule == RULE_DISCOVER), &e));
    TRY(rule == RULE_DISCOVER ? add_member(t, &e, given, "target") : STATUS_OK);
    TRY(add_each(t, &e, pairs, add_pair));
    return make_examples(t, &e, (examples_source){.rule = rule}, node);
}

status read_discover_query(task *t, planner *p, const json *body, query_node *node) {
    const json *given = json_get(json_get(body, "query"), "discover");
    TRY(json_only_keys(t, given, "discover", "target context"));
    return read_pairs(t, p, body, given, RULE_DISCOVER, node);
}

status read_context_query(task *t, planner *p, const json *body, query_node *node) {
    return read_pairs(t, p, body, json_get(body, "query"), RULE_CONTEXT, node);
}

status read_older_discover(task *t, planner *p, const json *body, query_node *node) {
    TRY(read_pairs(t, p, body, body, json_get(body, "target") ? RULE_DISCOVER : RULE_CONTEXT,
                   node));
    return node->examples.vectors.rows > 0
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "discover needs a target, or pairs in context");
}

static status read_naive_strategy(task *t, const json *strategy, naive_feedback *out) {
    const json *naive = json_get(strategy, "naive");
    TRY(json_only_keys(t, strategy, "strategy", "naive"));
    TRY(json_only_keys(t, naive, "strategy.naive", "a b c"));
    TRY(json_as_double(t, json_get(naive, "a"), "strategy.naive.a", &out->a));
    TRY(json_as_double(t, json_get(naive, "b"), "strategy.naive.b", &out->b));
    TRY(json_as_double(t, json_get(naive, "c"), "strategy.naive.c", &out->c));
    return out->b < 0 ? json_refuse(t, json_get(naive, "b"), "strategy.naive.b", "0 or more")
                      : STATUS_OK;
}

static status add_feedback(task *t, examples *e, const json *item) {
    TRY(json_only_keys(t, item, "an item", "example score"));
    return add_member(t, e, item, "example");
}

status read_feedback_query(task *t, planner *p, const json *body, query_node *node) {
    const json *given = json_get(json_get(body, "query"), "relevance_feedback");
    item_list items;
    naive_feedback strategy;
    examples e;
    double *scores = NULL;
    TRY(json_only_keys(t, given, "relevance_feedback", "target feedback strategy"));
    TRY(open_list(t, given, "feedback", &items));
    if (items.count == 0) {
        return json_refuse(t, json_get(given, "feedback"), "feedback", "at least one example");
    }
    TRY(read_naive_strategy(t, json_get(given, "strategy"), &strategy));
    TRY(open_examples(t, p, body, 1 + items.count, &e));
    TRY(add_member(t, &e, given, "target"));
    TRY(add_each(t, &e, items, add_feedback));
    TRY(TASK_RESERVE(t, scores, items.count));
    size_t count = 0;
    JSON_EACH (item, items.first) {
        TRY(json_as_double(t, json_get(item, "score"), "feedback: score", &scores[count++]));
    }
    examples_source source = {.rule = RULE_WEIGHTED_SUM};
    TRY(feedback_weights(t, strategy, scores, count, &source.weights));
    return make_examples(t, &e, source, node);
}
