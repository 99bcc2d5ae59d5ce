/* Leaf sizes cover just the rows that are live in the query's snapshot. */
#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/vectors/leaf/scan.h"
#include "core/vectors/leaf/size_table.h"

status leaf_weighted_view(task *t, const vector_view *plain, leaf_weighting weighting,
                          const vector_view **out) {
    struct {
        leaf_view view;
        leaf_weighting weighting;
    } *made = NULL;
    TRY(TASK_RESERVE(t, made, 1));
    made->view = *(const leaf_view *)plain;
    made->weighting = weighting;
    made->view.weighting = &made->weighting;
    *out = &made->view.base;
    return STATUS_OK;
}

/* Looks up what the segments' tables have, and leaves only the other rows to the planned call. */
static status find_sizes_with_tables(task *t, const leaf_view *view,
                                     leaf_sizes_arguments *arguments, kernel_call *call) {
    size_t rows = view->base.rows;
    size_t cells = call->output_bytes / sizeof(uint64_t);
    uint64_t *left = NULL;
    uint64_t *known = NULL;
    TRY(TASK_NEW(t, left, bitmap_words(rows)));
    TRY(TASK_NEW(t, known, cells));
    if (view->weighting->live.bits) {
        memcpy(left, view->weighting->live.bits, bitmap_words(rows) * sizeof *left);
    } else {
        bitmap_set_run(left, 0, rows);
    }
    TRY(size_tables_add(t, view->mapped, &arguments->scan, left, known));
    row_mask mask = {left, bitmap_count(left, rows), compute_new_id()};
    if (mask.count == 0) {
        memcpy(call->output, known, call->output_bytes);
        return STATUS_OK;
    }
    arguments->mask_block = leaf_plan_mask(&view->base, mask, call);
    call->cpu_seconds *= (double)mask.count / (double)rows;
    status result = compute_run(t, call);
    compute_forget_block(t->runtime->compute, mask.id);
    for (size_t i = 0; result == STATUS_OK && i < cells; i++) {
        ((uint64_t *)call->output)[i] += known[i];
    }
    return result;
}

static status find_sizes(task *t, const leaf_view *view, const leaf_scan *of, uint64_t **sizes) {
    size_t cells = of->query_count * view->base.size;
    TRY(TASK_RESERVE(t, *sizes, cells));
    leaf_sizes_arguments arguments = {
        .scan = {.query_count = of->query_count, .leaves = of->leaves}};
    kernel_call call = {.op = OP_LEAF_SIZES,
                        .leaf_sizes = &arguments,
                        .output = *sizes,
                        .output_bytes = cells * sizeof **sizes};
    TRY(leaf_plan_scan(t, view, 0, view->base.rows, &arguments.scan, &call));
    /* Lists give their sizes as they are, and tables have no draws. */
    if (view->mapped->count > 0 && leaf_prefers_cpu(t) && !arguments.scan.lists &&
        !view->weighting->draws) {
        return find_sizes_with_tables(t, view, &arguments, &call);
    }
    arguments.mask_block = leaf_plan_mask(&view->base, view->weighting->live, &call);
    return compute_run(t, &call);
}

status leaf_count_sizes(task *t, const vector_view *weighted, const uint32_t *leaves,
                        size_t query_count, uint64_t **sizes) {
    if (weighted->rows == 0 || query_count == 0) {
        return TASK_NEW(t, *sizes, query_count * weighted->size);
    }
    return find_sizes(t, (const leaf_view *)weighted,
                      &(leaf_scan){.query_count = query_count, .leaves = leaves}, sizes);
}

/* A scan has some of the totals' queries, usually in their order. */
static status look_up_sizes(task *t, const leaf_view *view, const leaf_scan *of, uint64_t **sizes) {
    const leaf_totals *totals = view->weighting->totals;
    size_t trees = view->base.size;
    TRY(TASK_RESERVE(t, *sizes, of->query_count * trees));
    for (size_t query = 0, at = 0; query < of->query_count; query++) {
        for (size_t misses = 0; memcmp(totals->leaves + at * trees, of->leaves + query * trees,
                                       trees * sizeof *of->leaves) != 0;
             at = (at + 1) % totals->query_count) {
            TRY(++misses < totals->query_count
                    ? STATUS_OK
                    : fail(t, STATUS_INVALID, "a query's leaves were not counted"));
        }
        memcpy(*sizes + query * trees, totals->sizes + at * trees, trees * sizeof **sizes);
    }
    return STATUS_OK;
}

status leaf_weigh(task *t, const leaf_view *view, leaf_scan *scan) {
    const leaf_weighting *weighting = view->weighting;
    if (!weighting) {
        return STATUS_OK;
    }
    size_t trees = view->base.size;
    float *weights = NULL;
    uint64_t *sizes = NULL;
    TRY(TASK_RESERVE(t, weights, scan->query_count * trees));
    task_mark mark = task_take_mark(t);
    TRY(weighting->is_share
            ? (weighting->totals ? look_up_sizes : find_sizes)(t, view, scan, &sizes)
            : STATUS_OK);
    for (size_t query = 0, i = 0; query < scan->query_count; query++) {
        for (size_t tree = 0; tree < trees; tree++, i++) {
            double weight = weighting->tree_weights ? weighting->tree_weights[tree] : 1;
            double divisor = sizes ? (double)sizes[i] * (double)trees : 1;
            weights[i] = divisor > 0 ? (float)(weight / divisor) : 0;
        }
    }
    task_rewind(t, mark);
    scan->weights = weights;
    return STATUS_OK;
}
