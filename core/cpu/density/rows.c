/* Kernels between queries and dense rows. A run of rows is placed as a small cloud, which a block
 * of queries then shares. */
#include "core/base/pool.h"
#include "core/compute/operations/dense_cells.h"
#include "core/cpu/cpu.h"
#include "core/cpu/density/terms.h"

enum {
    RUN_TILES = 5, /* not a power of two, so that a cloud's rows do not collide in the cache */
    RUN_SAMPLES = RUN_TILES * TILE_SAMPLES,
    BLOCK_QUERIES = 256,
    LEAST_PART_RUNS = 8,
    MOST_PARTS = 64 /* fixed, so that sums do not depend on the number of threads */
};

typedef struct {
    const task *task;
    const kernel_call *call;
    const density_loops *loops;
    size_t runs, parts;
    double margin;
    size_t cloud_size, worker_size;
    double *scratch;   /* for each worker: a cloud, then a block's products */
    running_sum *sums; /* [part][query] */
} rows_job;

/* Returns the highest squared length. */
ALWAYS_INLINE double place_rows(datatype type, const kernel_call *call, size_t first, size_t count,
                                const cloud_view *run) {
    const row_kernels_arguments *arguments = call->row_kernels;
    size_t row_bytes = dense_row_bytes(type, run->axes);
    double longest = 0;
    for (size_t i = 0; i < run->stride; i++) {
        size_t index = first + min_size(i, count - 1);
        size_t row = arguments->rows ? arguments->rows[index] : index;
        const void *chunk = call->blocks[row >> arguments->chunk_shift].data;
        const void *cells = dense_row_in(chunk, arguments->chunk_shift, row_bytes, row);
        double square = 0;
        for (size_t axis = 0; axis < run->axes; axis++) {
            float cell = dense_cell(type, cells, axis);
            double value = (cell - arguments->origin[axis]) * arguments->scale[axis];
            ((double *)run->coordinates)[axis * run->stride + i] = value;
            square += value * value;
        }
        double bias = i >= count ? -INFINITY : arguments->bias ? arguments->bias[index] : 0;
        ((double *)run->bias)[i] = bias;
        ((double *)run->expanded_bias)[i] = bias - square;
        longest = larger(longest, square);
    }
    return longest;
}

static double place_run(const kernel_call *call, size_t first, size_t count,
                        const cloud_view *run) {
    datatype type = call->row_kernels->datatype;
    return type == DATATYPE_FLOAT32 ? place_rows(DATATYPE_FLOAT32, call, first, count, run)
                                    : place_rows(type, call, first, count, run);
}

static void write_logarithms(const double *exponents, size_t count, double log_height, float *out) {
    for (size_t i = 0; i < count; i++) {
        out[i] = (float)(log_height + exponents[i] * M_LN2);
    }
}

static void weigh_run(const rows_job *job, size_t part, size_t first, size_t first_query,
                      double *scratch) {
    const row_kernels_arguments *arguments = job->call->row_kernels;
    size_t count = min_size(RUN_SAMPLES, arguments->row_count - first);
    size_t query_count = min_size(BLOCK_QUERIES, arguments->query_count - first_query);
    cloud_view run =
        cloud_view_of((cloud_shape){divide_up(count, TILE_SAMPLES), arguments->axes}, scratch);
    double *products = scratch + job->cloud_size;
    double longest = place_run(job->call, first, count, &run);
    bool expands = arguments->expand && longest <= longest_to_expand(run.axes);
    if (expands) {
        multiply_cloud(&run, arguments->queries + first_query * run.axes, query_count, products);
    }
    for (size_t q = first_query; q < first_query + query_count; q++) {
        const double *query = arguments->queries + q * run.axes;
        double *row = products + (expands ? (q - first_query) * run.stride : 0);
        double square = expands ? squared_length(query, run.axes) : 0;
        running_sum *sum = &job->sums[part * arguments->query_count + q];
        for (size_t tile = 0; tile < run.tiles; tile++) {
            size_t at = tile * TILE_SAMPLES;
            double highest = expands ? job->loops->expand(run.expanded_bias + at, square, row + at)
                                     : job->loops->exponents(&run, tile, query, row + at);
            if (arguments->summed && highest >= sum->top - job->margin) {
                running_sum_add(sum, job->loops, row + at, highest);
            }
        }
        if (!arguments->summed) {
            write_logarithms(row, count, arguments->log_height,
                             (float *)job->call->output + q * arguments->row_count + first);
        }
    }
}

static void run_step(void *context, size_t index, size_t worker) {
    const rows_job *job = context;
    size_t part = index % job->parts;
    size_t end = task_is_over(job->task) ? 0 : (part + 1) * job->runs / job->parts;
    for (size_t run = part * job->runs / job->parts; run < end; run++) {
        weigh_run(job, part, run * RUN_SAMPLES, index / job->parts * BLOCK_QUERIES,
                  job->scratch + worker * job->worker_size);
    }
}

static double merge_parts(const running_sum *sums, size_t parts, size_t stride) {
    double top = -INFINITY;
    for (size_t part = 0; part < parts; part++) {
        top = larger(top, sums[part * stride].top);
    }
    double total = 0;
    for (size_t part = 0; part < parts; part++) {
        total += sums[part * stride].value * power_of_two(sums[part * stride].top - top);
    }
    return top + log2(total);
}

status cpu_row_kernels(task *t, const kernel_call *call) {
    const row_kernels_arguments *arguments = call->row_kernels;
    size_t queries = arguments->query_count;
    rows_job job = {
        .task = t,
        .call = call,
        .loops = density_loops_for(t->runtime->isa),
        .runs = divide_up(arguments->row_count, RUN_SAMPLES),
        .margin =
            1 + negligible_below(divide_up(arguments->row_count, TILE_SAMPLES), KERNEL_SUM_BITS),
        .cloud_size = cloud_doubles((cloud_shape){RUN_TILES, arguments->axes}),
    };
    job.parts = min_size(divide_up(job.runs, LEAST_PART_RUNS), MOST_PARTS);
    job.worker_size = job.cloud_size + min_size(queries, BLOCK_QUERIES) * RUN_SAMPLES;
    TRY(TASK_RESERVE(t, job.scratch, parallel_width(t) * job.worker_size));
    TRY(TASK_RESERVE(t, job.sums, job.parts * queries));
    for (size_t i = 0; i < job.parts * queries; i++) {
        job.sums[i] = (running_sum){.top = -INFINITY};
    }
    parallel_for(t, job.parts * divide_up(queries, BLOCK_QUERIES), run_step, &job);
    for (size_t q = 0; arguments->summed && q < queries; q++) {
        ((double *)call->output)[q] = merge_parts(job.sums + q, job.parts, queries);
    }
    return task_check(t);
}
