#include "server/routes/strict_filter.h"

#include "core/filter/declared_index.h"
#include "core/json/text.h"
#include "core/payload/scan.h"

typedef struct {
    const filter_rules *rules;
    size_t conditions;
} filter_walk;

static bool has_type(const json *node, json_type type) {
    return node && json_type_of(node) == type;
}

/* A clause is a list of conditions, or one by itself, which then has no next. */
static status first_of(task *t, const json *clause, const json **first, size_t *count) {
    *first = clause;
    *count = has_type(clause, JSON_ARRAY) ? json_count(clause) : clause != NULL;
    return has_type(clause, JSON_ARRAY) ? json_children(t, clause, first) : STATUS_OK;
}

static const json *values_of(const json *match) {
    const json *values = json_get(match, "value");
    values = values ? values : json_get(match, "any");
    return values ? values : json_get(match, "except");
}

/* These two name the indexes that would serve, or give NULL if this one does. */

static const char *index_lacking_for_match(declared_index index, const json *match,
                                           const json *value) {
    if (json_get(match, "text") || json_get(match, "text_any")) {
        return index.type == PAYLOAD_TEXT ? NULL : "text";
    }
    if (json_get(match, "phrase")) {
        return declared_index_flag(index, "phrase_matching", false) ? NULL
                                                                    : "text (phrase_matching)";
    }
    if (json_get(match, "prefix") || json_get(match, "substring")) {
        return declared_index_flag(index, "prefix", false) ? NULL : "keyword (prefix)";
    }
    if (has_type(value, JSON_BOOLEAN)) {
        return index.type == PAYLOAD_BOOL ? NULL : "bool";
    }
    if (has_type(value, JSON_NUMBER)) {
        bool serves = index.type == PAYLOAD_INTEGER && declared_index_flag(index, "lookup", true);
        return serves ? NULL : "integer";
    }
    uuid_key unused;
    if (!has_type(value, JSON_STRING) || uuid_key_of(json_text(value), &unused)) {
        return index.type == PAYLOAD_KEYWORD || index.type == PAYLOAD_UUID ? NULL : "keyword, uuid";
    }
    return index.type == PAYLOAD_KEYWORD ? NULL : "keyword";
}

static const char *index_lacking(declared_index index, const json *condition, const json *value) {
    static const char *const bounds[] = {"gt", "gte", "lt", "lte"};
    const json *range = json_get(condition, "range");
    if (json_get(condition, "match")) {
        return index_lacking_for_match(index, json_get(condition, "match"), value);
    }
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (has_type(json_get(range, bounds[i]), JSON_STRING)) {
            return index.type == PAYLOAD_DATETIME ? NULL : "datetime";
        }
    }
    if (range) {
        bool serves = index.type == PAYLOAD_INTEGER && declared_index_flag(index, "range", true);
        return serves || index.type == PAYLOAD_FLOAT ? NULL : "float, integer";
    }
    if (json_get(condition, "geo_bounding_box") || json_get(condition, "geo_radius") ||
        json_get(condition, "geo_polygon")) {
        return index.type == PAYLOAD_GEO ? NULL : "geo";
    }
    return index.type == PAYLOAD_UNDECLARED ? PAYLOAD_TYPE_NAMES : NULL;
}

static status check_size(task *t, const filter_rules *rules, size_t values) {
    if (values > rules->most_values) {
        return fail(t, STATUS_INVALID,
                    "Condition size limit reached (%zu > %zu): see condition_max_size", values,
                    rules->most_values);
    }
    return STATUS_OK;
}

static status check_field(task *t, const filter_rules *rules, const json *condition,
                          const char *prefix) {
    const json *value = NULL;
    size_t count = 0;
    TRY(first_of(t, values_of(json_get(condition, "match")), &value, &count));
    TRY(check_size(t, rules, count));
    if (!rules->needs_indexes) {
        return STATUS_OK;
    }
    const char *key = task_format(t, "%s%s", prefix, json_text(json_get(condition, "key")).data);
    if (!key) {
        return STATUS_NO_MEMORY;
    }
    const char *types =
        index_lacking(declared_index_at(rules->snapshot, span_of(key)), condition, value);
    return types
               ? fail(t, STATUS_INVALID,
                      "Index required but not found for \"%s\" of one of the following types: [%s]",
                      excerpt_of(span_of(key)).text, types)
               : STATUS_OK;
}

static status walk_filter(task *t, filter_walk *walk, const json *filter, const char *prefix);

static status walk_nested(task *t, filter_walk *walk, const json *nested, const char *prefix) {
    span key = json_text(json_get(nested, "key"));
    bool has_brackets = key.size > 2 && strcmp(key.data + key.size - 2, "[]") == 0;
    prefix = task_format(t, "%s%s%s.", prefix, key.data, has_brackets ? "" : "[]");
    return prefix ? walk_filter(t, walk, json_get(nested, "filter"), prefix) : STATUS_NO_MEMORY;
}

static status walk_condition(task *t, filter_walk *walk, const json *node, const char *prefix) {
    const json *presence = json_get(node, json_get(node, "is_null") ? "is_null" : "is_empty");
    const json *field = has_type(presence, JSON_OBJECT) ? presence : node;
    const json *ids = json_get(node, "has_id");
    if (has_type(json_get(json_get(node, "nested"), "key"), JSON_STRING)) {
        return walk_nested(t, walk, json_get(node, "nested"), prefix);
    }
    if (has_type(json_get(field, "key"), JSON_STRING)) {
        walk->conditions++;
        return check_field(t, walk->rules, field, prefix);
    }
    if (ids || json_get(node, "has_vector") || json_get(node, "slice")) {
        walk->conditions++;
        return check_size(t, walk->rules, has_type(ids, JSON_ARRAY) ? json_count(ids) : 0);
    }
    return walk_filter(t, walk, node, prefix);
}

static status walk_filter(task *t, filter_walk *walk, const json *filter, const char *prefix) {
    const json *clauses[] = {json_get(filter, "must"), json_get(filter, "should"),
                             json_get(filter, "must_not"),
                             json_get(json_get(filter, "min_should"), "conditions")};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        const json *node = NULL;
        size_t count = 0;
        TRY(first_of(t, clauses[i], &node, &count));
        for (; count > 0; count--, node = json_next(node)) {
            TRY(task_check(t));
            TRY(walk_condition(t, walk, node, prefix));
        }
    }
    return STATUS_OK;
}

status check_filter_rules(task *t, const filter_rules *rules, const json *filter) {
    filter_walk walk = {.rules = rules};
    TRY(walk_filter(t, &walk, filter, ""));
    if (walk.conditions > rules->most_conditions) {
        return fail(t, STATUS_INVALID,
                    "Filter condition limit reached (%zu > %zu): see filter_max_conditions",
                    walk.conditions, rules->most_conditions);
    }
    return STATUS_OK;
}

status check_tenant_is_named(task *t, const snapshot *s, const json *filter) {
    const json *node = NULL;
    size_t count = 0;
    TRY(first_of(t, json_get(filter, "must"), &node, &count));
    for (; count > 0; count--, node = json_next(node)) {
        const json *key = json_get(node, "key");
        const json *match = json_get(node, "match");
        if (has_type(key, JSON_STRING) && (json_get(match, "value") || json_get(match, "any")) &&
            declared_index_flag(declared_index_at(s, json_text(key)), "is_tenant", false)) {
            return STATUS_OK;
        }
    }
    scanner keys = scan_inside(scan_document(snapshot_payload_schema(s)));
    for (span name, schema; scan_member(&keys, &name, &schema);) {
        if (declared_index_flag(declared_index_of_schema(schema), "is_tenant", false)) {
            return fail(
                t, STATUS_INVALID,
                "require_tenant_filter: the filter's `must` has to match a tenant key, such "
                "as %s",
                excerpt_of(name).text);
        }
    }
    return STATUS_OK;
}
