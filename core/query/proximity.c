#include "core/query/proximity.h"

#include "core/query/draws.h"
#include "core/segment/shards.h"
#include "core/vectors/leaf/weighting.h"

/* No sum over the most trees can overflow a float. */
static const float MOST_WEIGHT = 1e30F;

static status read_weights(task *t, const json *node, proximity *p) {
    matrix row;
    TRY(json_as_row(t, node, "tree_weights", NUMBERS_FLOAT, &row));
    if (row.columns == 0) {
        return json_refuse(t, node, "tree_weights", "a weight for each tree");
    }
    p->tree_weights = row.data;
    p->weight_count = row.columns;
    for (size_t i = 0; i < p->weight_count; i++) {
        if (p->tree_weights[i] < 0 || p->tree_weights[i] > MOST_WEIGHT) {
            return fail(t, STATUS_INVALID,
                        "tree_weights[%zu]: expected a number from 0 to %g, got %g", i, MOST_WEIGHT,
                        p->tree_weights[i]);
        }
    }
    return STATUS_OK;
}

static status read_options(task *t, const json *object, proximity *p) {
    const json *weights = json_get(object, "tree_weights");
    TRY(json_option_choice(t, object, "proximity", "count leaf_size gap", &p->kind));
    TRY(json_option_string(t, object, "in_bag", &p->in_bag));
    return weights ? read_weights(t, weights, p) : STATUS_OK;
}

status proximity_parse(task *t, const json *options, const json *params, const proximity **out) {
    proximity read = {0};
    TRY(params ? read_options(t, params, &read) : STATUS_OK);
    TRY(read_options(t, options, &read));
    if (read.kind == PROXIMITY_GAP && !read.in_bag) {
        return fail(t, STATUS_INVALID,
                    "in_bag is required for the proximity gap: the name of a vector that holds how "
                    "often each tree drew the point");
    }
    if (read.kind != PROXIMITY_GAP && read.in_bag) {
        return fail(t, STATUS_INVALID, "in_bag is only for the proximity gap");
    }
    proximity *made = NULL;
    if (read.kind != PROXIMITY_COUNT || read.tree_weights) {
        TRY(TASK_RESERVE(t, made, 1));
        *made = read;
    }
    *out = made;
    return STATUS_OK;
}

bool proximity_equals(const proximity *a, const proximity *b) {
    if (a == b || !a || !b) {
        return a == b;
    }
    return a->kind == b->kind && (!a->in_bag || strcmp(a->in_bag, b->in_bag) == 0) &&
           span_equals((span){(const char *)a->tree_weights, a->weight_count * sizeof(float)},
                       (span){(const char *)b->tree_weights, b->weight_count * sizeof(float)});
}

status proximity_check(task *t, const vector_spec *spec, const proximity *p) {
    if (!p) {
        return STATUS_OK;
    }
    if (spec->distance != DISTANCE_LEAF) {
        return fail(t, STATUS_INVALID, "%s is only for the distance Leaf, and this vector's is %s",
                    p->kind == PROXIMITY_COUNT ? "tree_weights" : "proximity",
                    distance_name(spec->distance));
    }
    if (p->tree_weights && p->weight_count != spec->size) {
        return fail(t, STATUS_INVALID, "tree_weights: expected %zu, one for each tree, got %zu",
                    spec->size, p->weight_count);
    }
    return STATUS_OK;
}

status proximity_view(task *t, const vector_field *field, const proximity *p,
                      const vector_view **out) {
    *out = field->view;
    TRY(proximity_check(t, &field->spec, p));
    if (field->shards) {
        return field->shards->open_view(t, field, p, out);
    }
    if (!p) {
        return STATUS_OK;
    }
    leaf_weighting weighting = {p->tree_weights, .is_share = p->kind != PROXIMITY_COUNT,
                                .totals = p->totals};
    TRY(snapshot_live_rows(t, field->snapshot, field, &weighting.live));
    status found = p->in_bag ? draws_find(t, field, p->in_bag, &weighting.draws) : STATUS_OK;
    if (found != STATUS_OK) {
        return fail_within(t, found, "in_bag");
    }
    return leaf_weighted_view(t, field->view, weighting, out);
}
