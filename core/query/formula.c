/* Scores points by an expression. As in Qdrant, a factor or a numerator of zero spares the rest of
 * its operation, so a condition can guard a key that only some points have. */
#include "core/base/bitmap.h"
#include "core/payload/datetime.h"
#include "core/payload/scan.h"
#include "core/query/candidates.h"
#include "core/query/expression.h"
#include "core/query/key_values.h"

enum { STEPS_BETWEEN_CHECKS = 1024, MOST_BYTES_QUOTED = 60 };

typedef struct {
    const snapshot *snapshot;
    const ranking *inputs;
    size_t input_count;
    candidates all;
    /* Worked out for all the candidates when the first needs them. */
    float **scores;     /* in each input; NaN for a point that it lacks */
    uint64_t **passing; /* each condition */
    buffer *values, *text;
    size_t place, steps;
} evaluation;

static status evaluate(task *t, evaluation *e, const expression *x, double *out);

static status score_in_input(task *t, evaluation *e, const expression *x, double *out) {
    *out = x->value;
    if (x->index >= e->input_count) {
        return STATUS_OK;
    }
    if (!e->scores[x->index]) {
        float *scores = NULL;
        point_list list = e->inputs[x->index].list;
        TRY(TASK_RESERVE(t, scores, e->all.count));
        for (size_t place = 0; place < e->all.count; place++) {
            scores[place] = NAN;
        }
        for (size_t i = 0; i < list.count; i++) {
            scores[candidates_place(&e->all, list.points[i].slot)] = list.points[i].score;
        }
        e->scores[x->index] = scores;
    }
    float score = e->scores[x->index][e->place];
    *out = isnan(score) ? x->value : score;
    return STATUS_OK;
}

static status test_condition(task *t, evaluation *e, const expression *x, double *out) {
    if (!e->passing[x->index]) {
        uint32_t *kept = NULL;
        size_t count = e->all.count;
        TRY(TASK_NEW(t, e->passing[x->index], bitmap_words(count)));
        task_mark mark = task_take_mark(t);
        TRY(TASK_RESERVE(t, kept, count));
        memcpy(kept, e->all.slots, count * sizeof *kept);
        TRY(filter_keep(t, e->snapshot, x->condition, kept, &count));
        for (size_t i = 0; i < count; i++) {
            bitmap_set(e->passing[x->index], candidates_place(&e->all, kept[i]));
        }
        task_rewind(t, mark);
    }
    *out = bitmap_get(e->passing[x->index], e->place);
    return STATUS_OK;
}

static bool read_number(span value, double *out) {
    if (scan_is_number(value)) {
        *out = (double)cell_number(cell_of_value(value));
    }
    return scan_is_number(value);
}

static bool read_seconds(span value, buffer *room, double *out) {
    int64_t microseconds = 0;
    bool is_read = scan_is_string(value) && datetime_parse(scan_text(value, room), &microseconds);
    *out = (double)microseconds / 1e6;
    return is_read;
}

static bool read_distance(span value, place origin, double *out) {
    place to = {0};
    bool is_read = read_number(scan_find(value, span_of("lat")), &to.latitude) &&
                   read_number(scan_find(value, span_of("lon")), &to.longitude);
    *out = place_distance(origin, to);
    return is_read;
}

static status read_value(task *t, evaluation *e, const expression *x, span value, double *out) {
    const char *expected = NULL;
    if (x->kind == EXPRESSION_NUMBER) {
        expected = read_number(value, out) ? NULL : "a number";
    } else if (x->kind == EXPRESSION_DATETIME) {
        expected = read_seconds(value, e->text, out) ? NULL : "a datetime";
    } else {
        expected = read_distance(value, x->origin, out) ? NULL : "a geo point";
    }
    TRY(buffer_status(t, e->text));
    if (expected) {
        return fail(t, STATUS_INVALID, "`%s`: expected %s, got %.*s", x->key, expected,
                    (int)min_size(value.size, MOST_BYTES_QUOTED), value.data);
    }
    return STATUS_OK;
}

static status read_key(task *t, evaluation *e, const expression *x, double *out) {
    span payload = snapshot_point(e->snapshot, e->all.slots[e->place]).payload;
    const span *values = NULL;
    size_t count = 0;
    TRY(key_values_of(t, payload, x->key, e->values, &values, &count));
    if (count == 0 || (count == 1 && scan_is_null(values[0]))) {
        if (x->fallback.size == 0) {
            return fail(t, STATUS_INVALID, "`%s` has no value in the payload or in `defaults`",
                        x->key);
        }
        TRY(key_values_of(t, x->fallback, "", e->values, &values, &count));
    }
    if (count == 0 || (count > 1 && x->kind != EXPRESSION_DISTANCE)) {
        return fail(t, STATUS_INVALID, "`%s`: expected one value, got %zu", x->key, count);
    }
    *out = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double value = 0;
        TRY(read_value(t, e, x, values[i], &value));
        *out = fmin(*out, value);
    }
    return STATUS_OK;
}

static status fold(task *t, evaluation *e, const expression *x, double *out) {
    *out = x->kind == EXPRESSION_SUM ? 0 : x->kind == EXPRESSION_PRODUCT ? 1 : NAN;
    for (size_t i = 0; i < x->operand_count; i++) {
        double next = 0;
        TRY(evaluate(t, e, &x->operands[i], &next));
        if (x->kind == EXPRESSION_PRODUCT && next == 0) {
            *out = 0;
            break;
        }
        switch (x->kind) {
        case EXPRESSION_SUM: *out += next; break;
        case EXPRESSION_PRODUCT: *out *= next; break;
        case EXPRESSION_MAX: *out = fmax(*out, next); break;
        default: *out = fmin(*out, next); break;
        }
    }
    return STATUS_OK;
}

static status apply_function(task *t, evaluation *e, const expression *x, double *out) {
    double argument = 0;
    TRY(evaluate(t, e, x->operands, &argument));
    *out = x->function(argument);
    return isfinite(*out)
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "%s(%g) is not a finite number", x->name, argument);
}

static double combine(const expression *x, double a, double b) {
    switch (x->kind) {
    case EXPRESSION_QUOTIENT: return b == 0 ? x->value : a / b;
    case EXPRESSION_POWER: return pow(a, b);
    case EXPRESSION_LINEAR_DECAY: return fmax(0, 1 - (1 - x->value) * fabs(a - b) / x->scale);
    case EXPRESSION_EXPONENTIAL_DECAY: return pow(x->value, fabs(a - b) / x->scale);
    default: return pow(x->value, pow((a - b) / x->scale, 2));
    }
}

static status apply_to_pair(task *t, evaluation *e, const expression *x, double *out) {
    double a = 0;
    double b = 0;
    *out = 0;
    TRY(evaluate(t, e, &x->operands[0], &a));
    if (x->kind == EXPRESSION_QUOTIENT && a == 0) {
        return STATUS_OK;
    }
    TRY(evaluate(t, e, &x->operands[1], &b));
    *out = combine(x, a, b);
    return isfinite(*out)
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "%s(%g, %g) is not a finite number", x->name, a, b);
}

static status evaluate(task *t, evaluation *e, const expression *x, double *out) {
    TRY(++e->steps % STEPS_BETWEEN_CHECKS == 0 ? task_check(t) : STATUS_OK);
    switch (x->kind) {
    case EXPRESSION_CONSTANT: *out = x->value; return STATUS_OK;
    case EXPRESSION_SCORE: return score_in_input(t, e, x, out);
    case EXPRESSION_CONDITION: return test_condition(t, e, x, out);
    case EXPRESSION_NUMBER:
    case EXPRESSION_DATETIME:
    case EXPRESSION_DISTANCE: return read_key(t, e, x, out);
    case EXPRESSION_SUM:
    case EXPRESSION_PRODUCT:
    case EXPRESSION_MAX:
    case EXPRESSION_MIN: return fold(t, e, x, out);
    case EXPRESSION_FUNCTION: return apply_function(t, e, x, out);
    default: return apply_to_pair(t, e, x, out);
    }
}

static status score_candidate(task *t, evaluation *e, const expression *root) {
    double *score = &e->all.scores[e->place];
    status outcome = evaluate(t, e, root, score);
    if (outcome == STATUS_OK && !(fabs(*score) <= FLT_MAX)) {
        outcome = fail(t, STATUS_INVALID, "%g is not a finite number as a 32-bit score", *score);
    }
    if (outcome == STATUS_INVALID) {
        char id[POINT_ID_TEXT_BYTES];
        point_id_format(snapshot_point_id(e->snapshot, e->all.slots[e->place]), id);
        return fail_within(t, outcome, "formula, at point %s", id);
    }
    return outcome;
}

status run_formula(task *t, query_context *run, const query_node *node, const ranking *inputs,
                   ranking *out) {
    evaluation e = {run->snapshot, inputs, .input_count = node->input_count};
    TRY(candidates_collect(t, run, inputs, node->input_count, &e.all));
    TRY(TASK_NEW(t, e.scores, node->input_count));
    TRY(TASK_NEW(t, e.passing, node->formula.condition_count));
    TRY(buffer_create(t, &e.values));
    TRY(buffer_create(t, &e.text));
    for (; e.place < e.all.count; e.place++) {
        TRY(score_candidate(t, &e, node->formula.root));
    }
    return candidates_best(t, &e.all, node->limit, out);
}
