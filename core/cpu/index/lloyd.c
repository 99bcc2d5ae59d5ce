/* Iterations of k-means: the rows' labels, a sort by label, and each cluster's sum. */
#include "core/compute/operations/lloyd.h"

#include "core/base/pool.h"
#include "core/cpu/cpu.h"

/* A step is long enough to be worth handing to another thread. */
enum { STEP_CELLS = 1 << 16, SUM_LANES = 8, ROWS_AHEAD = 12 };

typedef struct {
    const kernel_call *call;
    const lloyd_settings *settings;
    lloyd_state state;
    size_t clusters, step_clusters, first_row;
    float *table;
    double *means, *sums;
    uint32_t *labels, *members, *starts;
} work;

static const float *row_at(const work *w, size_t row) {
    const centroid_shape *shape = &w->settings->shape;
    return source_row(w->call->blocks, w->call->lloyd->source, shape->parts * shape->size, row);
}

static float *centroid_of(const work *w, size_t part, size_t index) {
    return w->state.centroids + (part * w->settings->room + index) * w->settings->shape.size;
}

static status assign(task *t, const work *w) {
    centroid_shape shape = w->settings->shape;
    for (size_t part = 0; part < shape.parts; part++) {
        size_t count = w->call->lloyd->counts[part];
        double *mean = w->means + part * shape.size;
        centroid_mean(centroid_of(w, part, 0), count, shape.size, shape.size, mean);
        for (size_t index = 0; index < shape.panels * CENTROID_PANEL; index++) {
            centroid_enter(index < count ? centroid_of(w, part, index) : NULL, mean, shape.size,
                           w->table + centroid_place(shape, part, index));
        }
    }
    kernel_call call = *w->call;
    call.nearest_centroid = &(nearest_centroid_arguments){.shape = shape,
                                                          .source = w->call->lloyd->source,
                                                          .table = w->table,
                                                          .means = w->means,
                                                          .first_row = w->first_row,
                                                          .rows = w->settings->window,
                                                          .labels = w->labels};
    task_mark mark = task_take_mark(t);
    TRY(cpu_nearest_centroid(t, &call));
    task_rewind(t, mark);
    return STATUS_OK;
}

/* A counting sort of the window's rows, by part and then cluster. */
static void sort_members(const work *w) {
    size_t room = w->settings->room;
    size_t window = w->settings->window;
    memset(w->starts, 0, (w->clusters + 2) * sizeof *w->starts);
    for (size_t part = 0; part < w->settings->shape.parts; part++) {
        for (size_t row = 0; row < window; row++) {
            w->starts[part * room + w->labels[part * window + row] + 2]++;
        }
    }
    for (size_t cluster = 0; cluster < w->clusters; cluster++) {
        w->starts[cluster + 2] += w->starts[cluster + 1];
    }
    for (size_t part = 0; part < w->settings->shape.parts; part++) {
        for (size_t row = 0; row < window; row++) {
            w->members[w->starts[part * room + w->labels[part * window + row] + 1]++] =
                (uint32_t)(w->first_row + row);
        }
    }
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
    size_t size = w->settings->shape.size;
    size_t width = w->settings->shape.parts * size;
    const block *blocks = w->call->blocks;
    row_source source = w->call->lloyd->source;
    size_t end = min_size((index + 1) * w->step_clusters, w->clusters);
    size_t last_member = w->starts[end] - 1;
    for (size_t cluster = index * w->step_clusters; cluster < end; cluster++) {
        size_t offset = cluster / w->settings->room * size;
        double *sums = memset(w->sums + cluster * size, 0, size * sizeof *sums);
        for (size_t at = w->starts[cluster], stop = w->starts[cluster + 1]; at < stop; at++) {
            size_t later = w->members[min_size(at + ROWS_AHEAD, last_member)];
            add_piece(sums, source_row(blocks, source, width, w->members[at]) + offset,
                      source_row(blocks, source, width, later) + offset, size);
        }
    }
}

static double measure(const work *w) {
    const lloyd_settings *s = w->settings;
    double total = 0;
    for (size_t part = 0; part < s->shape.parts; part++) {
        for (size_t row = 0; row < lloyd_measured_rows(s); row++) {
            total += squared_distance(row_at(w, w->first_row + row) + part * s->shape.size,
                                      centroid_of(w, part, w->labels[part * s->window + row]),
                                      s->shape.size);
        }
    }
    return total;
}

static lloyd_outcome move_centroids(const work *w, size_t iteration) {
    const lloyd_settings *s = w->settings;
    double distances = measure(w);
    double gain = 0;
    bool any_unseen = false;
    for (size_t cluster = 0; cluster < w->clusters; cluster++) {
        gain +=
            lloyd_move(s, iteration,
                       (lloyd_cluster){w->state.centroids + cluster * s->shape.size,
                                       w->state.seen + cluster, w->sums + cluster * s->shape.size,
                                       w->starts[cluster + 1] - w->starts[cluster]});
        any_unseen |= w->state.seen[cluster] == 0 &&
                      cluster % s->room < w->call->lloyd->counts[cluster / s->room];
    }
    return lloyd_judge(s, iteration, gain, distances, any_unseen);
}

status cpu_lloyd(task *t, const kernel_call *call) {
    const lloyd_arguments *a = call->lloyd;
    const lloyd_settings *s = &a->settings;
    size_t pieces = s->shape.parts * s->window;
    work w = {.call = call, .settings = s, .state = a->after, .clusters = s->shape.parts * s->room};
    w.step_clusters = divide_up(w.clusters, pieces * s->shape.size / STEP_CELLS + 1);
    TRY(TASK_RESERVE(t, w.table, centroid_table_floats(s->shape)));
    TRY(TASK_RESERVE(t, w.means, s->shape.parts * s->shape.size));
    TRY(TASK_RESERVE(t, w.sums, w.clusters * s->shape.size));
    TRY(TASK_RESERVE(t, w.labels, pieces));
    TRY(TASK_RESERVE(t, w.members, pieces));
    TRY(TASK_RESERVE(t, w.starts, w.clusters + 2));
    memcpy(a->after.centroids, a->before.centroids, w.clusters * s->shape.size * sizeof(float));
    memcpy(a->after.seen, a->before.seen, w.clusters * sizeof(double));
    lloyd_outcome outcome = {a->first_iteration, LLOYD_GOING};
    while (outcome.iterations < a->end_iteration && outcome.stage == LLOYD_GOING) {
        w.first_row = lloyd_first_row(s, outcome.iterations);
        TRY(assign(t, &w));
        sort_members(&w);
        parallel_for(t, divide_up(w.clusters, w.step_clusters), sums_step, &w);
        outcome = move_centroids(&w, outcome.iterations);
    }
    *a->outcome = outcome;
    return STATUS_OK;
}
