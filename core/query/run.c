/* Runs the nearest sources at the leaves of all the trees first, and then each tree from its leaves
 * up. */
#include "core/base/bitmap.h"
#include "core/base/buffer.h"
#include "core/base/limit.h"
#include "core/query/operators.h"

typedef enum { ROLE_SOURCE, ROLE_MERGE, ROLE_CUT } operator_role;

static const struct {
    query_operator *run;
    operator_role role;
} operators[QUERY_KINDS] = {
    [QUERY_NEAREST] = {run_nearest, ROLE_SOURCE},
    [QUERY_EXAMPLES] = {run_examples, ROLE_SOURCE},
    [QUERY_TEXT] = {run_text, ROLE_SOURCE},
    [QUERY_IDS] = {run_ids, ROLE_SOURCE},
    [QUERY_ID_ORDER] = {run_id_order, ROLE_SOURCE},
    [QUERY_VALUE_ORDER] = {run_value_order, ROLE_SOURCE},
    [QUERY_SAMPLE] = {run_sample, ROLE_SOURCE},
    [QUERY_FUSION] = {run_fusion, ROLE_MERGE},
    [QUERY_FORMULA] = {run_formula, ROLE_MERGE},
    [QUERY_THRESHOLD] = {run_threshold, ROLE_CUT},
    [QUERY_DIVERSIFY] = {run_diversify, ROLE_CUT},
    [QUERY_SKIP] = {run_skip, ROLE_CUT},
};

typedef struct {
    query_context context;
    ranking *searched; /* of the leaves that ran first, from left to right */
    buffer *spare;
} runner;

status query_add_stage(task *t, query_node *tree, query_node stage) {
    query_node *input = NULL;
    TRY(TASK_RESERVE(t, input, 1));
    *input = *tree;
    *tree = stage;
    tree->inputs = input;
    tree->input_count = 1;
    return STATUS_OK;
}

status query_hold(task *t, query_context *run, size_t points) {
    run->held_points += points;
    return limit_check(t, LIMIT_RESULTS, run->held_points);
}

static bool runs_first(const query_node *node) {
    return node->kind == QUERY_NEAREST && node->input_count == 0;
}

/* From left to right. With `out` NULL they are only counted. */
static size_t list_searches(const query_node *nodes, size_t count, const query_node **out) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (runs_first(&nodes[i]) && out) {
            out[found] = &nodes[i];
        }
        found += runs_first(&nodes[i]);
        found += list_searches(nodes[i].inputs, nodes[i].input_count, out ? out + found : NULL);
    }
    return found;
}

/* Vector by vector, since the searches of a batch of hybrid queries take turns. */
static status run_searches(task *t, runner *r, const query_node *trees, size_t count) {
    size_t total = list_searches(trees, count, NULL);
    const query_node **all = NULL;
    const query_node **nodes = NULL;
    ranking **places = NULL;
    TRY(TASK_RESERVE(t, r->searched, total));
    TRY(TASK_RESERVE(t, all, total));
    TRY(TASK_RESERVE(t, nodes, total));
    TRY(TASK_RESERVE(t, places, total));
    total = list_searches(trees, count, all);
    for (size_t field = 0, done = 0; done < total; field++) {
        size_t found = 0;
        for (size_t i = 0; i < total; i++) {
            if (all[i]->nearest.field == field) {
                nodes[found] = all[i];
                places[found++] = &r->searched[i];
            }
        }
        TRY(found > 0 ? run_nearest_together(t, &r->context, nodes, found, places) : STATUS_OK);
        done += found;
    }
    return STATUS_OK;
}

static status slots_of_inputs(task *t, const snapshot *s, const ranking *inputs, size_t count,
                              const uint64_t **out) {
    uint64_t *slots = NULL;
    TRY(TASK_NEW(t, slots, bitmap_words(snapshot_slot_count(s))));
    for (size_t input = 0; input < count; input++) {
        for (size_t i = 0; i < inputs[input].list.count; i++) {
            bitmap_set(slots, inputs[input].list.points[i].slot);
        }
    }
    *out = slots;
    return STATUS_OK;
}

/* Frees all that came after the mark but the list. Scratch grows with the collection, so a batch
 * could not afford to keep it. Beside a long list it is not worth the copy. */
static status free_scratch(task *t, runner *r, task_mark mark, ranking *kept) {
    size_t count = kept->list.count;
    if (count > snapshot_slot_count(r->context.snapshot) / 8 + 1024) {
        return STATUS_OK;
    }
    size_t point_bytes = count * sizeof *kept->list.points;
    size_t value_bytes = kept->order_values ? count * sizeof *kept->order_values : 0;
    r->spare->size = 0;
    buffer_append(r->spare, kept->order_values, value_bytes);
    buffer_append(r->spare, kept->list.points, point_bytes);
    TRY(buffer_status(t, r->spare));
    task_rewind(t, mark);
    char *room = NULL;
    TRY(TASK_RESERVE(t, room, value_bytes + point_bytes));
    if (count > 0) {
        memcpy(room, r->spare->data, value_bytes + point_bytes);
    }
    kept->order_values = kept->order_values ? (long double *)room : NULL;
    kept->list.points = (scored_point *)(room + value_bytes);
    return STATUS_OK;
}

static status make_list(task *t, runner *r, const query_node *node, const ranking *inputs,
                        ranking *out) {
    task_mark mark = task_take_mark(t);
    query_context own = r->context;
    if (operators[node->kind].role == ROLE_SOURCE && node->input_count > 0) {
        TRY(slots_of_inputs(t, own.snapshot, inputs, node->input_count, &own.allowed));
    }
    *out = (ranking){0};
    TRY(operators[node->kind].run(t, &own, node, inputs, out));
    r->context.held_points = own.held_points;
    out->inputs = inputs;
    out->input_count = node->input_count;
    return free_scratch(t, r, mark, out);
}

static status run_nodes(task *t, runner *r, const query_node *nodes, size_t count, ranking **out) {
    TRY(TASK_RESERVE(t, *out, count));
    for (size_t i = 0; i < count; i++) {
        const query_node *node = &nodes[i];
        if (runs_first(node)) {
            (*out)[i] = *r->searched++;
            continue;
        }
        ranking *inputs = NULL;
        TRY(run_nodes(t, r, node->inputs, node->input_count, &inputs));
        TRY(task_check(t));
        TRY(operators[node->kind].role == ROLE_CUT
                ? operators[node->kind].run(t, &r->context, node, inputs, &(*out)[i])
                : make_list(t, r, node, inputs, &(*out)[i]));
    }
    return STATUS_OK;
}

status query_rank(task *t, const snapshot *s, const query_node *trees, size_t count,
                  const uint64_t *allowed, ranking **out) {
    runner r = {.context = {.snapshot = s, .allowed = allowed}};
    TRY(buffer_create(t, &r.spare));
    TRY(run_searches(t, &r, trees, count));
    return run_nodes(t, &r, trees, count, out);
}

status query_run(task *t, const snapshot *s, const query_node *trees, size_t count,
                 point_list **out) {
    ranking *found = NULL;
    TRY(query_rank(t, s, trees, count, NULL, &found));
    TRY(TASK_RESERVE(t, *out, count));
    for (size_t i = 0; i < count; i++) {
        (*out)[i] = found[i].list;
    }
    return STATUS_OK;
}
