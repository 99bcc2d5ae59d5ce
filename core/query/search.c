#include "core/query/search.h"

#include "core/base/clock.h"
#include "core/base/limit.h"
#include "core/compute/batcher.h"
#include "core/compute/compute.h"
#include "core/query/proximity.h"
#include "core/segment/shards.h"

/* A request with more is a batch by itself, and would hold up the short ones that joined it. */
enum { MOST_QUERIES_TO_JOIN = 8, MOST_HITS_TO_JOIN = 4096 };

typedef struct {
    const vector_view *view;
    top_query *queries;
    size_t count, hit_count;
} scan;

static status run_scans(task *t, void *const *items, size_t item_count) {
    size_t count = 0;
    top_query *queries = NULL;
    TRY(TASK_RESERVE(t, queries, item_count * MOST_QUERIES_TO_JOIN));
    for (size_t i = 0; i < item_count; i++) {
        const scan *item = items[i];
        memcpy(queries + count, item->queries, item->count * sizeof *queries);
        count += item->count;
    }
    const vector_view *view = ((const scan *)items[0])->view;
    return view->kind->top(t, view, queries, count);
}

/* Gives each query room for its hits, and leaves out those that can have none. */
static status plan_scan(task *t, search_query *queries, size_t count, scan *out) {
    for (size_t i = 0; i < count; i++) {
        queries[i].hit_count = min_size(queries[i].limit, queries[i].mask.count);
        out->hit_count += queries[i].hit_count;
    }
    TRY(limit_check(t, LIMIT_RESULTS, out->hit_count));
    hit *hits = NULL;
    TRY(TASK_RESERVE(t, hits, out->hit_count));
    TRY(TASK_RESERVE(t, out->queries, count));
    for (search_query *q = queries; q < queries + count; q++) {
        q->hits = hits;
        hits += q->hit_count;
        if (q->hit_count > 0) {
            out->queries[out->count++] = (top_query){q->cells, q->mask, q->hit_count, q->hits};
        }
    }
    return STATUS_OK;
}

/* Queries of ragged rows share no work, and in a batch they would have no deadline. */
static status scan_exactly(task *t, scan *planned) {
    if (planned->count <= MOST_QUERIES_TO_JOIN && planned->hit_count <= MOST_HITS_TO_JOIN &&
        !planned->view->kind->ragged) {
        return batch_join(t, planned->view, run_scans, planned);
    }
    return planned->view->kind->top(t, planned->view, planned->queries, planned->count);
}

static status search_here(task *t, const vector_field *field, const search_params *params,
                          scan *planned, search_query *queries, size_t count) {
    TRY(search_indexed(t, field, params, planned->queries, &planned->count));
    TRY(planned->count > 0 ? scan_exactly(t, planned) : compute_nothing(t));
    for (search_query *q = queries; q < queries + count; q++) {
        while (q->hit_count > 0 && q->hits[q->hit_count - 1].row == NO_HIT) {
            q->hit_count--;
        }
    }
    return STATUS_OK;
}

status search_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count) {
    double start = clock_seconds();
    scan planned = {0};
    TRY(proximity_view(t, field, params->proximity, &planned.view));
    TRY(plan_scan(t, queries, count, &planned));
    TRY(field->shards ? field->shards->top(t, field, params, queries, count)
                      : search_here(t, field, params, &planned, queries, count));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}
