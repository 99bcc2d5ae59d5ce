/* Turns leaf queries into kernel calls, and ranks what the kernels select. */
#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/vectors/leaf/view.h"

/* One call's share of a long job, which bounds its scratch and lets other queries pass. */
enum { QUERIES_A_CALL = 1024, CELLS_A_CALL = 1 << 21, HITS_A_CALL = 1 << 22 };

/* These share each dictionary while it is in the cache. */
enum { QUERIES_A_LOOKUP = 16 };

typedef struct {
    const leaf_view *view;
    const leaf_scan *scan;
    uint32_t *patterns;
} lookup;

static void look_up_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const lookup *l = context;
    const leaf_scan *scan = l->scan;
    size_t end = min_size((index + 1) * QUERIES_A_LOOKUP, scan->query_count);
    for (size_t i = 0; i < scan->dictionary_count; i++) {
        const mapped_chunks *mapped = l->view->mapped;
        tree_dictionary entry = i < mapped->dictionary_count
                                    ? mapped->dictionaries[i]
                                    : l->view->chunks.dictionaries[i - mapped->dictionary_count];
        for (size_t query = index * QUERIES_A_LOOKUP; query < end; query++) {
            uint32_t leaf = scan->leaves[query * scan->trees + entry.tree];
            l->patterns[query * scan->dictionary_count + i] =
                leaf_dictionary_pattern(entry.dictionary, leaf);
        }
    }
}

/* Completes a scan, whose queries are set, over the chunks that hold rows [first_row, end_row).
 * The call's blocks have room for a mask for each query. */
static status plan_scan(task *t, const leaf_view *view, size_t first_row, size_t end_row,
                        leaf_scan *scan, kernel_call *call, block **blocks) {
    size_t first = first_row / LEAF_CHUNK_ROWS;
    size_t end = divide_up(end_row, LEAF_CHUNK_ROWS);
    scan->trees = view->base.size;
    scan->count_bits = 64 - __builtin_clzll(scan->trees);
    const mapped_chunks *mapped = view->mapped;
    size_t chunks = mapped->count + view->chunks.count;
    scan->chunk_count = min_size(end, chunks) - first;
    scan->tail_rows = end > chunks ? end_row % LEAF_CHUNK_ROWS : 0;
    scan->dictionary_count =
        scan->chunk_count > 0 ? mapped->dictionary_count + view->chunks.dictionary_count : 0;
    TRY(mapped_chunks_verify(t, mapped, min_size(first, mapped->count),
                             min_size(end, mapped->count)));

    lookup l = {.view = view, .scan = scan};
    TRY(TASK_RESERVE(t, l.patterns, scan->query_count * scan->dictionary_count));
    parallel_for(t, divide_up(scan->query_count, QUERIES_A_LOOKUP), look_up_step, &l);
    scan->patterns = l.patterns;

    uint32_t *first_dictionaries = NULL;
    TRY(TASK_RESERVE(t, first_dictionaries, end - first));
    TRY(TASK_RESERVE(t, *blocks, end - first + scan->query_count));
    scan->first_dictionaries = first_dictionaries;
    for (size_t i = first; i < end; i++) {
        (*blocks)[i - first] = i < mapped->count ? mapped->blocks[i]
                               : i < chunks      ? view->chunks.blocks[i - mapped->count]
                                                 : view->tail;
        first_dictionaries[i - first] =
            (uint32_t)(i < mapped->count ? mapped->places[i].first_dictionary
                                         : mapped->dictionary_count);
    }
    call->blocks = *blocks;
    call->block_count = end - first;
    call->queries = scan->query_count;
    double sealed = (double)scan->chunk_count * LEAF_CHUNK_ROWS * LEAF_SEALED_CELL_SECONDS;
    double plain = (double)scan->tail_rows * LEAF_PLAIN_CELL_SECONDS;
    call->cpu_seconds =
        (double)(scan->trees * (scan->query_count + LEAF_FETCH_COST_IN_QUERIES)) * (sealed + plain);
    return STATUS_OK;
}

static size_t queries_a_call(const vector_view *view) {
    return min_size(QUERIES_A_CALL, divide_up(CELLS_A_CALL, view->size));
}

/* Where the mask is among the call's blocks, adding it if it is new. */
static size_t mask_block(const vector_view *view, row_mask mask, kernel_call *call, block *blocks) {
    if (!mask.bits) {
        return 0;
    }
    for (size_t i = divide_up(view->rows, LEAF_CHUNK_ROWS); i < call->block_count; i++) {
        if (blocks[i].data == mask.bits) {
            return i;
        }
    }
    blocks[call->block_count] = (block){.id = mask.id,
                                        .owner = view->table_id,
                                        .data = mask.bits,
                                        .bytes = bitmap_words(view->rows) * sizeof(uint64_t)};
    return call->block_count++;
}

/* A counting sort, which keeps equal counts in the order of their rows. */
static void rank_hits(const leaf_hit *found, const top_query *query, size_t trees,
                      uint32_t *places) {
    memset(places, 0, (trees + 1) * sizeof *places);
    for (size_t i = 0; i < query->limit; i++) {
        places[min_size(found[i].count, trees)]++;
    }
    uint32_t better = 0;
    for (size_t count = trees + 1; count-- > 0;) {
        uint32_t equal = places[count];
        places[count] = better;
        better += equal;
    }
    for (size_t i = 0; i < query->limit; i++) {
        uint32_t place = places[min_size(found[i].count, trees)]++;
        query->hits[place] = (hit){found[i].row, (float)found[i].count};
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
    block *blocks = NULL;
    TRY(plan_scan(t, (const leaf_view *)view, 0, view->rows, &arguments.scan, &call, &blocks));

    leaf_wish *wishes = NULL;
    TRY(TASK_RESERVE(t, wishes, count));
    size_t hit_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t mask = mask_block(view, queries[i].mask, &call, blocks);
        wishes[i] = (leaf_wish){mask, queries[i].limit, hit_count};
        hit_count += queries[i].limit;
    }
    arguments.wishes = wishes;
    leaf_hit *found = NULL;
    uint32_t *places = NULL;
    TRY(TASK_RESERVE(t, found, hit_count));
    TRY(TASK_RESERVE(t, places, view->size + 1));
    call.output = found;
    call.output_bytes = hit_count * sizeof *found;
    TRY(compute_run(t, &call));
    for (size_t i = 0; i < count; i++) {
        rank_hits(found + wishes[i].first_hit, &queries[i], view->size, places);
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
    block *blocks = NULL;
    return plan_scan(t, (const leaf_view *)view, request->first_row,
                     request->first_row + request->row_count, &arguments->scan, out, &blocks);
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
