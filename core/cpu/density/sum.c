/* A cloud's sum of kernels at each target, leaving out the tiles that cannot matter. */
#include "core/base/pool.h"
#include "core/cpu/cpu.h"
#include "core/cpu/density/terms.h"

enum { STEP_TILES = 1 << 14 };

typedef struct {
    const task *task;
    const kernel_sum_arguments *arguments;
    const density_loops *loops;
    cloud_view cloud;
    double margin;
    size_t step_targets;
    double *bounds; /* a row for each worker */
    double *out;
} sum_job;

static double sum_at(const sum_job *job, const double *target, double *bounds) {
    const cloud_view *cloud = &job->cloud;
    job->loops->bound_tiles(cloud, target, bounds);
    size_t nearest = 0;
    double best = bounds[0];
    for (size_t tile = 1; tile < cloud->tiles; tile++) {
        if (bounds[tile] > best) {
            best = bounds[tile];
            nearest = tile;
        }
    }
    double exponents[TILE_SAMPLES];
    double highest = job->loops->exponents(cloud, nearest, target, exponents);
    running_sum sum = {.top = ceil(highest)};
    for (size_t tile = 0; tile < cloud->tiles; tile++) {
        if (bounds[tile] >= highest - job->margin || tile == nearest) {
            double here = job->loops->exponents(cloud, tile, target, exponents);
            running_sum_add(&sum, job->loops, exponents, here);
            highest = larger(highest, here);
        }
    }
    return sum.top + log2(sum.value);
}

static void sum_step(void *context, size_t index, size_t worker) {
    const sum_job *job = context;
    if (task_is_over(job->task)) {
        return;
    }
    size_t end = min_size((index + 1) * job->step_targets, job->arguments->target_count);
    for (size_t i = index * job->step_targets; i < end; i++) {
        job->out[i] = sum_at(job, job->arguments->targets + i * job->cloud.axes,
                             job->bounds + worker * job->cloud.box_stride);
    }
}

status cpu_kernel_sum(task *t, const kernel_call *call) {
    const kernel_sum_arguments *arguments = call->kernel_sum;
    cloud_view cloud = cloud_view_of(arguments->shape, call->blocks[0].data);
    sum_job job = {
        .task = t,
        .arguments = arguments,
        .loops = density_loops_for(t->runtime->isa),
        .cloud = cloud_view_axes(cloud, 0, arguments->axes),
        .margin = negligible_below(cloud.tiles, KERNEL_SUM_BITS),
        .step_targets = divide_up(STEP_TILES, cloud.tiles),
        .out = call->output,
    };
    TRY(TASK_RESERVE(t, job.bounds, parallel_width(t) * cloud.box_stride));
    parallel_for(t, divide_up(arguments->target_count, job.step_targets), sum_step, &job);
    return task_check(t);
}
