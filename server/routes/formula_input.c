#include "server/routes/formula_input.h"

#include <math.h>
#include <stdlib.h>

#include "core/payload/datetime.h"
#include "core/payload/path.h"
#include "core/query/expression.h"
#include "server/routes/fields.h"

enum { MOST_EXPRESSIONS = 16384, MOST_DEFAULTS = 1024 };

typedef struct {
    const json *defaults;
    size_t expression_count, condition_count;
} formula_reader;

static status read_expression(task *t, formula_reader *f, const json *node, expression *out);

/* `$score` is `$score[0]`, and anything else that begins so is a mistake. *index is SIZE_MAX for a
 * payload key. */
static status parse_variable(task *t, span name, size_t *index) {
    static const char prefix[] = "$score";
    *index = SIZE_MAX;
    if (strncmp(name.data, prefix, strlen(prefix)) != 0) {
        return path_check(t, name);
    }
    const char *rest = name.data + strlen(prefix);
    size_t digits = rest[0] == '[' ? strspn(rest + 1, "0123456789") : 0;
    if (rest[0] != '\0' && (digits == 0 || digits > 18 || strcmp(rest + 1 + digits, "]") != 0)) {
        return fail(t, STATUS_INVALID, "expected $score or $score[N], got `%.60s`", name.data);
    }
    *index = digits > 0 ? strtoull(rest + 1, NULL, 10) : 0;
    return STATUS_OK;
}

static status check_defaults(task *t, const json *defaults) {
    const json *first = NULL;
    TRY(json_expect(t, defaults, "defaults", JSON_OBJECT));
    if (json_count(defaults) > MOST_DEFAULTS || json_holds_non_finite(defaults)) {
        return fail(t, STATUS_INVALID, "defaults: expected at most %d values, all finite",
                    MOST_DEFAULTS);
    }
    TRY(json_children(t, defaults, &first));
    JSON_EACH (member, first) {
        size_t index = 0;
        status parsed = parse_variable(t, json_key(member), &index);
        if (parsed == STATUS_OK && index != SIZE_MAX) {
            parsed = json_expect(t, member, json_key(member).data, JSON_NUMBER);
        }
        if (parsed != STATUS_OK) {
            return fail_within(t, parsed, "defaults");
        }
    }
    return STATUS_OK;
}

static status read_key(task *t, formula_reader *f, const json *node, expression *out) {
    TRY(read_path(t, node, out->name, &out->key));
    const json *fallback = json_get(f->defaults, out->key);
    out->fallback = fallback ? json_source(fallback) : (span){0};
    return STATUS_OK;
}

static status read_variable(task *t, formula_reader *f, const json *node, expression *out) {
    const char *name = NULL;
    *out = (expression){EXPRESSION_NUMBER, .name = "a variable"};
    TRY(json_as_string(t, node, out->name, &name));
    TRY(parse_variable(t, span_of(name), &out->index));
    if (out->index == SIZE_MAX) {
        return read_key(t, f, node, out);
    }
    out->kind = EXPRESSION_SCORE;
    const char *in_full = task_format(t, "$score[%zu]", out->index);
    TRY(out->index == 0 ? json_option_double(t, f->defaults, "$score", &out->value) : STATUS_OK);
    return in_full ? json_option_double(t, f->defaults, in_full, &out->value) : STATUS_NO_MEMORY;
}

/* An absent operand is a constant 0. */
static status read_operands(task *t, formula_reader *f, const json *const *nodes, size_t count,
                            expression *out) {
    out->operand_count = count;
    TRY(TASK_NEW(t, out->operands, count));
    for (size_t i = 0; i < count; i++) {
        TRY(nodes[i] ? read_expression(t, f, nodes[i], &out->operands[i]) : STATUS_OK);
    }
    return STATUS_OK;
}

static status read_one(task *t, formula_reader *f, const json *node, expression *out) {
    return read_operands(t, f, &node, 1, out);
}

static status read_many(task *t, formula_reader *f, const json *node, expression *out) {
    const json *item = NULL;
    TRY(read_list(t, node, "the operands", &item, &out->operand_count));
    if (out->operand_count == 0 && (out->kind == EXPRESSION_MAX || out->kind == EXPRESSION_MIN)) {
        return fail(t, STATUS_INVALID, "expected at least one operand");
    }
    TRY(TASK_NEW(t, out->operands, min_size(out->operand_count, MOST_EXPRESSIONS)));
    for (size_t i = 0; i < out->operand_count; i++, item = json_next(item)) {
        TRY(read_expression(t, f, item, &out->operands[i]));
    }
    return STATUS_OK;
}

static status require(task *t, const json *object, const char *key, const json **out) {
    *out = json_get(object, key);
    return *out ? STATUS_OK : json_refuse(t, NULL, key, "an expression");
}

static status read_quotient(task *t, formula_reader *f, const json *node, expression *out) {
    const json *operands[2];
    TRY(json_only_keys(t, node, "the operands", "left right by_zero_default"));
    TRY(require(t, node, "left", &operands[0]));
    TRY(require(t, node, "right", &operands[1]));
    out->value = NAN;
    TRY(json_option_double(t, node, "by_zero_default", &out->value));
    return read_operands(t, f, operands, 2, out);
}

static status read_power(task *t, formula_reader *f, const json *node, expression *out) {
    const json *operands[2];
    TRY(json_only_keys(t, node, "the operands", "base exponent"));
    TRY(require(t, node, "base", &operands[0]));
    TRY(require(t, node, "exponent", &operands[1]));
    return read_operands(t, f, operands, 2, out);
}

static status read_decay(task *t, formula_reader *f, const json *node, expression *out) {
    const json *operands[2] = {NULL, json_get(node, "target")};
    TRY(json_only_keys(t, node, "the operands", "x target scale midpoint"));
    TRY(require(t, node, "x", &operands[0]));
    out->value = 0.5;
    out->scale = 1;
    TRY(json_option_double(t, node, "midpoint", &out->value));
    TRY(json_option_double(t, node, "scale", &out->scale));
    bool is_linear = out->kind == EXPRESSION_LINEAR_DECAY;
    if (is_linear ? out->value < 0 || out->value > 1 : out->value <= 0 || out->value >= 1) {
        return json_refuse(t, json_get(node, "midpoint"), "midpoint",
                           is_linear ? "a number from 0 to 1" : "a number above 0 and below 1");
    }
    if (out->scale <= 0) {
        return json_refuse(t, json_get(node, "scale"), "scale", "a number above 0");
    }
    return read_operands(t, f, operands, 2, out);
}

static status read_distance(task *t, formula_reader *f, const json *node, expression *out) {
    TRY(json_only_keys(t, node, "the operands", "origin to"));
    TRY(place_parse(t, json_get(node, "origin"), "origin", &out->origin));
    out->name = "to";
    return read_key(t, f, json_get(node, "to"), out);
}

static status read_datetime(task *t, formula_reader *f, const json *node, expression *out) {
    (void)f;
    int64_t microseconds = 0;
    if (json_type_of(node) != JSON_STRING || !datetime_parse(json_text(node), &microseconds)) {
        return json_refuse(t, node, "the operand", "a datetime");
    }
    out->value = (double)microseconds / 1e6;
    return STATUS_OK;
}

/* A condition is read as the one clause of a filter. */
static status read_condition(task *t, formula_reader *f, const json *node, expression *out) {
    span source = json_source(node);
    const char *text = task_format(t, "{\"must\":%.*s}", (int)source.size, source.data);
    const json *wrapped = NULL;
    TRY(text ? json_parse(t, span_of(text), &wrapped) : STATUS_NO_MEMORY);
    *out = (expression){EXPRESSION_CONDITION, .index = f->condition_count++};
    status parsed = filter_parse(t, wrapped, &out->condition);
    return parsed == STATUS_OK ? parsed
                               : fail_within(t, parsed, "not an operation, nor a condition");
}

static double negate(double x) {
    return -x;
}

static const struct {
    const char *name;
    expression_kind kind;
    status (*read)(task *t, formula_reader *f, const json *node, expression *out);
    double (*function)(double);
} operations[] = {
    {"sum", EXPRESSION_SUM, read_many, NULL},
    {"mult", EXPRESSION_PRODUCT, read_many, NULL},
    {"max", EXPRESSION_MAX, read_many, NULL},
    {"min", EXPRESSION_MIN, read_many, NULL},
    {"div", EXPRESSION_QUOTIENT, read_quotient, NULL},
    {"pow", EXPRESSION_POWER, read_power, NULL},
    {"neg", EXPRESSION_FUNCTION, read_one, negate},
    {"abs", EXPRESSION_FUNCTION, read_one, fabs},
    {"sqrt", EXPRESSION_FUNCTION, read_one, sqrt},
    {"exp", EXPRESSION_FUNCTION, read_one, exp},
    {"ln", EXPRESSION_FUNCTION, read_one, log},
    {"log10", EXPRESSION_FUNCTION, read_one, log10},
    {"acosh", EXPRESSION_FUNCTION, read_one, acosh},
    {"lin_decay", EXPRESSION_LINEAR_DECAY, read_decay, NULL},
    {"exp_decay", EXPRESSION_EXPONENTIAL_DECAY, read_decay, NULL},
    {"gauss_decay", EXPRESSION_GAUSSIAN_DECAY, read_decay, NULL},
    {"geo_distance", EXPRESSION_DISTANCE, read_distance, NULL},
    {"datetime", EXPRESSION_CONSTANT, read_datetime, NULL},
    {"datetime_key", EXPRESSION_DATETIME, read_key, NULL},
};

static status read_expression(task *t, formula_reader *f, const json *node, expression *out) {
    if (++f->expression_count > MOST_EXPRESSIONS) {
        return fail(t, STATUS_INVALID, "a formula may have at most %d terms", MOST_EXPRESSIONS);
    }
    switch (json_type_of(node)) {
    case JSON_NUMBER: return json_as_double(t, node, "a constant", &out->value);
    case JSON_STRING: return read_variable(t, f, node, out);
    case JSON_OBJECT: break;
    default: return json_refuse(t, node, "an expression", "a number, a variable or an object");
    }
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        const char *name = operations[i].name;
        if (json_get(node, name)) {
            TRY(json_only_keys(t, node, "an expression", name));
            *out = (expression){operations[i].kind, name, .function = operations[i].function};
            status read = operations[i].read(t, f, json_get(node, name), out);
            return read == STATUS_OK ? read : fail_within(t, read, "%s", name);
        }
    }
    return read_condition(t, f, node, out);
}

status read_formula(task *t, const json *query, formula_stage *out) {
    formula_reader f = {.defaults = json_get(query, "defaults")};
    expression *root = NULL;
    TRY(f.defaults ? check_defaults(t, f.defaults) : STATUS_OK);
    TRY(TASK_NEW(t, root, 1));
    status read = read_expression(t, &f, json_get(query, "formula"), root);
    *out = (formula_stage){root, f.condition_count};
    return read == STATUS_OK ? read : fail_within(t, read, "formula");
}
