/* Qdrant's searches: points/query and the older search, recommend and discover, alone, in batches
 * and in groups. */
#include "core/base/limit.h"
#include "server/routes/fields.h"
#include "server/routes/query_plan.h"

/* Why one search of a batch failed, where that is not to fail the rest. */
typedef struct {
    const char *code; /* NULL if it did not */
    const char *message;
    const point_id *missing;
} search_error;

typedef struct {
    size_t count;
    query_node *trees;
    ranking_form *forms;
    search_error *errors; /* NULL if any error fails the request */
    ranking *answers;
} search_list;

static planner planner_for(request *r, const target *aim) {
    return (planner){.collections = request_services(r)->collections, .aim = *aim};
}

static status put_answer(task *t, request *r, json_writer *w, const snapshot *s,
                         const search_list *list, size_t index) {
    const search_error *error = list->errors ? &list->errors[index] : NULL;
    json_begin_object(w);
    TRY(put_ranking(t, r, json_name(w, "points"), s, &list->answers[index], &list->forms[index]));
    if (error && error->code) {
        json_begin_object(json_name(w, "error"));
        json_put_string(json_name(w, "code"), error->code);
        json_put_string(json_name(w, "message"), error->message);
        if (error->missing) {
            json_put_point_id(json_name(w, "point_id"), *error->missing);
        }
        json_end_object(w);
    }
    json_end_object(w);
    return STATUS_OK;
}

/* The older routes answer with the bare list. */
static status put_answers(task *t, request *r, json_writer *w, const snapshot *s,
                          const search_dialect *dialect, const search_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        TRY(dialect == &query_dialect
                ? put_answer(t, r, w, s, list, i)
                : put_ranking(t, r, w, s, &list->answers[i], &list->forms[i]));
    }
    return STATUS_OK;
}

static status search_once(task *t, request *r, const search_dialect *dialect) {
    target aim;
    const json *body = NULL;
    query_node tree;
    ranking_form form;
    search_list one = {1, &tree, .forms = &form};
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    planner p = planner_for(r, &aim);
    TRY(read_search(t, &p, dialect, body, &tree, &form));
    TRY(query_rank(t, aim.snapshot, &tree, 1, NULL, &one.answers));
    return put_answers(t, r, reply_result(r), aim.snapshot, dialect, &one);
}

/* Runs a search that has been read by itself, so that a failure is known to be its own. */
static status run_apart(task *t, const planner *p, status read, search_list *list, size_t index) {
    ranking *found = NULL;
    status outcome = read == STATUS_OK
                         ? query_rank(t, p->aim.snapshot, &list->trees[index], 1, NULL, &found)
                         : read;
    if (outcome == STATUS_OK) {
        list->answers[index] = *found;
    }
    if (outcome != STATUS_INVALID && outcome != STATUS_NOT_FOUND) {
        return outcome;
    }
    const char *code = outcome == STATUS_INVALID ? "bad_request"
                       : p->missing              ? "point_not_found"
                                                 : "not_found";
    list->errors[index] = (search_error){code, task_copy_text(t, span_of(t->message)), p->missing};
    return list->errors[index].message ? STATUS_OK : STATUS_NO_MEMORY;
}

static status open_batch(task *t, const search_dialect *dialect, const json *body,
                         const json **first, search_list *out) {
    enum { FAIL_BATCH, FAIL_QUERY };
    int on_error = FAIL_BATCH;
    *out = (search_list){0};
    TRY(check_fields(t, body, "the request",
                     dialect == &query_dialect ? "searches on_error" : "searches"));
    TRY(json_option_choice(t, body, "on_error", "fail_batch fail_query", &on_error));
    TRY(read_list(t, json_get(body, "searches"), "searches", first, &out->count));
    TRY(TASK_RESERVE(t, out->trees, out->count));
    TRY(TASK_NEW(t, out->forms, out->count));
    if (on_error == FAIL_QUERY) {
        TRY(TASK_NEW(t, out->errors, out->count));
        TRY(TASK_NEW(t, out->answers, out->count));
    }
    return STATUS_OK;
}

static status search_batch(task *t, request *r, const search_dialect *dialect) {
    target aim;
    const json *body = NULL;
    const json *item = NULL;
    search_list list;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    TRY(open_batch(t, dialect, body, &item, &list));
    size_t held = 0;
    for (size_t i = 0; i < list.count; i++, item = json_next(item)) {
        planner p = planner_for(r, &aim);
        status outcome = read_search(t, &p, dialect, item, &list.trees[i], &list.forms[i]);
        outcome = list.errors ? run_apart(t, &p, outcome, &list, i) : outcome;
        if (outcome != STATUS_OK) {
            return fail_within(t, outcome, "searches[%zu]", i);
        }
        held += list.errors ? list.answers[i].list.count : 0;
        TRY(limit_check(t, LIMIT_RESULTS, held));
    }
    if (!list.errors) {
        TRY(query_rank(t, aim.snapshot, list.trees, list.count, NULL, &list.answers));
    }
    json_writer *w = reply_result(r);
    json_begin_array(w);
    TRY(put_answers(t, r, w, aim.snapshot, dialect, &list));
    json_end_array(w);
    return STATUS_OK;
}

/* Where a group's id is looked up as the id of a point. */
typedef struct {
    target aim; /* without a snapshot if there is no lookup */
    point_form form;
} group_lookup;

static status read_lookup(task *t, const planner *p, const json *node, group_lookup *out) {
    *out = (group_lookup){.form.with_payload = true};
    if (!node) {
        return STATUS_OK;
    }
    bool is_name = json_type_of(node) == JSON_STRING;
    TRY(is_name ? STATUS_OK
                : check_fields(t, node, "with_lookup", "collection " POINT_FORM_FIELDS));
    TRY(planner_open(t, p, is_name ? node : json_get(node, "collection"), "with_lookup.collection",
                     &out->aim));
    return read_point_form(t, node, out->aim.snapshot, &out->form);
}

static uint32_t look_up(const snapshot *s, key_value value) {
    point_id id = {0};
    if (value.cell.type == CELL_TEXT) {
        return point_id_parse_uuid(value.text, &id) ? snapshot_find(s, id) : NO_SLOT;
    }
    long double number = cell_number(value.cell);
    return number >= 0 ? snapshot_find(s, point_id_of((uint64_t)number)) : NO_SLOT;
}

static status search_groups(task *t, request *r, const search_dialect *dialect) {
    target aim;
    const json *body = NULL;
    grouping asked;
    query_node tree;
    ranking_form form;
    group_lookup lookup;
    point_group *groups = NULL;
    size_t count = 0;
    TRY(target_open(t, r, &aim));
    TRY(request_json(t, r, &body));
    planner p = planner_for(r, &aim);
    TRY(read_grouped_search(t, &p, dialect, body, &asked, &tree, &form));
    TRY(read_lookup(t, &p, json_get(body, "with_lookup"), &lookup));
    TRY(groups_find(t, aim.snapshot, &tree, &asked, &groups, &count));

    json_writer *w = reply_result(r);
    json_begin_object(w);
    json_begin_array(json_name(w, "groups"));
    for (size_t i = 0; i < count; i++) {
        const snapshot *other = lookup.aim.snapshot;
        scored_point found = {.slot = other ? look_up(other, groups[i].value) : NO_SLOT};
        json_begin_object(w);
        json_put_key_value(json_name(w, "id"), groups[i].value);
        TRY(put_ranking(t, r, json_name(w, "hits"), aim.snapshot, &groups[i].hits, &form));
        if (found.slot != NO_SLOT) {
            TRY(put_point(t, json_name(w, "lookup"), other, found, &lookup.form));
        }
        json_end_object(w);
    }
    json_end_array(w);
    json_end_object(w);
    return STATUS_OK;
}

#define HANDLER(name, shape, dialect)                                                              \
    static status name(task *t, request *r) {                                                      \
        return shape(t, r, &(dialect));                                                            \
    }

HANDLER(query, search_once, query_dialect)
HANDLER(query_batch, search_batch, query_dialect)
HANDLER(query_groups, search_groups, query_dialect)
HANDLER(nearest, search_once, nearest_dialect)
HANDLER(nearest_batch, search_batch, nearest_dialect)
HANDLER(nearest_groups, search_groups, nearest_dialect)
HANDLER(recommend, search_once, recommend_dialect)
HANDLER(recommend_batch, search_batch, recommend_dialect)
HANDLER(recommend_groups, search_groups, recommend_dialect)
HANDLER(discover, search_once, discover_dialect)
HANDLER(discover_batch, search_batch, discover_dialect)

const route query_routes[] = {
    {"POST", "/collections/{name}/points/query", query, 0, ""},
    {"POST", "/collections/{name}/points/query/batch", query_batch, 0, ""},
    {"POST", "/collections/{name}/points/query/groups", query_groups, 0, ""},
    {"POST", "/collections/{name}/points/search", nearest, 0, ""},
    {"POST", "/collections/{name}/points/search/batch", nearest_batch, 0, ""},
    {"POST", "/collections/{name}/points/search/groups", nearest_groups, 0, ""},
    {"POST", "/collections/{name}/points/recommend", recommend, 0, ""},
    {"POST", "/collections/{name}/points/recommend/batch", recommend_batch, 0, ""},
    {"POST", "/collections/{name}/points/recommend/groups", recommend_groups, 0, ""},
    {"POST", "/collections/{name}/points/discover", discover, 0, ""},
    {"POST", "/collections/{name}/points/discover/batch", discover_batch, 0, ""},
    {0},
};
