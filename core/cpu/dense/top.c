/* Exact top-k on the CPU: shares the tiles among threads, then settles the rows that were put off.
 */
#include "core/base/pool.h"
#include "core/compute/crossovers.h"
#include "core/cpu/cpu.h"
#include "core/cpu/dense/tile.h"

enum {
    STEP_WORK = 16 << 20,  /* multiplications: well under a millisecond */
    MOST_STEP_ROWS = 8192, /* keeps threads close together, so that ties are settled early */
    ROW_OVERHEAD = 16,     /* what a row costs besides its dimensions, in the same unit */
    DOUBTFUL_A_HIT = 512,
    MOST_DOUBTFUL = 1 << 20
};

/* A step is a group of queries against a run of rows. */
typedef struct {
    dense_search search;
    worker_state *workers;
    size_t group_queries, groups, step_rows;
    size_t shares; /* of each query's doubtful rows */
} plan;

static void search_step(void *context, size_t index, size_t worker) {
    const plan *p = context;
    const dense_top_arguments *top = p->search.top;
    if (task_is_over(p->search.t)) {
        return;
    }
    tile_bounds tile = {.first_row = index / p->groups * p->step_rows,
                        .first_query = index % p->groups * p->group_queries};
    tile.queries = min_size(p->group_queries, top->query_count - tile.first_query);
    size_t end = min_size(tile.first_row + p->step_rows, top->layout.rows);
    /* Nothing can be screened until there are hits to beat, so the first tiles are short. */
    size_t most =
        best_worst(&p->search.progress[tile.first_query].best) == DENSE_NO_KEY ? 64 : TILE_ROWS;
    for (; tile.first_row < end; tile.first_row += tile.rows) {
        size_t chunk_end = ((tile.first_row >> top->layout.chunk_shift) + 1)
                           << top->layout.chunk_shift;
        tile.rows = min_size(most, min_size(end, chunk_end) - tile.first_row);
        dense_search_tile(&p->search, tile, &p->workers[worker]);
        most = min_size(2 * most, TILE_ROWS);
    }
}

static void settle_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const plan *p = context;
    const dense_top_arguments *top = p->search.top;
    size_t query = index / p->shares;
    query_progress *progress = &p->search.progress[query];
    size_t doubts = min_size(progress->doubtful_offered, progress->doubtful_room);
    for (size_t first = index % p->shares * TILE_ROWS; first < doubts && !task_is_over(p->search.t);
         first += p->shares * TILE_ROWS) {
        float floor = dense_floor(top->layout.formula, top->queries[query].terms.offset,
                                  best_worst(&progress->best), 0);
        uint32_t rows[TILE_ROWS];
        size_t count = 0;
        for (size_t i = first; i < min_size(first + TILE_ROWS, doubts); i++) {
            rows[count] = progress->doubtful[i].row;
            count += progress->doubtful[i].ceiling >= floor;
        }
        dense_offer_rows(&p->search, query, rows, count);
    }
}

static status start_queries(task *t, const dense_top_arguments *top, query_progress **out) {
    TRY(TASK_NEW(t, *out, top->query_count));
    size_t most_room = min_size(top->layout.coded_rows / 8, MOST_DOUBTFUL / top->query_count);
    doubtful_row *doubtful = NULL;
    size_t total_room = 0;
    for (size_t i = 0; i < top->query_count; i++) {
        const dense_query *query = &top->queries[i];
        best_start(&(*out)[i].best, top->keys + query->first_key, query->limit);
        (*out)[i].doubtful_room = min_size(most_room, query->limit * DOUBTFUL_A_HIT);
        total_room += (*out)[i].doubtful_room;
    }
    TRY(TASK_RESERVE(t, doubtful, total_room));
    for (size_t i = 0; i < top->query_count; doubtful += (*out)[i++].doubtful_room) {
        (*out)[i].doubtful = doubtful;
    }
    return STATUS_OK;
}

static status start_workers(task *t, const dense_layout *layout, size_t queries,
                            worker_state **out) {
    TRY(TASK_NEW(t, *out, parallel_width(t)));
    for (size_t i = 0; layout->coded_rows > 0 && i < parallel_width(t); i++) {
        TRY(TASK_RESERVE(t, (*out)[i].ceilings, queries * TILE_ROWS));
        TRY(TASK_RESERVE(t, (*out)[i].screen_room, dense_screen_room(layout)));
        if (queries >= DENSE_BLAS_QUERIES) {
            TRY(TASK_RESERVE(t, (*out)[i].blas_room,
                             dense_screen_blas_room(layout->size, queries)));
        }
    }
    return STATUS_OK;
}

/* Several steps a thread, unless that makes them too short to be worth sharing. */
static size_t rows_a_step(const task *t, const dense_layout *layout, size_t queries) {
    size_t row_work = queries * (layout->size + ROW_OVERHEAD);
    size_t shared = max_size(layout->rows / (4 * parallel_width(t)), DENSE_THREAD_WORK / row_work);
    size_t rows = min_size(shared, min_size(STEP_WORK / row_work, MOST_STEP_ROWS));
    return round_up(max_size(rows, 1), TILE_ROWS);
}

status cpu_dense_top(task *t, const kernel_call *call) {
    const dense_top_arguments *top = call->dense_top;
    plan p = {.search = {t, top, call->blocks, NULL},
              .group_queries = min_size(top->query_count, GROUP_QUERIES)};
    p.groups = divide_up(top->query_count, p.group_queries);
    p.step_rows = rows_a_step(t, &top->layout, p.group_queries);
    TRY(start_queries(t, top, &p.search.progress));
    TRY(start_workers(t, &top->layout, p.group_queries, &p.workers));
    parallel_for(t, p.groups * divide_up(top->layout.rows, p.step_rows), search_step, &p);
    p.shares = min_size(divide_up(parallel_width(t), top->query_count),
                        1 + p.search.progress[0].doubtful_offered / TILE_ROWS);
    parallel_for(t, top->query_count * p.shares, settle_step, &p);
    return task_check(t);
}
