#include "core/selftest/trials.h"

#include "core/base/random.h"
#include "core/density/position_kernel.h"
#include "core/index/kmeans/clustering.h"
#include "core/selftest/view.h"

enum { SIZE = 128, LIMIT = 10, LEAVES_A_TREE = 64 };

typedef struct {
    size_t rows, queries;
} trial_size;

/* The queries follow the rows in `cells`. */
static status random_view(task *t, distance d, trial_size size, const void **queries,
                          vector_view **out) {
    size_t count = (size.rows + size.queries) * SIZE;
    union {
        float value;
        uint32_t leaf;
    } *cells = NULL;
    random_source source = {size.rows};
    TRY(TASK_RESERVE(t, cells, count));
    for (size_t i = 0; i < count; i++) {
        if (d == DISTANCE_LEAF) {
            cells[i].leaf = (uint32_t)random_below(&source, LEAVES_A_TREE);
        } else {
            cells[i].value = (float)random_uniform(&source) - 0.5F;
        }
    }
    *queries = cells + size.rows * SIZE;
    return selftest_view(t, &(vector_spec){.name = "", .distance = d, .size = SIZE}, cells,
                         size.rows, out);
}

static status search(task *t, distance d, trial_size size) {
    const void *cells = NULL;
    vector_view *view = NULL;
    top_query *queries = NULL;
    hit *hits = NULL;
    TRY(random_view(t, d, size, &cells, &view));
    TRY(TASK_RESERVE(t, queries, size.queries));
    TRY(TASK_RESERVE(t, hits, size.queries * LIMIT));
    for (size_t i = 0; i < size.queries; i++) {
        queries[i] = (top_query){.cells = (const float *)cells + i * SIZE,
                                 .mask = {.count = size.rows},
                                 .limit = LIMIT,
                                 .hits = hits + i * LIMIT};
    }
    TRY(view->kind->top(t, view, queries, size.queries));
    score_request every = {
        .queries = cells, .query_count = divide_up(size.queries, 32), .row_count = size.rows};
    TRY(TASK_RESERVE(t, every.scores, every.query_count * size.rows));
    return view->kind->scores(t, view, &every);
}

static status search_dense(task *t, trial_size size) {
    return search(t, DISTANCE_DOT, size);
}

static status search_leaves(task *t, trial_size size) {
    return search(t, DISTANCE_LEAF, size);
}

static status cluster(task *t, trial_size size) {
    const void *unused = NULL;
    vector_view *view = NULL;
    clustering found;
    TRY(random_view(t, DISTANCE_EUCLID, size, &unused, &view));
    vector_field field = {.spec = {"", view->distance, .size = view->size}, .view = view};
    return cluster_rows(t, &field, &(row_mask){.count = size.rows},
                        &(kmeans_options){.k = size.queries, .iterations = 1}, &found);
}

enum { POSITION_AXES = 2, MARK_AXES = 4, AXES = POSITION_AXES + MARK_AXES, BINS = 256 };

/* In a cube a few bandwidths wide, where some terms matter and most do not. */
static status random_points(task *t, size_t count, double **out) {
    random_source source = {count};
    TRY(TASK_RESERVE(t, *out, count));
    for (size_t i = 0; i < count; i++) {
        (*out)[i] = 8 * random_uniform(&source);
    }
    return STATUS_OK;
}

static status sum_intensities(task *t, arena *memory, const cloud *spikes, const double *marks,
                              size_t count) {
    static const double no_bias[BINS];
    double *centers = NULL;
    float *out = NULL;
    block blocks[INTENSITY_BLOCKS];
    TRY(random_points(t, (size_t)BINS * POSITION_AXES, &centers));
    position_bins bins = {BINS, POSITION_AXES, centers, .bias = no_bias};
    TRY(position_bins_cut(t, memory, &bins));
    TRY(position_kernel_build(t, memory, spikes, &bins, (kernel_budget){-100, SIZE_MAX}, blocks));
    intensity_arguments arguments = {.shape = spikes->shape,
                                     .position_axes = POSITION_AXES,
                                     .strips = bins.strip_count,
                                     .columns = BINS,
                                     .marks = marks,
                                     .query_count = count,
                                     .floor = -30};
    size_t query_work = spikes->shape.tiles * (bins.strip_count + 4 * (size_t)MARK_AXES);
    TRY(TASK_RESERVE(t, arguments.unsettled, count));
    TRY(TASK_RESERVE(t, out, count * BINS));
    return compute_run(t, &(kernel_call){.op = OP_INTENSITY,
                                         .blocks = blocks,
                                         .block_count = INTENSITY_BLOCKS,
                                         .intensity = &arguments,
                                         .output = out,
                                         .output_bytes = count * BINS * sizeof *out,
                                         .cpu_seconds = 5e-10 * (double)(count * query_work)});
}

static void finish_arena(void *memory) {
    arena_finish(memory);
}

static status sum_densities(task *t, trial_size size) {
    arena *memory = NULL;
    double *targets = NULL;
    double *sums = NULL;
    cloud spikes;
    sample_set samples = {.count = size.rows, .axes = AXES, .position_axes = POSITION_AXES};
    TRY(TASK_NEW(t, memory, 1));
    arena_start(memory, t);
    TRY(task_defer(t, finish_arena, memory));
    TRY(random_points(t, size.rows * AXES, &samples.coordinates));
    TRY(random_points(t, size.queries * AXES, &targets));
    TRY(TASK_RESERVE(t, samples.weights, size.rows));
    TRY(TASK_RESERVE(t, sums, size.queries));
    for (size_t i = 0; i < size.rows; i++) {
        samples.weights[i] = 1;
    }
    TRY(cloud_build(t, memory, &samples, &spikes));
    TRY(cloud_sum(t, &spikes, AXES, targets, size.queries, sums));
    return sum_intensities(t, memory, &spikes, targets, size.queries);
}

status trial_run(task *t, size_t kind, size_t level) {
    static const struct {
        status (*run)(task *t, trial_size size);
        trial_size sizes[TRIAL_LEVELS];
    } trials[TRIAL_KINDS] = {
        {search_dense, {{2048, 1}, {16384, 1}, {16384, 8}, {32768, 64}, {65536, 512}}},
        {cluster, {{256, 4}, {1024, 16}, {2048, 64}, {8192, 128}, {32768, 256}}},
        {search_leaves, {{2048, 1}, {8192, 1}, {16384, 8}, {16384, 64}, {32768, 512}}},
        {sum_densities, {{512, 1}, {4096, 1}, {8192, 8}, {8192, 64}, {16384, 512}}},
    };
    return trials[kind].run(t, trials[kind].sizes[level]);
}
