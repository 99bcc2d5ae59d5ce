/* Rows against centroids: tiles of rows, shared out over the pool. */
#include "core/base/pool.h"
#include "core/compute/operations/lloyd.h"
#include "core/cpu/cpu.h"
#include "core/cpu/index/loops.h"

/* A step is long enough to be worth handing to another thread. */
enum { STEP_PRODUCTS = 1 << 19, ROWS_AHEAD = 12, LINE_CELLS = 16 };

typedef struct {
    const task *task;
    const kernel_call *call;
    size_t step;     /* rows */
    float *gathered; /* a tile for each worker, if the rows are numbered */
} work;

static size_t rows_a_step(centroid_shape shape) {
    return round_up(divide_up(STEP_PRODUCTS, centroid_table_floats(shape)), CENTROID_TILE_ROWS);
}

/* The rows from `first`, one after another. */
static const float *tile_rows(const work *w, size_t first, size_t count, size_t worker) {
    const nearest_centroid_arguments *a = w->call->nearest_centroid;
    size_t width = a->shape.parts * a->shape.size;
    if (!a->source.is_numbered) {
        return source_row(w->call->blocks, a->source, width, first);
    }
    float *cells = w->gathered + worker * CENTROID_TILE_ROWS * width;
    for (size_t i = 0; i < count; i++) {
        size_t ahead = min_size(first + i + ROWS_AHEAD, a->first_row + a->rows - 1);
        const float *later = source_row(w->call->blocks, a->source, width, ahead);
        for (size_t at = 0; at < width; at += LINE_CELLS) {
            __builtin_prefetch(later + at);
        }
        memcpy(cells + i * width, source_row(w->call->blocks, a->source, width, first + i),
               width * sizeof *cells);
    }
    return cells;
}

static void measure_tile(const nearest_centroid_arguments *a, const centroid_tile *tile,
                         size_t part, size_t place) {
    const float *centroids = a->centroids + part * tile->panels * CENTROID_PANEL * tile->size;
    for (size_t i = 0; i < tile->rows; i++) {
        a->distances[place + i] =
            squared_distance(tile->pieces + i * tile->stride,
                             centroids + a->labels[place + i] * tile->size, tile->size);
    }
}

static void nearest_step(void *context, size_t index, size_t worker) {
    const work *w = context;
    const nearest_centroid_arguments *a = w->call->nearest_centroid;
    size_t end = task_is_over(w->task) ? 0 : min_size((index + 1) * w->step, a->rows);
    for (size_t row = index * w->step; row < end; row += CENTROID_TILE_ROWS) {
        size_t count = min_size(CENTROID_TILE_ROWS, end - row);
        centroid_tile tile = {tile_rows(w, a->first_row + row, count, worker),
                              a->shape.parts * a->shape.size,
                              count,
                              a->shape.size,
                              a->table,
                              a->shape.panels};
        for (size_t part = 0; part < a->shape.parts; part++) {
            index_loops_for(w->task->runtime->isa)
                ->nearest(&tile, a->labels + part * a->rows + row);
            if (a->distances) {
                measure_tile(a, &tile, part, part * a->rows + row);
            }
            tile.pieces += a->shape.size;
            tile.table += a->shape.panels * (a->shape.size + 1) * CENTROID_PANEL;
        }
    }
}

status cpu_nearest_centroid(task *t, const kernel_call *call) {
    const nearest_centroid_arguments *a = call->nearest_centroid;
    work w = {t, call, rows_a_step(a->shape), NULL};
    if (a->source.is_numbered) {
        TRY(TASK_RESERVE(t, w.gathered,
                         parallel_width(t) * CENTROID_TILE_ROWS * a->shape.parts * a->shape.size));
    }
    parallel_for(t, divide_up(a->rows, w.step), nearest_step, &w);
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
    work w = {t, call, CENTROID_TILE_ROWS, NULL};
    parallel_for(t, divide_up(call->centroid_costs->query_count, w.step), costs_step, &w);
    return STATUS_OK;
}
