/* The conditions on one payload field. */
#include <math.h>

#include "core/filter/condition.h"
#include "core/payload/datetime.h"
#include "core/payload/path.h"

static status add_test(task *t, condition *parent, condition_kind kind, reading how,
                       condition **out) {
    TRY(condition_add(t, parent, kind, out));
    (*out)->key.reading = how;
    return STATUS_OK;
}

static status add_between(task *t, condition *parent, reading how, key_run **runs) {
    condition *c = NULL;
    TRY(add_test(t, parent, CONDITION_BETWEEN, how, &c));
    TRY(TASK_NEW(t, *runs, CELL_TYPES));
    c->runs = *runs;
    return STATUS_OK;
}

static status parse_operand(task *t, const json *node, const char *what, operand *out) {
    if (json_type_of(node) == JSON_STRING) {
        *out = (operand){.cell.type = CELL_TEXT, .text = json_text(node)};
        return STATUS_OK;
    }
    out->cell = cell_of_value(json_source(node));
    if (out->cell.type != CELL_BOOLEAN && !cell_is_integer(out->cell)) {
        return json_refuse(t, node, what, "a string, an integer or a boolean");
    }
    return STATUS_OK;
}

static status parse_value(task *t, const json *node, const char *what, condition *c) {
    operand *wanted = NULL;
    TRY(TASK_NEW(t, wanted, 1));
    c->operands = wanted;
    c->count = 1;
    return parse_operand(t, node, what, wanted);
}

static status parse_values(task *t, const json *list, const char *what, condition *c) {
    operand *operands = NULL;
    const json *first = NULL;
    TRY(json_expect(t, list, what, JSON_ARRAY));
    TRY(TASK_NEW(t, operands, json_count(list)));
    TRY(json_children(t, list, &first));
    JSON_EACH (item, first) {
        TRY(parse_operand(t, item, what, &operands[c->count++]));
    }
    c->operands = operands;
    return STATUS_OK;
}

static status parse_text(task *t, const json *text, const char *what, condition *c) {
    TRY(json_expect(t, text, what, JSON_STRING));
    c->text = json_text(text);
    return STATUS_OK;
}

#define MATCHES "value any except prefix substring text text_any phrase"

static status parse_match(task *t, const json *node, condition *field) {
    static const struct {
        const char *what;
        condition_kind kind;
        reading reading;
        status (*parse)(task *t, const json *node, const char *what, condition *c);
    } matches[] = {{"match.value", CONDITION_AMONG, READ_VALUES, parse_value},
                   {"match.any", CONDITION_AMONG, READ_VALUES, parse_values},
                   {"match.except", CONDITION_EXCEPT, READ_VALUES, parse_values},
                   {"match.prefix", CONDITION_PREFIX, READ_VALUES, parse_text},
                   {"match.substring", CONDITION_SUBSTRING, READ_VALUES, parse_text},
                   {"match.text", CONDITION_ALL_WORDS, READ_WORDS, parse_text},
                   {"match.text_any", CONDITION_ANY_WORD, READ_WORDS, parse_text},
                   {"match.phrase", CONDITION_PHRASE, READ_WORDS, parse_text}};
    TRY(json_only_keys(t, node, "match", MATCHES));
    size_t given = 0;
    for (size_t i = 0; i < COUNT_OF(matches); i++) {
        const json *wanted = json_get(node, matches[i].what + strlen("match."));
        if (wanted) {
            condition *c = NULL;
            given++;
            TRY(add_test(t, field, matches[i].kind, matches[i].reading, &c));
            TRY(matches[i].parse(t, wanted, matches[i].what, c));
        }
    }
    return given == 1 ? STATUS_OK : json_refuse(t, node, "match", "one of " MATCHES);
}

static status parse_bound(task *t, const json *node, const char *what, reading how,
                          long double *out) {
    if (how != READ_DATETIMES) {
        double finite = 0;
        TRY(json_as_double(t, node, what, &finite));
        *out = cell_number(cell_of_value(json_source(node)));
        return STATUS_OK;
    }
    int64_t microseconds = 0;
    if (json_type_of(node) != JSON_STRING || !datetime_parse(json_text(node), &microseconds)) {
        return json_refuse(t, node, what,
                           "all bounds to be numbers, or all date-times like 2024-05-31T10:00:00Z");
    }
    *out = microseconds;
    return STATUS_OK;
}

/* The strict bound of each side comes last, so that it wins a draw. */
static const char *const BOUND_NAMES[] = {"gte", "gt", "lte", "lt"};

static status parse_bounds(task *t, const json *node, reading how, condition *field) {
    TRY(json_only_keys(t, node, how == READ_COUNTS ? "values_count" : "range", "gt gte lt lte"));
    bound low = {-INFINITY, false};
    bound high = {INFINITY, false};
    for (size_t i = 0; i < COUNT_OF(BOUND_NAMES); i++) {
        const json *member = json_get(node, BOUND_NAMES[i]);
        if (!member) {
            continue;
        }
        bound given = {.is_strict = i % 2};
        TRY(parse_bound(t, member, BOUND_NAMES[i], how, &given.value));
        if (i < 2 && given.value >= low.value) {
            low = given;
        } else if (i >= 2 && given.value <= high.value) {
            high = given;
        }
    }
    key_run *runs = NULL;
    TRY(add_between(t, field, how, &runs));
    runs_between(low, high, runs);
    return STATUS_OK;
}

static status parse_range(task *t, const json *node, condition *field) {
    reading how = READ_VALUES;
    for (size_t i = 0; i < COUNT_OF(BOUND_NAMES); i++) {
        const json *member = json_get(node, BOUND_NAMES[i]);
        how = member && json_type_of(member) == JSON_STRING ? READ_DATETIMES : how;
    }
    return parse_bounds(t, node, how, field);
}

static status parse_count(task *t, const json *node, condition *field) {
    return parse_bounds(t, node, READ_COUNTS, field);
}

static status add_region(task *t, const json *node, condition *field,
                         status (*parse)(task *, const json *, const region **)) {
    condition *c = NULL;
    TRY(add_test(t, field, CONDITION_IN_REGION, READ_PLACES, &c));
    return parse(t, node, &c->region);
}

static status parse_box(task *t, const json *node, condition *field) {
    return add_region(t, node, field, region_parse_box);
}

static status parse_circle(task *t, const json *node, condition *field) {
    return add_region(t, node, field, region_parse_circle);
}

static status parse_polygon(task *t, const json *node, condition *field) {
    return add_region(t, node, field, region_parse_polygon);
}

/* A field is null if some value is, and empty unless some value has a count above zero. */
static status add_presence(task *t, const char *test, bool expected, condition *field) {
    bool is_null = strcmp(test, "is_null") == 0;
    if (expected != is_null) {
        TRY(condition_add(t, field, CONDITION_NONE, &field));
    }
    key_run *runs = NULL;
    TRY(add_between(t, field, is_null ? READ_VALUES : READ_COUNTS, &runs));
    if (is_null) {
        runs[CELL_NULL] = (key_run){0, 1};
    } else {
        runs[CELL_NATURAL] = (key_run){1, INT64_MAX};
    }
    return STATUS_OK;
}

static status parse_presence_flag(task *t, const json *flag, condition *field) {
    bool expected = false;
    TRY(json_as_bool(t, flag, json_key(flag).data, &expected));
    return add_presence(t, json_key(flag).data, expected, field);
}

status parse_key(task *t, const json *node, const column_key *within, column_key *out) {
    const json *key = json_get(node, "key");
    TRY(json_expect(t, key, "key", JSON_STRING));
    *out = (column_key){.within = within, .path = json_text(key)};
    return path_check(t, out->path);
}

status parse_presence(task *t, const json *node, const char *test, const column_key *within,
                      condition *parent) {
    TRY(json_only_keys(t, node, test, "key"));
    condition *field = NULL;
    TRY(condition_add(t, parent, CONDITION_ALL, &field));
    TRY(parse_key(t, node, within, &field->key));
    return add_presence(t, test, true, field);
}

#define FIELD_TESTS                                                                                \
    "match range values_count geo_bounding_box geo_radius geo_polygon is_empty is_null"

status parse_field_condition(task *t, const json *node, const column_key *within,
                             condition *parent) {
    static const struct {
        const char *name;
        status (*parse)(task *t, const json *node, condition *field);
    } tests[] = {{"match", parse_match},
                 {"range", parse_range},
                 {"values_count", parse_count},
                 {"geo_bounding_box", parse_box},
                 {"geo_radius", parse_circle},
                 {"geo_polygon", parse_polygon},
                 {"is_empty", parse_presence_flag},
                 {"is_null", parse_presence_flag}};
    TRY(json_only_keys(t, node, "a condition", "key " FIELD_TESTS));
    condition *field = NULL;
    TRY(condition_add(t, parent, CONDITION_ALL, &field));
    TRY(parse_key(t, node, within, &field->key));
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const json *test = json_get(node, tests[i].name);
        if (test) {
            TRY(tests[i].parse(t, test, field));
        }
    }
    if (!field->first_child) {
        return json_refuse(t, node, "a condition", "a key and one of: " FIELD_TESTS);
    }
    return STATUS_OK;
}
