/* The sizes of queries' leaves. Each thread keeps its own totals for a tile of queries. */
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/cpu.h"
#include "core/cpu/leaf/runs.h"

enum { TILE_CELLS = 1 << 14 };

typedef struct {
    const task *task;
    const kernel_call *call;
    const leaf_loops *loops;
    leaf_runs runs;
    size_t first, count; /* the tile's queries */
    uint64_t *by_worker; /* count x trees */
} sizing;

static void size_step(void *context, size_t index, size_t worker) {
    const sizing *w = context;
    const leaf_sizes_arguments *a = w->call->leaf_sizes;
    leaf_run run = w->runs.runs[index / w->count];
    leaf_probe p = {&a->scan, w->call->blocks, w->first + index % w->count, run.chunk};
    uint64_t *sizes = w->by_worker + (worker * w->count + index % w->count) * a->scan.trees;
    leaf_plane live[LEAF_LISTS_MOST_CHUNKS];
    if (!task_is_over(w->task)) {
        leaf_passing_rows(&a->scan, a->mask_block ? p.blocks[a->mask_block].data : NULL, run.chunk,
                          run.count, live);
        (run.is_listed ? w->loops->size_lists : w->loops->size_chunk)(&p, live, sizes);
    }
}

status cpu_leaf_sizes(task *t, const kernel_call *call) {
    const leaf_scan *scan = &call->leaf_sizes->scan;
    sizing w = {.task = t, .call = call, .loops = leaf_loops_for(t->runtime->isa)};
    size_t most = min_size(divide_up(TILE_CELLS, scan->trees), scan->query_count);
    size_t workers = parallel_width(t);
    TRY(leaf_runs_of(t, scan, &w.runs));
    TRY(TASK_RESERVE(t, w.by_worker, workers * most * scan->trees));
    memset(call->output, 0, call->output_bytes);
    for (; w.first < scan->query_count; w.first += most) {
        w.count = min_size(most, scan->query_count - w.first);
        size_t cells = w.count * scan->trees;
        memset(w.by_worker, 0, workers * cells * sizeof *w.by_worker);
        leaf_run_steps(t, scan, w.count, w.count * w.runs.count, size_step, &w);
        TRY(task_check(t));
        uint64_t *out = (uint64_t *)call->output + w.first * scan->trees;
        for (size_t worker = 0; worker < workers; worker++) {
            for (size_t i = 0; i < cells; i++) {
                out[i] += w.by_worker[worker * cells + i];
            }
        }
    }
    return STATUS_OK;
}
