/* Turns leaf queries into kernel calls, and ranks what the kernels select. */
#include "core/compute/compute.h"
#include "core/vectors/leaf/scan.h"

/* One call's share of a long job, which bounds its scratch and lets other queries pass. */
enum { QUERIES_A_CALL = 1024, CELLS_A_CALL = 1 << 21, HITS_A_CALL = 1 << 22 };

static size_t queries_a_call(const vector_view *view) {
    return min_size(QUERIES_A_CALL, divide_up(CELLS_A_CALL, view->size));
}

_Static_assert(sizeof(hit) == sizeof(leaf_hit), "hits serve as the sort's spare room");

/* A radix sort by falling score, which keeps equal scores in the order of their rows. */
static void rank_hits(leaf_hit *found, const top_query *query, const leaf_scan *scan) {
    for (size_t shift = 0; shift < scan->count_bits; shift += 8) {
        uint32_t places[256 + 1] = {0};
        for (size_t i = 0; i < query->limit; i++) {
            places[(uint8_t)(~found[i].score >> shift) + 1]++;
        }
        for (size_t digit = 1; digit < 256; digit++) {
            places[digit] += places[digit - 1];
        }
        for (size_t i = 0; i < query->limit; i++) {
            memcpy(&query->hits[places[(uint8_t)(~found[i].score >> shift)]++], &found[i],
                   sizeof(hit));
        }
        memcpy(found, query->hits, query->limit * sizeof *found);
    }
    for (size_t i = 0; !scan->weights && i < query->limit; i++) {
        query->hits[i].score = (float)found[i].score;
    }
}

static status top_in_one_call(task *t, const vector_view *view, const top_query *queries,
                              size_t count) {
    uint32_t *leaves = NULL;
    TRY(TASK_RESERVE(t, leaves, count * view->size));
    for (size_t i = 0; i < count; i++) {
        memcpy(leaves + i * view->size, queries[i].cells, view->size * sizeof *leaves);
    }
    leaf_top_arguments arguments = {.scan = {.query_count = count, .leaves = leaves}};
    kernel_call call = {.op = OP_LEAF_TOP, .leaf_top = &arguments};
    TRY(leaf_weigh(t, (const leaf_view *)view, &arguments.scan));
    TRY(leaf_plan_scan(t, (const leaf_view *)view, 0, view->rows, &arguments.scan, &call));

    leaf_wish *wishes = NULL;
    TRY(TASK_RESERVE(t, wishes, count));
    size_t hit_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t mask = leaf_plan_mask(view, queries[i].mask, &call);
        wishes[i] = (leaf_wish){mask, queries[i].limit, hit_count};
        hit_count += queries[i].limit;
    }
    arguments.wishes = wishes;
    leaf_hit *found = NULL;
    TRY(TASK_RESERVE(t, found, hit_count));
    call.output = found;
    call.output_bytes = hit_count * sizeof *found;
    TRY(compute_run(t, &call));
    for (size_t i = 0; i < count; i++) {
        rank_hits(found + wishes[i].first_hit, &queries[i], &arguments.scan);
    }
    return STATUS_OK;
}

status leaf_search_top(task *t, const vector_view *view, const top_query *queries, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t most = min_size(count, first + queries_a_call(view));
        for (size_t hits = 0; end < most && hits < HITS_A_CALL; end++) {
            hits += queries[end].limit;
        }
        TRY(task_check(t));
        task_mark mark = task_take_mark(t);
        TRY(top_in_one_call(t, view, queries + first, end - first));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status leaf_scores_call(task *t, const vector_view *view, const score_request *request,
                        kernel_call *out) {
    leaf_scores_arguments *arguments = NULL;
    TRY(TASK_RESERVE(t, arguments, 1));
    *arguments = (leaf_scores_arguments){
        .scan = {.query_count = request->query_count, .leaves = request->queries},
        .first_row = request->first_row % LEAF_CHUNK_ROWS,
        .row_count = request->row_count};
    *out = (kernel_call){.op = OP_LEAF_SCORES,
                         .leaf_scores = arguments,
                         .output = request->scores,
                         .output_bytes = request->query_count * request->row_count * sizeof(float)};
    TRY(leaf_weigh(t, (const leaf_view *)view, &arguments->scan));
    return leaf_plan_scan(t, (const leaf_view *)view, request->first_row,
                          request->first_row + request->row_count, &arguments->scan, out);
}

status leaf_search_scores(task *t, const vector_view *view, const score_request *request) {
    size_t step = queries_a_call(view);
    for (size_t first = 0; first < request->query_count && request->row_count > 0; first += step) {
        score_request part = *request;
        part.queries = (const uint32_t *)request->queries + first * view->size;
        part.query_count = min_size(step, request->query_count - first);
        part.scores += first * request->row_count;
        TRY(task_check(t));
        task_mark mark = task_take_mark(t);
        kernel_call call;
        TRY(leaf_scores_call(t, view, &part, &call));
        TRY(compute_run(t, &call));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}
