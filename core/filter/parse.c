/* The structure of a filter, and the conditions that are not about one payload field. */
#include <stdlib.h>

#include "core/filter/condition.h"

#define CLAUSES "must should must_not min_should"
#define CONDITIONS "key is_empty is_null has_id has_vector slice nested"

static status parse_clauses(task *t, const json *node, const column_key *within, condition *all);

status condition_add(task *t, condition *parent, condition_kind kind, condition **out) {
    condition *child = NULL;
    TRY(TASK_NEW(t, child, 1));
    child->kind = kind;
    child->key = parent->key;
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    *out = parent->last_child = child;
    return STATUS_OK;
}

int compare_point_ids(const void *a, const void *b) {
    return point_id_compare(*(const point_id *)a, *(const point_id *)b);
}

static status parse_has_id(task *t, const json *list, condition *parent) {
    TRY(json_expect(t, list, "has_id", JSON_ARRAY));
    condition *c = NULL;
    point_id *ids = NULL;
    const json *first = NULL;
    TRY(condition_add(t, parent, CONDITION_HAS_ID, &c));
    TRY(TASK_NEW(t, ids, json_count(list)));
    TRY(json_children(t, list, &first));
    JSON_EACH (item, first) {
        TRY(point_id_from_json(t, item, &ids[c->count++]));
    }
    qsort(ids, c->count, sizeof *ids, compare_point_ids);
    c->ids = ids;
    return STATUS_OK;
}

static status parse_has_vector(task *t, const json *name, condition *parent) {
    condition *c = NULL;
    TRY(condition_add(t, parent, CONDITION_HAS_VECTOR, &c));
    return json_as_string(t, name, "has_vector", &c->vector_name);
}

static status parse_slice(task *t, const json *node, condition *parent) {
    condition *c = NULL;
    TRY(condition_add(t, parent, CONDITION_IN_SLICE, &c));
    return slice_parse(t, node, &c->slice);
}

static status parse_nested(task *t, const json *node, const column_key *within, condition *parent) {
    TRY(json_only_keys(t, node, "nested", "key filter"));
    condition *c = NULL;
    TRY(condition_add(t, parent, CONDITION_NESTED, &c));
    TRY(parse_key(t, node, within, &c->key));
    span *path = &c->key.path;
    if (path->size > 2 && memcmp(path->data + path->size - 2, "[]", 2) == 0) {
        path->size -= 2;
    }
    c->key.reading = READ_OBJECTS;
    return parse_clauses(t, json_get(node, "filter"), &c->key, c);
}

static status parse_condition(task *t, const json *node, const column_key *within,
                              condition *parent) {
    TRY(json_expect(t, node, "a condition", JSON_OBJECT));
    condition *all = parent;
    if (parent->kind != CONDITION_ALL) {
        TRY(condition_add(t, parent, CONDITION_ALL, &all));
    }
    if (json_get(node, "key")) {
        return parse_field_condition(t, node, within, all);
    }
    static const char *const tests[] = {"is_empty", "is_null"};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (json_get(node, tests[i])) {
            TRY(json_only_keys(t, node, "a condition", tests[i]));
            return parse_presence(t, json_get(node, tests[i]), tests[i], within, all);
        }
    }
    if (json_get(node, "has_id")) {
        TRY(json_only_keys(t, node, "a condition", "has_id"));
        return parse_has_id(t, json_get(node, "has_id"), all);
    }
    if (json_get(node, "has_vector")) {
        TRY(json_only_keys(t, node, "a condition", "has_vector"));
        return parse_has_vector(t, json_get(node, "has_vector"), all);
    }
    if (json_get(node, "slice")) {
        TRY(json_only_keys(t, node, "a condition", "slice"));
        return parse_slice(t, json_get(node, "slice"), all);
    }
    if (json_get(node, "nested")) {
        TRY(json_only_keys(t, node, "a condition", "nested"));
        return parse_nested(t, json_get(node, "nested"), within, all);
    }
    TRY(json_only_keys(t, node, "a condition", CLAUSES " " CONDITIONS));
    return parse_clauses(t, node, within, all);
}

/* A list of conditions, or one by itself. */
static status parse_list(task *t, const json *list, const char *what, const column_key *within,
                         condition *parent) {
    if (json_type_of(list) != JSON_ARRAY) {
        status parsed = parse_condition(t, list, within, parent);
        return parsed == STATUS_OK ? parsed : fail_within(t, parsed, "%s", what);
    }
    const json *first = NULL;
    TRY(json_children(t, list, &first));
    size_t index = 0;
    JSON_EACH (item, first) {
        status parsed = parse_condition(t, item, within, parent);
        if (parsed != STATUS_OK) {
            return fail_within(t, parsed, "%s[%zu]", what, index);
        }
        index++;
    }
    return STATUS_OK;
}

static status parse_min_should(task *t, const json *node, const column_key *within,
                               condition *all) {
    TRY(json_only_keys(t, node, "min_should", "conditions min_count"));
    const json *conditions = json_get(node, "conditions");
    uint64_t least = 0;
    TRY(json_expect(t, conditions, "min_should.conditions", JSON_ARRAY));
    TRY(json_as_u64(t, json_get(node, "min_count"), "min_should.min_count", &least));
    if (least == 0) {
        return fail(t, STATUS_INVALID, "min_should.min_count: expected 1 or more, got 0");
    }
    condition *group = NULL;
    TRY(condition_add(t, all, CONDITION_AT_LEAST, &group));
    group->count = least;
    return parse_list(t, conditions, "min_should", within, group);
}

/* An empty list asks for nothing, even under `should`. */
static const json *clause(const json *node, const char *name) {
    const json *list = json_get(node, name);
    return list && json_type_of(list) == JSON_ARRAY && json_count(list) == 0 ? NULL : list;
}

/* Elsewhere a null field is as good as absent, but {"has_id": null} must not pass every point. */
static status check_clause_names(task *t, const json *node) {
    static const char *const names[] = {"must", "should", "must_not", "min_should"};
    TRY(json_only_keys(t, node, "filter", CLAUSES));
    size_t clauses = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        clauses += json_member(node, span_of(names[i])) != NULL;
    }
    if (clauses < json_count(node)) {
        return json_refuse(t, node, "filter", "a complete condition, or each clause at most once");
    }
    return STATUS_OK;
}

static status parse_clauses(task *t, const json *node, const column_key *within, condition *all) {
    TRY(check_clause_names(t, node));
    static const struct {
        const char *name;
        condition_kind kind;
    } clauses[] = {
        {"must", CONDITION_ALL}, {"must_not", CONDITION_NONE}, {"should", CONDITION_AT_LEAST}};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        const json *list = clause(node, clauses[i].name);
        if (list) {
            condition *group = NULL;
            TRY(condition_add(t, all, clauses[i].kind, &group));
            group->count = 1;
            TRY(parse_list(t, list, clauses[i].name, within, group));
        }
    }
    const json *min_should = json_get(node, "min_should");
    return min_should ? parse_min_should(t, min_should, within, all) : STATUS_OK;
}

status filter_parse(task *t, const json *node, const filter **out) {
    *out = NULL;
    if (!node || json_type_of(node) == JSON_NULL) {
        return STATUS_OK;
    }
    filter *f = NULL;
    TRY(TASK_NEW(t, f, 1));
    TRY(parse_clauses(t, node, NULL, &f->root));
    span text = json_source(node);
    f->fingerprint = XXH3_128bits(text.data, text.size);
    *out = f;
    return STATUS_OK;
}
