/* The k-means kernels: tiles of rows, shared out over the pool. */
#include "core/base/pool.h"
#include "core/cpu/cpu.h"
#include "core/cpu/index/loops.h"

/* A step is long enough to be worth handing to another thread. */
enum { STEP_PRODUCTS = 1 << 19, SUM_LANES = 8, ROWS_AHEAD = 12 };

typedef struct {
    const task *task;
    const kernel_call *call;
    size_t step; /* rows or clusters */
} work;

static size_t rows_a_step(centroid_shape shape) {
    return round_up(divide_up(STEP_PRODUCTS, centroid_table_floats(shape)), CENTROID_TILE_ROWS);
}

static void nearest_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const work *w = context;
    const nearest_centroid_arguments *a = w->call->nearest_centroid;
    size_t stride = a->shape.parts * a->shape.size;
    size_t end = task_is_over(w->task) ? 0 : min_size((index + 1) * w->step, a->rows);
    for (size_t row = index * w->step; row < end; row += CENTROID_TILE_ROWS) {
        centroid_tile tile = {(const float *)w->call->blocks[0].data +
                                  (a->first_row + row) * stride,
                              stride,
                              min_size(CENTROID_TILE_ROWS, end - row),
                              a->shape.size,
                              a->table,
                              a->shape.panels};
        for (size_t part = 0; part < a->shape.parts; part++) {
            index_loops_for(w->task->runtime->isa)
                ->nearest(&tile, a->labels + part * a->rows + row);
            tile.pieces += a->shape.size;
            tile.table += a->shape.panels * (a->shape.size + 1) * CENTROID_PANEL;
        }
    }
}

status cpu_nearest_centroid(task *t, const kernel_call *call) {
    work w = {t, call, rows_a_step(call->nearest_centroid->shape)};
    parallel_for(t, divide_up(call->nearest_centroid->rows, w.step), nearest_step, &w);
    return task_check(t);
}

static void costs_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const work *w = context;
    const centroid_costs_arguments *a = w->call->centroid_costs;
    size_t first = index * w->step;
    centroid_tile tile = {a->queries + first * a->shape.size,
                          a->shape.size,
                          min_size(w->step, a->query_count - first),
                          a->shape.size,
                          w->call->blocks[0].data,
                          a->shape.panels};
    index_loops_for(w->task->runtime->isa)
        ->costs(&tile, a->costs + first * a->shape.panels * CENTROID_PANEL);
}

status cpu_centroid_costs(task *t, const kernel_call *call) {
    work w = {t, call, CENTROID_TILE_ROWS};
    parallel_for(t, divide_up(call->centroid_costs->query_count, w.step), costs_step, &w);
    return STATUS_OK;
}

static void add_piece(double *sums, const float *piece, const float *later, size_t size) {
    size_t at = 0;
    for (; at + SUM_LANES <= size; at += SUM_LANES) {
        __builtin_prefetch(later + at);
        for (size_t lane = 0; lane < SUM_LANES; lane++) {
            sums[at + lane] += piece[at + lane];
        }
    }
    for (; at < size; at++) {
        sums[at] += piece[at];
    }
}

static void sums_step(void *context, size_t index, size_t worker) {
    (void)worker;
    const work *w = context;
    const cluster_sums_arguments *a = w->call->cluster_sums;
    size_t stride = a->parts * a->size;
    size_t end = min_size((index + 1) * w->step, a->parts * a->clusters);
    size_t last_member = a->starts[end] - 1;
    for (size_t cluster = index * w->step; cluster < end; cluster++) {
        const float *pieces =
            (const float *)w->call->blocks[0].data + cluster / a->clusters * a->size;
        double *sums = memset(a->sums + cluster * a->size, 0, a->size * sizeof *sums);
        for (size_t at = a->starts[cluster], stop = a->starts[cluster + 1]; at < stop; at++) {
            size_t later = a->members[min_size(at + ROWS_AHEAD, last_member)];
            add_piece(sums, pieces + a->members[at] * stride, pieces + later * stride, a->size);
        }
    }
}

status cpu_cluster_sums(task *t, const kernel_call *call) {
    const cluster_sums_arguments *a = call->cluster_sums;
    size_t clusters = a->parts * a->clusters;
    size_t steps = a->starts[clusters] * a->size / (STEP_PRODUCTS / SUM_LANES) + 1;
    work w = {t, call, divide_up(clusters, steps)};
    parallel_for(t, divide_up(clusters, w.step), sums_step, &w);
    return STATUS_OK;
}
