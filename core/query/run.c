/* Runs the sources of all the trees first, and then each tree's stages from its leaves up. */
#include "core/base/limit.h"
#include "core/query/operators.h"

static const struct {
    source_function *source;
    stage_function *stage;
} operators[QUERY_KINDS] = {
    [QUERY_NEAREST] = {.source = run_nearest},    [QUERY_IDS] = {.source = run_ids},
    [QUERY_ID_ORDER] = {.source = run_id_order},  [QUERY_THRESHOLD] = {.stage = run_threshold},
    [QUERY_DIVERSIFY] = {.stage = run_diversify}, [QUERY_PAGE] = {.stage = run_page},
};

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

/* From left to right. With `out` NULL they are only counted. */
static size_t list_sources(const query_node *nodes, size_t count, const query_node **out) {
    size_t found = 0;
    for (const query_node *node = nodes; node < nodes + count; node++) {
        if (operators[node->kind].stage) {
            found += list_sources(node->inputs, node->input_count, out ? out + found : NULL);
            continue;
        }
        if (out) {
            out[found] = node;
        }
        found++;
    }
    return found;
}

static status run_sources(task *t, query_context *run, const query_node *trees, size_t count,
                          point_list **out) {
    size_t total = list_sources(trees, count, NULL);
    const query_node **sources = NULL;
    TRY(TASK_RESERVE(t, sources, total));
    TRY(TASK_RESERVE(t, *out, total));
    total = list_sources(trees, count, sources);
    for (size_t first = 0, end = 0; first < total; first = end) {
        query_kind kind = sources[first]->kind;
        while (end < total && sources[end]->kind == kind) {
            end++;
        }
        TRY(operators[kind].source(t, run, sources + first, end - first, *out + first));
    }
    return STATUS_OK;
}

/* Takes the sources' lists off *found, in the order of list_sources(). */
static status run_stages(task *t, query_context *run, const query_node *nodes, size_t count,
                         point_list **found, point_list **out) {
    TRY(TASK_RESERVE(t, *out, count));
    for (size_t i = 0; i < count; i++) {
        stage_function *stage = operators[nodes[i].kind].stage;
        if (!stage) {
            (*out)[i] = *(*found)++;
            continue;
        }
        point_list *inputs = NULL;
        TRY(run_stages(t, run, nodes[i].inputs, nodes[i].input_count, found, &inputs));
        TRY(stage(t, run, &nodes[i], inputs, &(*out)[i]));
    }
    return STATUS_OK;
}

status query_run(task *t, const snapshot *s, const query_node *trees, size_t count,
                 point_list **out) {
    query_context run = {.snapshot = s};
    point_list *found = NULL;
    TRY(run_sources(t, &run, trees, count, &found));
    return run_stages(t, &run, trees, count, &found, out);
}
