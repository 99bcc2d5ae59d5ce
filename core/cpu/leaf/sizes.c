/* The sizes of queries' leaves. Each thread keeps its own totals for a tile of queries, and in
 * planes a leaf that several of them share is counted once. */
#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/cpu.h"
#include "core/cpu/leaf/runs.h"

enum { TILE_CELLS = 1 << 15, MOST_TILE_QUERIES = 64 };

typedef struct {
    const task *task;
    const kernel_call *call;
    const leaf_loops *loops;
    leaf_runs runs;
    size_t first, count; /* the tile's queries */
    uint64_t *by_worker; /* count x trees */
    uint16_t *visitor_counts, *visitors;
    uint16_t *stand_ins; /* count x trees: the visitor of the same leaf */
} sizing;

static void choose_visitors(const sizing *w, const leaf_scan *scan) {
    const uint32_t *leaves = scan->leaves + w->first * scan->trees;
    for (size_t tree = 0; tree < scan->trees; tree++) {
        uint32_t seen[MOST_TILE_QUERIES];
        uint16_t *visitors = w->visitors + tree * w->count;
        size_t count = 0;
        for (size_t query = 0; query < w->count; query++) {
            size_t at = 0;
            seen[count] = leaves[query * scan->trees + tree];
            visitors[count] = (uint16_t)query;
            while (seen[at] != seen[count]) {
                at++;
            }
            w->stand_ins[query * scan->trees + tree] = visitors[at];
            count += at == count;
        }
        w->visitor_counts[tree] = (uint16_t)count;
    }
}

/* A chunk of planes is sized for all the queries in the step of the first. */
static void size_step(void *context, size_t index, size_t worker) {
    const sizing *w = context;
    const leaf_sizes_arguments *a = w->call->leaf_sizes;
    leaf_run run = w->runs.runs[index / w->count];
    size_t query = index % w->count;
    bool has_planes = !run.is_listed && run.chunk < a->scan.chunk_count;
    if ((has_planes && query > 0) || task_is_over(w->task)) {
        return;
    }
    leaf_probe p = {&a->scan, w->call->blocks, w->first + query, run.chunk};
    uint64_t *sizes = w->by_worker + (worker * w->count + query) * a->scan.trees;
    leaf_plane live[LEAF_LISTS_MOST_CHUNKS];
    leaf_passing_rows(&a->scan, a->mask_block ? p.blocks[a->mask_block].data : NULL, run.chunk,
                      run.count, live);
    size_t rows = run.count * LEAF_CHUNK_ROWS;
    if (bitmap_next((const uint64_t *)live, rows, 0) == rows) {
        return;
    }
    if (has_planes) {
        w->loops->size_chunk(&p, &(leaf_visitors){w->count, w->visitor_counts, w->visitors}, live,
                             sizes);
    } else {
        (run.is_listed ? w->loops->size_lists : w->loops->size_tail)(&p, live, sizes);
    }
}

static void total_sizes(const sizing *w, size_t trees, size_t workers, bool has_visitors) {
    size_t cells = w->count * trees;
    uint64_t *out = (uint64_t *)w->call->output + w->first * trees;
    for (size_t worker = 0; worker < workers; worker++) {
        for (size_t i = 0; i < cells; i++) {
            out[i] += w->by_worker[worker * cells + i];
        }
    }
    for (size_t query = 1; has_visitors && query < w->count; query++) {
        for (size_t tree = 0; tree < trees; tree++) {
            out[query * trees + tree] = out[w->stand_ins[query * trees + tree] * trees + tree];
        }
    }
}

status cpu_leaf_sizes(task *t, const kernel_call *call) {
    const leaf_scan *scan = &call->leaf_sizes->scan;
    sizing w = {.task = t, .call = call, .loops = leaf_loops_for(t->runtime->isa)};
    size_t most = min_size(min_size(divide_up(TILE_CELLS, scan->trees), MOST_TILE_QUERIES),
                           scan->query_count);
    size_t workers = parallel_width(t);
    bool has_visitors = leaf_chunks_in_planes(scan) > 0;
    TRY(leaf_runs_of(t, scan, &w.runs));
    TRY(TASK_RESERVE(t, w.by_worker, workers * most * scan->trees));
    TRY(TASK_RESERVE(t, w.visitor_counts, scan->trees));
    TRY(TASK_RESERVE(t, w.visitors, most * scan->trees));
    TRY(TASK_RESERVE(t, w.stand_ins, most * scan->trees));
    memset(call->output, 0, call->output_bytes);
    for (; w.first < scan->query_count; w.first += most) {
        w.count = min_size(most, scan->query_count - w.first);
        memset(w.by_worker, 0, workers * w.count * scan->trees * sizeof *w.by_worker);
        if (has_visitors) {
            choose_visitors(&w, scan);
        }
        leaf_run_steps(t, scan, w.count, w.count * w.runs.count, size_step, &w);
        TRY(task_check(t));
        total_sizes(&w, scan->trees, workers, has_visitors);
    }
    return STATUS_OK;
}
