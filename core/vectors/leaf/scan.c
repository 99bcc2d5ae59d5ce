#include "core/vectors/leaf/scan.h"

#include "core/base/bitmap.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/compute/crossovers.h"
#include "core/vectors/leaf/listing.h"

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

static status look_up_patterns(task *t, const leaf_view *view, leaf_scan *scan) {
    scan->dictionary_count =
        scan->chunk_count > 0 ? view->mapped->dictionary_count + view->chunks.dictionary_count : 0;
    lookup l = {.view = view, .scan = scan};
    TRY(TASK_RESERVE(t, l.patterns, scan->query_count * scan->dictionary_count));
    parallel_for(t, divide_up(scan->query_count, QUERIES_A_LOOKUP), look_up_step, &l);
    scan->patterns = l.patterns;
    return STATUS_OK;
}

/* With room for a mask for each query. */
static status list_blocks(task *t, const leaf_view *view, size_t first, leaf_scan *scan,
                          kernel_call *call) {
    const mapped_chunks *mapped = view->mapped;
    const block *draws = view->weighting ? view->weighting->draws : NULL;
    size_t count = leaf_scan_chunks(scan);
    uint32_t *first_dictionaries = NULL;
    block *blocks = NULL;
    TRY(TASK_RESERVE(t, first_dictionaries, count));
    TRY(TASK_RESERVE(t, blocks, 2 * count + scan->query_count));
    for (size_t i = first; i < first + count; i++) {
        blocks[i - first] = i < mapped->count               ? mapped->blocks[i]
                            : i - first < scan->chunk_count ? view->chunks.blocks[i - mapped->count]
                                                            : view->tail;
        first_dictionaries[i - first] =
            (uint32_t)(i < mapped->count ? mapped->places[i].first_dictionary
                                         : mapped->dictionary_count);
    }
    if (draws) {
        memcpy(blocks + count, draws + first, count * sizeof *blocks);
        scan->first_draws = count;
    }
    scan->first_dictionaries = first_dictionaries;
    call->blocks = blocks;
    call->block_count = scan->first_draws + count;
    return STATUS_OK;
}

bool leaf_prefers_cpu(const task *t) {
    return t->backend != BACKEND_GPU &&
           (t->backend != BACKEND_AUTO || !compute_prefers_gpu(t->runtime->compute));
}

/* Gives the scan the lists that lie wholly within it, and counts their chunks. */
static status choose_lists(task *t, const leaf_view *view, size_t first, leaf_scan *scan,
                           size_t *listed) {
    if (!leaf_prefers_cpu(t)) {
        return STATUS_OK;
    }
    const block *draws = view->weighting ? view->weighting->draws : NULL;
    const leaf_lists **lists = NULL;
    const uint8_t **listed_draws = NULL;
    TRY(TASK_NEW(t, listed_draws, draws ? scan->chunk_count : 0));
    TRY(TASK_NEW(t, lists, leaf_scan_chunks(scan)));
    TRY(listing_update(t, view->mapped));
    for (size_t i = 0; i < scan->chunk_count; i++) {
        const leaf_lists *found = listing_at(view->mapped, first + i);
        if (!found || i + found->chunk_count > scan->chunk_count) {
            continue;
        }
        TRY(draws ? listing_draws_at(t, view->mapped, first + i, draws, &listed_draws[i])
                  : STATUS_OK);
        if (!draws || listed_draws[i]) {
            lists[i] = found;
            *listed += found->chunk_count;
        }
    }
    scan->listed_draws = listed_draws;
    scan->lists = *listed > 0 ? lists : NULL;
    return STATUS_OK;
}

/* A GPU reads planes, and so needs patterns even for the chunks that have lists. */
static bool may_use_gpu(const task *t) {
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    return t->backend != BACKEND_CPU && health.device[0] != '\0';
}

static double cpu_seconds(const leaf_scan *scan, size_t listed) {
    double sealed =
        (double)(scan->chunk_count - listed) * LEAF_CHUNK_ROWS * LEAF_SEALED_CELL_SECONDS;
    double plain = (double)scan->tail_rows * LEAF_PLAIN_CELL_SECONDS;
    size_t passes = scan->query_count * (scan->weights ? LEAF_WEIGHTED_COST_IN_QUERIES : 1) +
                    LEAF_FETCH_COST_IN_QUERIES;
    double lists =
        (double)(listed * scan->query_count) * LEAF_CHUNK_ROWS * LEAF_LISTED_CELL_SECONDS;
    return (double)scan->trees * ((double)passes * (sealed + plain) + lists);
}

status leaf_plan_scan(task *t, const leaf_view *view, size_t first_row, size_t end_row,
                      leaf_scan *scan, kernel_call *call) {
    const mapped_chunks *mapped = view->mapped;
    size_t first = first_row / LEAF_CHUNK_ROWS;
    size_t end = divide_up(end_row, LEAF_CHUNK_ROWS);
    size_t chunks = mapped->count + view->chunks.count;
    size_t listed = 0;
    scan->trees = view->base.size;
    scan->count_bits = scan->weights ? LEAF_SUM_BITS : 64 - __builtin_clzll(scan->trees);
    scan->chunk_count = min_size(end, chunks) - first;
    scan->tail_rows = end > chunks ? end_row % LEAF_CHUNK_ROWS : 0;
    TRY(choose_lists(t, view, first, scan, &listed));
    TRY(mapped_chunks_verify(t, mapped, min_size(first, mapped->count),
                             min_size(end, mapped->count)));
    call->queries = scan->query_count;
    call->cpu_seconds = cpu_seconds(scan, listed);
    if (listed < scan->chunk_count || may_use_gpu(t)) {
        TRY(look_up_patterns(t, view, scan));
    }
    return list_blocks(t, view, first, scan, call);
}

size_t leaf_plan_mask(const vector_view *view, row_mask mask, kernel_call *call) {
    if (!mask.bits) {
        return 0;
    }
    for (size_t i = divide_up(view->rows, LEAF_CHUNK_ROWS); i < call->block_count; i++) {
        if (call->blocks[i].data == mask.bits) {
            return i;
        }
    }
    block *room = (block *)&call->blocks[call->block_count];
    *room = (block){.id = mask.id,
                    .owner = view->table_id,
                    .data = mask.bits,
                    .bytes = bitmap_words(view->rows) * sizeof(uint64_t)};
    return call->block_count++;
}
